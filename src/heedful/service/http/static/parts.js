// What every view is built from. Text from the service only ever becomes text nodes.

import { useLayoutEffect, useState } from "./vendor/hooks.js";
import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";

export const html = htm.bind(h);

export const label = (name) => String(name).replaceAll("_", " ");
export const nameOf = (item) => item.title ?? `Item ${item.item}`;
export const count = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const moment = (seconds) => new Date(1000 * seconds).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

// A stretch of a meter, as shares of its width.
export const Stretch = ({ from = 0, to, kind }) =>
  html`<i class=${kind} style=${{ left: `${100 * from}%`, width: `${100 * (to - from)}%` }} />`;

export const Estimate = ({ mean, low, high, top }) => html`
  <div class="meter estimate">
    <${Stretch} to=${mean / top} />
    ${low !== null && html`<${Stretch} kind="interval" from=${Math.max(low, 0) / top} to=${Math.min(high / top, 1)} />`}
  </div>`;

export const Card = ({ id, title, aside, children }) => html`
  <section id=${id} class="card">
    <div class="heading"><h2>${title}</h2>${aside}</div>
    ${children}
  </section>`;

export const Table = ({ id, heads, rows }) => html`
  <div class="scroll" tabindex="0">
    <table id=${id}>
      <thead><tr>${heads.map((head) => html`<th scope="col">${head}</th>`)}</tr></thead>
      <tbody>${rows.map((cells) => html`<tr>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`)}</tbody>
    </table>
  </div>`;

// A button that can be off and still keep the keyboard's focus, and that a double click presses once.
export const Button = ({ act, off, children, ...more }) =>
  html`<button type="button" aria-disabled=${off || undefined} onClick=${({ detail }) => off || detail > 1 || act()} ...${more}>${children}</button>`;

// What is typed stays until the view's own value changes, or a change fails.
export function Input({ tag = "input", value, failures, set, typed, children, ...more }) {
  const [draft, setDraft] = useState(value);
  useLayoutEffect(() => setDraft(value), [value, failures]);
  const onInput = ({ target }) => (setDraft(target.value), typed?.(target.value));
  const onChange = ({ target }) => (setDraft(target.value), set?.(target.value.trim()));
  return h(tag, { value: draft, onInput, onChange, ...more }, children);
}

export function Paged({ id, title, entries, size, row }) {
  const [wanted, turnTo] = useState(0);
  const last = Math.ceil(entries.length / size) - 1, page = Math.min(wanted, last);
  const turner = (to, name, sign) => html`
    <button type="button" class="quiet" aria-label="${name} page of ${id}" aria-disabled=${to < 0 || to > last}
      onClick=${() => to >= 0 && to <= last && turnTo(to)}>${sign}</button>`;
  return entries.length > 0 && html`
    <div id=${id} class="paged">
      <div class="heading">
        <h3>${title}</h3>
        ${last > 0 && html`<span class="muted">${turner(page - 1, "Previous", "‹")}${page + 1} of ${count(last + 1)}${turner(page + 1, "Next", "›")}</span>`}
      </div>
      <ul>${entries.slice(page * size, (page + 1) * size).map((entry) => html`<li>${row(entry)}</li>`)}</ul>
    </div>`;
}
