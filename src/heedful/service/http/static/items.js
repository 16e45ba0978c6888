// Items as list rows and as offers.

import { el, label, number, place } from "./dom.js";

export const nameOf = (item) => item.title ?? `Item ${item.item}`;

function facts(item, most) {
  const known = Object.entries(item.attributes).filter(([, value]) => value !== null && value !== false);
  return el("div.facts", {}, known.slice(0, most).map(([name, value]) =>
    typeof value === "number"
      ? el("span", {}, `${label(name)} `, el("b", {}, number(value)))
      : el("span", { title: label(name) }, value === true ? label(name) : value)));
}

function reasonRows(reasons) {
  const largest = Math.max(...reasons.map((reason) => Math.abs(reason.contribution)), 1e-9);
  return reasons.map(({ aspect, contribution, reason }) => {
    const size = Math.abs(contribution) / largest / 2;
    const bar = place(el(contribution < 0 ? "i.against" : "i"), contribution < 0 ? 0.5 - size : 0.5, size);
    const amount = `${contribution < 0 ? "−" : "+"}${Math.abs(contribution).toFixed(2)}`;
    return el("li", {}, el("div.meter", {}, bar), el("b", {}, amount), el("span", {}, el("em", {}, aspect), reason));
  });
}

function movement(rank, before) {
  if (before === null || before === rank) return null;
  if (before < 0) return el("span.move.up", {}, "new");
  return el(before > rank ? "span.move.up" : "span.move", {}, `${before > rank ? "▲" : "▼"} ${Math.abs(before - rank)}`);
}

export function listRow(item, rank, before, actions) {
  const why = el(
    "details", {},
    el("summary", {}, el("span", {}, item.reasons[0]?.reason)),
    el("ul.reasons", {}, reasonRows(item.reasons)),
    el("p.muted", {}, `These add up to its score, ${item.score.toFixed(2)}.`),
  );
  const friends = item.reasons.find(({ signal }) => signal === "followees")?.users ?? [];
  const social = friends.length > 0 && el("span.friends", {}, `picked by ${friends.join(", ")}`);
  const buttons = Object.entries(actions).map(([text, act]) =>
    el("button", { onclick: () => act(item), ariaLabel: `${text} ${nameOf(item)}` }, text));
  const row = el(
    "li", {},
    el("span.rank", {}, rank + 1),
    el("div.what", {}, el("h3", {}, el("span.name", {}, nameOf(item)), movement(rank, before), social), facts(item, 8)),
    el("div.actions", {}, buttons),
    why,
  );
  row.dataset.item = item.item;
  return row;
}

export const offerCard = (item, choose) =>
  el("button", { onclick: () => choose(item) }, el("strong", {}, nameOf(item)), facts(item, 6));
