// What a person's choices say about each attribute.

import { Card, Stretch, counted, html, label } from "./parts.js";

const WORDS = { true: "yes", false: "no" };

// Prices and distances crowd at the low end, so a wide range of positive values is drawn in logs.
function along({ low, high }, value) {
  const scaled = low > 0 && high > 10 * low ? Math.log : Number;
  return (scaled(Math.min(Math.max(value, low), high)) - scaled(low)) / (scaled(high) - scaled(low));
}

// Three figures, as in the reasons, and more where the range is narrow, as with years.
function rounded(value, { low, high }) {
  const spare = Math.floor(Math.log10(Math.abs(value) / (high - low) || 1));
  return Number(value.toPrecision(3 + Math.min(Math.max(spare, 0), 12)));
}

// A distance from the place searched for is no column of the items, so it has no range.
function wish({ kind, ideal, favourite, fine_from: from, fine_to: to }, range) {
  if (ideal === null) return (kind === "boolean" ? WORDS[favourite] : favourite) ?? "not known yet";
  if (!range) return `${[...new Set([from ?? ideal, to ?? ideal].map((km) => Number(km.toFixed(1))))].join(" to ")} km`;
  if (ideal <= range.low || ideal >= range.high) return `as ${ideal <= range.low ? "low" : "high"} as possible`;
  return `near ${rounded(ideal, range)}`;
}

function Trait({ trait, range }) {
  const { attribute, ideal, favourite, fine_from: from, fine_to: to, weight, confidence, summary } = trait;
  const at = (value) => along(range, value ?? ideal);
  return html`
    <div class="trait" title=${summary}>
      <div class="heading"><span>${label(attribute)}</span><strong>${wish(trait, range)}</strong></div>
      ${ideal !== null && range?.high > range?.low && html`
        <div class="scale">
          <${Stretch} kind="band" from=${at(from)} to=${at(to)} />
          <${Stretch} kind="mark" from=${at(ideal)} to=${at(ideal)} />
        </div>
        <div class="ends">
          <span>${range.low}</span>
          ${from !== null && html`<span>fine from ${rounded(from, range)} to ${rounded(to, range)}</span>`}
          <span>${range.high}</span>
        </div>`}
      ${(ideal ?? favourite) !== null && html`
        <div class="weight">
          <div class="meter"><${Stretch} to=${weight} /></div>
          <span class="muted">weight ${weight.toFixed(2)}${confidence > 0 && `, ${Math.min(Math.round(100 * confidence), 99)}% sure`}</span>
        </div>`}
    </div>`;
}

export function Profile({ traits, attributes }) {
  const choices = traits[0]?.choices;
  const aside = html`<span id="choices" class="muted">${choices ? `from ${counted(choices, "choice")}` : "no choices yet"}</span>`;
  const rangeOf = (trait) => attributes.find(({ name, low }) => name === trait.attribute && low !== null);
  return html`
    <${Card} id="profile-card" title="Profile" aside=${aside}>
      <div id="profile">${traits.map((trait) => html`<${Trait} key=${trait.attribute} trait=${trait} range=${rangeOf(trait)} />`)}</div>
    <//>`;
}
