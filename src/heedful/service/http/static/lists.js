// Anyone's lists. Each call carries the picks being tried, so the service stores none of them.

import { flag, get, post } from "./api.js";
import { Filters } from "./filters.js";
import { Offer, Row } from "./items.js";
import { Button, Card, html, nameOf } from "./parts.js";
import { Person, historyOf } from "./person.js";
import { Places, placeColumns } from "./places.js";
import { Profile } from "./profile.js";

export const title = "Lists";

const PAGE = 10, LONGEST = 50, MOST_TRIES = 30, OFFERED = 4, MOST_HISTORY = 9000, MAPPED = 400;
const LISTS = { recommendations: "For them", trending: "Trending", newest: "Newest" };
const BASES = { history: "from their history", follows: "from whom they follow", popular: "from what is trending" };
const TRIED = { chose: "chose", like: "liked", dislike: "not interested in" };

// A site with nothing to profile refuses the read, with no field at fault.
const unlessRefused = (request) => request.catch((error) => (error.field === null ? null : Promise.reject(error)));

async function siteNow() {
  const [model, { users }, profile] = await Promise.all([
    get("model"),
    get("users", { n: 4 }),
    unlessRefused(post("profile", { guest: {} })),
  ]);
  const mapped = placeColumns(model) && (await get("random-items", { n: MAPPED })).items;
  return { model, users, mapped, profiled: profile?.attributes.length > 0 };
}

// A real like or dislike would be stored, so it is tried on a guest with the person's history.
// That guest would lack their profile, so where there are profiles a dislike only leaves the item out.
function asking({ user, tries }, past, { model, profiled }) {
  const trying = tries.filter(({ did }) => did === "chose").map(({ shown, item }) => ({ shown, chosen: item }));
  const acts = tries.filter(({ did }) => did !== "chose");
  if (user && (profiled || !acts.length)) return [{ user, trying }, acts.map(({ item }) => item)];
  const ratings = [
    ...past.ratings.slice(0, MOST_HISTORY).reverse().map(({ item, rating }) => ({ item, rating })),
    ...past.dislikes.slice(0, MOST_TRIES).map(({ item }) => ({ item, event: "dislike" })),
    ...acts.map(({ did, item }) => (did === "like" ? { item, rating: model.summary.scale } : { item, event: did })),
  ];
  return [{ guest: { ratings, follows: past.follows.slice(0, MOST_HISTORY) }, trying }, []];
}

export async function load(wanted, before) {
  const same = before?.past && before.view.user === wanted.user;
  const site = same ? before.site : await siteNow();
  const view = { ...wanted, user: wanted.user ?? site.users[0] ?? "" };
  const past = same ? before.past : await historyOf(view.user);
  const [{ trying, ...person }, exclude] = asking(view, past, site);
  const { where, diversity, together, item, seed } = view;
  const near = view.near?.split(",").map(Number);
  const route = item !== null ? "similar-items" : Object.hasOwn(LISTS, view.list) ? view.list : "recommendations";
  const own = { "similar-items": { item, together }, recommendations: { trying } }[route];
  const [list, profile, offer, about] = await Promise.all([
    post(route, { ...person, ...own, n: Math.min(view.n, LONGEST), where, exclude, near, diversity, details: true }),
    site.profiled && post("profile", { ...person, trying }),
    site.profiled && get("random-items", { n: OFFERED, seed, where, near: view.near }),
    item !== null && get("items", { item }),
  ]);
  const moved = same && before.view.tries.length !== view.tries.length;
  const earlier = moved ? before.list.items.map((each) => each.item) : null;
  return { view, site, past, route, list, earlier, profile, offer, about: about.items?.[0] };
}

// What to do if the person on the screen has been erased meanwhile.
export async function stale({ user }, { past }) {
  if (!past.known || (await get("history", { user, n: 0 })).known) return null;
  return (page) => {
    page.tell("The person who was on this page has been erased.");
    page.go({ user: "", tries: [] }, "replaceState");
  };
}

