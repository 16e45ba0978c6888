// A control for each attribute, and the filters that the controls spell.

import { $, el, label, number } from "./dom.js";

const MOST_CONTROLS = 9;
const MOST_LEVELS = 200;
let readers = [];

const quoted = (text) => (text.includes('"') ? `'${text}'` : `"${text}"`);

function control({ name, kind, low, high, levels }) {
  const caption = el("span", {}, label(name));
  if (kind === "number") {
    const ends = [[">=", "from", low], ["<=", "to", high]].map(([sign, word, end]) => {
      const placeholder = end === null ? word : `${word} ${number(end)}`;
      const input = el("input", { type: "number", step: "any", placeholder, ariaLabel: `${label(name)} ${word}` });
      readers.push(() => input.value && `${name}${sign}${input.value}`);
      return input;
    });
    return el("div.field", {}, caption, el("div.row", {}, ends));
  }
  const options = kind === "boolean" ? [["yes", "true"], ["no", "false"]] : levels.map((level) => [level, level]);
  const input = options.length > MOST_LEVELS
    ? el("input", { placeholder: "any" })
    : el("select", {}, [["any", ""], ...options].map((pair) => new Option(...pair)));
  input.ariaLabel = label(name);
  readers.push(() => input.value && `${name}=${quoted(input.value)}`);
  return el("div.field", {}, caption, input);
}

export function buildFilters(attributes, changed) {
  readers = [];
  const controls = attributes.slice(0, MOST_CONTROLS).map(control);
  if (attributes.length > MOST_CONTROLS) {
    const other = el("input", { placeholder: "name<=value" });
    readers.push(() => other.value);
    controls.push(el("label.field", {}, el("span", {}, "another filter"), other));
  }
  $("filters").replaceChildren(...controls);
  $("filters").onchange = changed;
  $("filters").onsubmit = (event) => event.preventDefault();
  $("filter-card").hidden = !attributes.length;
  $("filter-card").open = matchMedia("(min-width: 761px)").matches;
}

export const currentFilters = () => readers.map((read) => read()).filter(Boolean);
