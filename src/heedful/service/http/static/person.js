// Whose lists these are, and all that is held on them.

import { get } from "./api.js";
import { Button, Card, Input, Paged, count, counted, html, nameOf } from "./parts.js";
import { useState } from "./vendor/hooks.js";

const HELD = ["ratings", "follows", "dislikes", "blocks"];

export async function historyOf(user) {
  const past = { known: false, ratings: [], follows: [], dislikes: [], blocks: [] };
  for (let offset = 0; user; ) {
    const page = await get("history", { user, offset });
    past.known = page.known;
    for (const name of HELD) past[name] = past[name].concat(page[name]);
    const length = Math.max(...HELD.map((name) => page[name].length));
    offset += length;
    if (!length || offset >= Math.max(...Object.values(page.totals))) break;
  }
  return past;
}

export function Person({ view, site, past, page }) {
  const [matching, setMatching] = useState([]);
  const { scale, events } = site.model.summary;
  const pick = (user) => page.go({ user: String(user), tries: [], n: 10 });
  const submit = (event) => (event.preventDefault(), pick(event.target.elements.user.value.trim()));
  const suggest = (text) => get("users", { starting: text.slice(0, 200) }).then(({ users }) => setMatching(users), () => {});
  const chip = (user) => html`<${Button} class="chip" act=${() => pick(user)}>${user === "" ? "a guest" : user}<//>`;
  const named = (item) => html`<span title=${nameOf(item)}>${nameOf(item)}</span>`;
  const value = (rating) => (rating === null ? "seen" : scale ? `★ ${rating}` : events ? "" : `× ${rating}`);
  const rated = (item) => html`${named(item)}<span class="muted">${value(item.rating)}</span>`;
  return html`
    <${Card} id="who" title="Person">
      <form class="row" onSubmit=${submit}>
        <${Input} name="user" value=${view.user} failures=${page.failures} typed=${suggest} list="people"
          aria-label="User id" placeholder="A guest" autocomplete="off" autocapitalize="off" />
        <datalist id="people">${matching.map((user) => html`<option value=${user} />`)}</datalist>
        <button>Show</button>
      </form>
      <div class="chips">${[...site.users, ""].map(chip)}</div>
      <div id="about" key=${view.user}>
        ${!past.known && html`<p class="muted">${view.user ? "Nothing is held on this person." : "A guest has no history yet."}</p>`}
        <${Paged} id="history" title=${counted(past.ratings.length, scale ? "rating" : "item")} entries=${past.ratings} size=${8} row=${rated} />
        <${Paged} id="follows" title="Follows ${count(past.follows.length)}" entries=${past.follows} size=${8} row=${chip} />
        <${Paged} id="dislikes" title="Not interested" entries=${past.dislikes} size=${5} row=${named} />
        <${Paged} id="blocks" title="Blocks" entries=${past.blocks} size=${8} row=${chip} />
      </div>
    <//>`;
}
