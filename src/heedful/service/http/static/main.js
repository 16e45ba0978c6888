// The page's one state: a view, with the data that was loaded for it.
// A new view takes its place only once all of its data has come, so a failure changes nothing.

import { addressOf, viewOf } from "./address.js";
import { Locked, dropKey, hasKey, keepKey } from "./api.js";
import * as lists from "./lists.js";
import * as model from "./model.js";
import * as outcomes from "./outcomes.js";
import { Button, html } from "./parts.js";
import { render } from "./vendor/preact.js";

const TABS = new Map(Object.entries({ lists, outcomes, model }));
const WATCH_MS = 3000, LONGEST_PRESS_MS = 1000;
const NOTHING = { shown: null, wanted: null, errors: [], failures: 0 };

let state = { ...NOTHING }, pressed = null, watching = false, unwell = false;

const tabOf = (view) => TABS.get(view.tab) ?? lists;

function set(change) {
  const focused = document.activeElement;
  state = { ...state, ...change };
  render(html`<${Page} ...${state} />`, document.getElementById("page"));
  if (!focused.isConnected) document.querySelector("#key, main [tabindex='-1']")?.focus({ preventScroll: true });
}

function tell(message, retry) {
  set({ errors: [...state.errors.filter((error) => error.message !== message).slice(-2), { message, retry }] });
}

function fail(error, retry) {
  if (error instanceof Locked) signOut();
  tell(error.message, error instanceof Locked || error.field ? null : retry);
}

async function open(view, record = "pushState", afresh = false) {
  set({ wanted: view });
  try {
    const loaded = await tabOf(view).load(view, afresh ? null : state.shown);
    await pressed;
    if (state.wanted !== view) return;
    const address = addressOf(loaded.view);
    history[address === location.hash ? "replaceState" : record](null, "", address);
    set({ shown: loaded, wanted: null });
  } catch (error) {
    if (state.wanted !== view) return;
    set({ wanted: null, failures: state.failures + 1 });
    fail(error, () => open(view, record, afresh));
  }
}

const latest = () => state.wanted ?? state.shown?.view ?? viewOf(location.hash);

// What the views may do.
const page = {
  latest,
  tell,
  go: (change, record) => open({ ...latest(), ...change }, record, Boolean(record)),
  write: (request) => request.then(() => page.go({}, "replaceState"), fail),
};

function follow() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (given.has("key")) {
    keepKey(given.get("key"));
    history.replaceState(null, "", addressOf(viewOf(location.hash)));
  }
  if (hasKey()) open(viewOf(location.hash), "replaceState", true);
  else set({});
}

function signIn(event) {
  event.preventDefault();
  keepKey(event.target.elements.key.value.trim());
  set({ errors: [] });
  follow();
}

function signOut() {
  dropKey();
  set(NOTHING);
}

// An outage is told of once, however long it lasts.
async function watch() {
  const { shown } = state;
  if (document.hidden || !shown || state.wanted || watching) return;
  watching = true;
  try {
    const { stale, load } = tabOf(shown.view);
    const fresh = await (stale ?? load)(shown.view, shown);
    unwell = false;
    if (!fresh || state.shown !== shown || state.wanted) return;
    if (stale) fresh(page);
    else set({ shown: fresh });
  } catch (error) {
    if (!unwell && state.shown === shown) fail(error);
    unwell = true;
  } finally {
    watching = false;
  }
}

// Leaving a field starts a load. The page keeps still until the click that left it has landed.
function holdStill() {
  pressed = new Promise((release) => {
    addEventListener("pointerup", () => setTimeout(release), { once: true });
    setTimeout(release, LONGEST_PRESS_MS);
  });
}

const SignIn = () => html`
  <form id="sign-in" class="card" onSubmit=${signIn}>
    <h1>Enter the API key</h1>
    <p class="muted">It is <code>HEEDFUL_API_KEY</code>, or the key that was shown when the service first started. If it is lost, start the service with <code>--new-key</code>. This tab keeps it until you sign out or close it.</p>
    <div class="row">
      <input id="key" type="password" aria-label="API key" autocomplete="off" required autofocus />
      <button class="primary">Open</button>
    </div>
  </form>`;

function Alert({ error }) {
  const dismiss = () => set({ errors: state.errors.filter((other) => other !== error) });
  return html`
    <div role="alert">
      <span>${error.message}</span>
      ${error.retry && html`<${Button} class="quiet" act=${() => (dismiss(), error.retry())}>Try again<//>`}
      <${Button} class="quiet" act=${dismiss}>Dismiss<//>
    </div>`;
}

function Page({ shown, wanted, errors, failures }) {
  const tab = shown && tabOf(shown.view);
  const startOver = () => open({ ...viewOf(""), example: latest().example });
  const waiting = html`
    <p class="lone muted">${wanted ? "Loading…" : html`This view could not be opened. <${Button} act=${startOver}>Go to the start<//>`}</p>`;
  return html`
    <header class="top">
      <span class="brand"><img src="static/icon.svg" alt="" width="26" height="26" />heedful</span>
      <nav aria-label="Views">
        ${hasKey() && [...TABS].map(([name, each]) => html`
          <${Button} aria-current=${each === tab ? "page" : undefined} act=${() => page.go({ tab: name })}>${each.title}<//>`)}
        <a href="docs">API</a>
      </nav>
      ${hasKey() && html`<${Button} id="sign-out" class="quiet" act=${signOut}>Sign out<//>`}
    </header>
    <div id="errors">${errors.map((error) => html`<${Alert} key=${error.message} error=${error} />`)}</div>
    ${!hasKey() ? html`<${SignIn} />` : html`
      <main id=${tab?.title.toLowerCase()} aria-busy=${Boolean(wanted)}>
        ${tab ? html`<${tab.View} ...${shown} page=${{ ...page, failures }} />` : waiting}
      </main>`}
    ${shown?.view.example && html`<footer>Generated data: the people, items, ratings and clicks are all invented.</footer>`}`;
}

addEventListener("hashchange", follow);
addEventListener("pointerdown", holdStill);
setInterval(watch, WATCH_MS);
follow();
