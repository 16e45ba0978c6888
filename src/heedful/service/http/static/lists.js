// The sandbox. Each call carries the trial choices and likes, so the service stores none of them.

import { get, post } from "./api.js";
import { $, counted, el, showError } from "./dom.js";
import { buildFilters, currentFilters } from "./filters.js";
import { listRow, nameOf, offerCard } from "./items.js";
import { showProfile } from "./profile.js";

const PAGE = 10, LONGEST = 50, MOST_TRIALS = 30, OFFERED = 4, MOST_HISTORY = 9000;
const BASES = { history: "from their ratings", follows: "from whom they follow", popular: "from what is popular" };

let model, profiled, user, past, latest = 0;
let trials = [], length = PAGE, seed = 0, listed = [];

// A like makes the person a guest with one more rating, since a real rating would be stored.
function person() {
  const trying = trials.filter((trial) => trial.shown).map(({ shown, chosen }) => ({ shown, chosen }));
  const likes = trials.filter((trial) => trial.liked).map(({ liked }) => [liked.item, model.summary.scale ?? 1]);
  if (user !== null && !likes.length) return { user, trying };
  const rated = past.ratings.slice(0, MOST_HISTORY).map(({ item, rating }) => [item, rating]);
  const guest = { ratings: Object.fromEntries([...rated, ...likes]), follows: past.follows.slice(0, MOST_HISTORY) };
  return { guest, trying };
}

function attempt(trial) {
  if (trials.length >= MOST_TRIALS) return showError(new Error(`That is ${MOST_TRIALS} tries. Start over for more.`));
  trials.push(trial);
  seed += 1;
  refresh(true);
}

const chooseFrom = (items) => (item) => attempt({ shown: items.map((each) => each.item), chosen: item.item, item });

function showList({ items, basis }, compare) {
  const actions = {};
  if (profiled) actions.Choose = chooseFrom(items);
  if (!profiled || user === null) actions.Like = (item) => attempt({ liked: item, item });
  const tops = new Map([...$("list").children].map((row) => [row.dataset.item, row.offsetTop]));
  const rows = items.map((item, rank) => listRow(item, rank, compare ? listed.indexOf(item.item) : null, actions));
  $("list").replaceChildren(...rows);
  if (compare && !matchMedia("(prefers-reduced-motion)").matches) {
    for (const row of rows) {
      const top = tops.get(row.dataset.item);
      const from = top === undefined ? { opacity: 0 } : { transform: `translateY(${top - row.offsetTop}px)` };
      row.animate([from, { opacity: 1, transform: "none" }], { duration: 450, easing: "ease-out" });
    }
  }
  listed = items.map((item) => item.item);
  $("list-title").textContent = user === null ? "For a guest" : `For ${user}`;
  $("basis").textContent = BASES[basis];
  $("empty").hidden = items.length > 0;
  $("more").hidden = items.length < length || length >= LONGEST;
  $("trials").hidden = !trials.length;
  if (trials.length) {
    const { liked, item } = trials.at(-1);
    const earlier = trials.length > 1 ? `, after ${trials.length - 1} more` : "";
    $("trial-count").textContent = `Trying: ${liked ? "liked" : "chose"} ${nameOf(item)}${earlier}`;
  }
}

async function refresh(compare = false) {
  const turn = ++latest, asking = person(), where = currentFilters();
  $("lists").ariaBusy = true;
  try {
    const [list, profile, offer] = await Promise.all([
      post("recommendations", { ...asking, n: length, where, details: true }),
      profiled && post("profile", asking),
      profiled && get("random-items", [["n", OFFERED], ["seed", seed], ...where.map((text) => ["where", text])]),
    ]);
    if (turn !== latest) return;
    showError(null);
    showList(list, compare);
    if (profiled) {
      showProfile(profile.attributes, model.attributes);
      $("offer").replaceChildren(...offer.items.map((item) => offerCard(item, chooseFrom(offer.items))));
    }
  } catch (error) {
    if (turn === latest) showError(error);
  }
  if (turn === latest) $("lists").ariaBusy = false;
}

const personChip = (id) => el("button", { onclick: () => pick(id) }, id ?? "a guest");

function showPerson() {
  $("user").value = user ?? "";
  if (!past.known) {
    const text = user === null ? "A guest has no history yet." : "Nothing is held on this person.";
    return $("about").replaceChildren(el("p.muted", {}, text));
  }
  const { scale } = model.summary;
  const value = (rating) => (rating === null ? "seen" : scale ? `★ ${rating}` : `× ${rating}`);
  const best = past.ratings.slice(0, 4).map((item) =>
    el("li", {}, el("span", {}, nameOf(item)), el("span.muted", {}, value(item.rating))));
  $("about").replaceChildren(
    el("h3", {}, counted(past.ratings.length, scale ? "rating" : "item")),
    el("ul.history", {}, best),
    el("h3", {}, `Follows ${past.follows.length}`),
    el("div.chips", {}, past.follows.slice(0, 6).map((id) => personChip(String(id)))),
  );
}

async function pick(id) {
  const turn = ++latest;
  $("lists").ariaBusy = true;
  try {
    const found = id === null ? { known: false, ratings: [], follows: [] } : await get("history", { user: id });
    if (turn !== latest) return;
    [user, past, trials, length] = [id, found, [], PAGE];
    showPerson();
    await refresh();
  } catch (error) {
    showError(error);
    $("lists").ariaBusy = false;
  }
}

async function suggest() {
  const { users } = await get("users", { starting: $("user").value.slice(0, 200) });
  $("people").replaceChildren(...users.map((id) => new Option(id)));
}

export async function startLists(served, first) {
  model = served;
  profiled = await post("profile", { guest: {} }).then(({ attributes }) => attributes.length > 0, () => false);
  $("offer-card").hidden = $("profile-card").hidden = !profiled;
  $("lists").classList.toggle("plain", !profiled);
  buildFilters(model.attributes, () => refresh());
  $("person-form").onsubmit = (event) => (event.preventDefault(), pick($("user").value.trim() || null));
  $("user").oninput = () => suggest().catch(showError);
  $("shuffle").onclick = () => ((seed += 1), refresh());
  $("more").onclick = () => ((length += PAGE), refresh());
  $("undo").onclick = () => (trials.pop(), refresh(true));
  $("reset").onclick = () => ((trials = []), refresh());
  const { users } = await get("users", { n: 3 });
  $("some-people").replaceChildren(...[...users, null].map(personChip));
  await pick(first ?? users[0] ?? null);
}
