// A person's profile. Its marks are kept between calls, so that they slide when it changes.

import { $, counted, el, label, number, place } from "./dom.js";

const rows = new Map();
const WORDS = { true: "yes", false: "no" };

// Prices and distances crowd at the low end, so a wide range of positive values is drawn in logs.
function along({ low, high }, value) {
  const scaled = low > 0 && high > 10 * low ? Math.log : Number;
  return (scaled(Math.min(Math.max(value, low), high)) - scaled(low)) / (scaled(high) - scaled(low));
}

function makeRow(trait, range) {
  const row = { wish: el("strong"), weight: el("i"), share: el("span.muted") };
  if (trait.kind === "number" && range?.high > range?.low) {
    Object.assign(row, { band: el("i.band"), mark: el("i.mark") });
    const ends = el("div.ends", {}, el("span", {}, number(range.low)), el("span", {}, number(range.high)));
    row.scale = el("div", {}, el("div.scale", {}, row.band, row.mark), ends);
  }
  row.node = el(
    "div.trait", {},
    el("div.heading", {}, el("span", {}, label(trait.attribute)), row.wish),
    row.scale,
    el("div.weight", {}, el("div.meter", {}, row.weight), row.share),
  );
  $("profile").append(row.node);
  return row;
}

export function showProfile(traits, attributes) {
  for (const trait of traits) {
    const range = attributes.find(({ name }) => name === trait.attribute);
    if (!rows.has(trait.attribute)) rows.set(trait.attribute, makeRow(trait, range));
    const row = rows.get(trait.attribute);
    const favourite = trait.kind === "boolean" ? WORDS[trait.favourite] : trait.favourite;
    row.wish.textContent = trait.ideal === null ? favourite ?? "not known yet" : `near ${number(trait.ideal)}`;
    row.node.title = trait.summary;
    place(row.weight, 0, trait.weight);
    const sure = trait.confidence ? `, ${Math.round(100 * trait.confidence)}% sure` : "";
    row.share.textContent = `weight ${trait.weight.toFixed(2)}${sure}`;
    if (row.scale) {
      const at = (value) => along(range, value);
      const [low, high] = [trait.low ?? trait.ideal, trait.high ?? trait.ideal].map(at);
      row.mark.hidden = row.band.hidden = trait.ideal === null;
      place(row.mark, at(trait.ideal));
      place(row.band, low, high - low);
    }
  }
  const choices = traits[0]?.choices;
  $("choices").textContent = choices ? `from ${counted(choices, "choice")}` : "no choices yet";
}