function Tries({ tries, page }) {
  const last = tries.at(-1), more = tries.length > 1 ? `, after ${tries.length - 1} more` : "";
  const backTo = (kept) => () => page.go({ tries: tries.slice(0, kept), seed: tries[kept].seed ?? 0 });
  return html`
    <div id="tries" class=${last && "active"}>
      <span role="status">${last ? `Trying: ${TRIED[last.did]} ${last.name}${more}` : "The picks that you try here are not stored."}</span>
      <${Button} class="quiet" off=${!last} act=${backTo(tries.length - 1)}>Undo<//>
      <${Button} class="quiet" off=${!last} act=${backTo(0)}>Start over<//>
    </div>`;
}

function Heading({ view, route, list, about, page }) {
  const similar = route === "similar-items";
  const tab = (name, chosen, change) =>
    html`<${Button} aria-pressed=${chosen} act=${() => page.go({ ...change, n: PAGE })}>${name}<//>`;
  const heading = similar
    ? `${view.together ? "Taken with" : "Like"} ${nameOf(about ?? view)}`
    : route === "recommendations" ? `For ${/^\d+$/.test(view.user) ? "person " : ""}${view.user || "a guest"}` : LISTS[route];
  return html`
    <div class="heading">
      <h1 id="list-title" tabindex="-1">${heading}</h1>
      ${list.basis && html`<span id="basis" class="tag">${list.arm === "holdback" ? "held back, so trending" : BASES[list.basis]}</span>`}
      <div class="switch">
        ${Object.entries(LISTS).map(([list, name]) => tab(name, route === list, { list, item: null, together: false }))}
        ${similar && [tab("Similar", !view.together, { together: false }), tab("Together", view.together, { together: true })]}
      </div>
    </div>`;
}

export function View({ view, site, past, route, list, earlier, profile, offer, about, page }) {
  function attempt(did, item, more) {
    const { tries, user } = page.latest();
    if (tries.length !== view.tries.length || user !== view.user) return;
    if (tries.length >= MOST_TRIES) return page.tell(`That is ${MOST_TRIES} tries. Start over for more.`);
    const trial = { did, item: item.item, name: nameOf(item), seed: view.seed, ...more };
    page.go({ tries: [...tries, trial], seed: view.seed + (did === "chose") });
  }
  // A distance goes with its showing, so that the pick still means the same in the next search.
  const showing = ({ item, attributes: { distance } }) => (view.near ? { item, distance } : item);
  const chooseFrom = (items) => (item) => attempt("chose", item, { shown: items.map(showing) });
  const actions = {
    Similar: (item) => page.go({ item: String(item.item), n: PAGE }),
    "Not interested": (item) => attempt("dislike", item),
    ...((!site.profiled || !view.user) && { Like: (item) => attempt("like", item) }),
    ...(site.profiled && { Choose: chooseFrom(list.items) }),
  };
  const hide = (item) => page.write(flag("hide", item.item));
  const others = html`<${Button} class="quiet" act=${() => page.go({ seed: view.seed + 1 })}>Show others<//>`;
  return html`
    <div class="side">
      <${Person} ...${{ view, site, past, page }} />
      <${Filters} view=${view} model=${site.model} page=${page} />
    </div>
    <div class="centre">
      ${offer.items?.length > 1 && html`
        <${Card} id="offer-card" title="Which would they pick?" aside=${others}>
          <div id="offer">${offer.items.map((item) => html`<${Offer} item=${item} near=${view.near} choose=${chooseFrom(offer.items)} />`)}</div>
        <//>`}
      <section id="list-card" class="card">
        <${Heading} ...${{ view, route, list, about, page }} />
        <${Tries} tries=${view.tries} page=${page} />
        <ol id="list">
          ${list.items.map((item, rank) => html`<${Row} ...${{ item, rank, actions, hide }} near=${view.near} before=${earlier?.indexOf(item.item)} />`)}
        </ol>
        ${!list.items.length && html`<p class="muted">${site.model.summary.items ? "No item is left for this list." : "This site has no items yet. Send it some events."}</p>`}
        ${list.items.length >= view.n && view.n < LONGEST && html`<${Button} class="quiet" act=${() => page.go({ n: view.n + PAGE })}>Show more<//>`}
      </section>
    </div>
    ${(profile || site.mapped) && html`
      <div class="side last">
        ${site.mapped && html`<${Places} ...${{ view, site, page }} listed=${list.items} />`}
        ${profile && html`<${Profile} traits=${profile.attributes} attributes=${site.model.attributes} />`}
      </div>`}`;
}
