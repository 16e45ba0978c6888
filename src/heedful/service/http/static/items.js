// Items as rows of a list, and as offers to pick from.

import { Button, Stretch, html, label, nameOf } from "./parts.js";
import { useState } from "./vendor/hooks.js";

const UNSAID = /^(lat|latitude|lon|lng|long|longitude)$/i;
const LONGEST_FACT = 60;

function Facts({ item, most }) {
  const said = ([name, value]) => value !== null && value !== false && !UNSAID.test(name) && String(value).length <= LONGEST_FACT;
  const isNumber = ([, value]) => typeof value === "number";
  const known = Object.entries(item.attributes).filter(said).sort((a, b) => isNumber(b) - isNumber(a));
  const fact = ([name, value]) =>
    typeof value === "number" || /^\d{4}-\d\d-\d\d/.test(value)
      ? html`<span>${label(name)} <b>${String(value).replace(/T00:00:00.*/, "")}</b></span>`
      : html`<span title=${label(name)}>${value === true ? label(name) : String(value).replaceAll("|", ", ")}</span>`;
  return html`<span class="facts">${known.slice(0, most).map(fact)}</span>`;
}

function Reasons({ item: { reasons, score } }) {
  const largest = Math.max(...reasons.map(({ contribution }) => Math.abs(contribution)), 1e-9);
  const row = ({ contribution, reason }) => {
    const [from, to] = [0.5, 0.5 + contribution / largest / 2].sort((a, b) => a - b);
    return html`
      <li>
        <div class="meter"><${Stretch} from=${from} to=${to} kind=${contribution < 0 && "against"} /></div>
        <b>${contribution < 0 ? "−" : "+"}${Math.abs(contribution).toFixed(2)}</b>
        <span>${reason}</span>
      </li>`;
  };
  return html`
    <details>
      <summary><span>${reasons[0].reason}</span></summary>
      <ul class="reasons">${reasons.map(row)}</ul>
      <p class="muted">These add up to its score, ${score.toFixed(2)}.</p>
    </details>`;
}

function Movement({ rank, before = rank }) {
  if (before === rank) return null;
  const text = before < 0 ? "new" : `${before > rank ? "▲" : "▼"} ${Math.abs(before - rank)}`;
  return html`<span class="move ${before < 0 || before > rank ? "up" : ""}">${text}</span>`;
}

// Rows are kept by their place, so the keyboard's focus stays where it was when the list changes.
export function Row({ item, rank, before, actions, hide }) {
  const [asked, ask] = useState(null);
  const name = nameOf(item), hiding = asked === item.item;
  const button = ([text, act]) => html`
    <${Button} class=${["Choose", "Like"].includes(text) ? "" : "quiet"} aria-label="${text}: ${name}" act=${() => act(item)}>${text}<//>`;
  return html`
    <li>
      <span class="rank">${rank + 1}</span>
      <h3><span class="name">${name}</span><${Movement} rank=${rank} before=${before} /></h3>
      <div class="actions">${Object.entries({ Hide: () => ask(hiding ? null : item.item), ...actions }).map(button)}</div>
      <${Facts} item=${item} most=${8} />
      ${hiding && html`
        <div class="confirm">
          <span>This is real: it takes the item out of everyone's lists, until you show it again under Model.</span>
          <${Button} class="primary" act=${() => (ask(null), hide(item))}>Hide it<//>
          <${Button} act=${() => ask(null)}>Keep it<//>
        </div>`}
      ${item.reasons?.length > 0 && html`<${Reasons} key=${item.item} item=${item} />`}
    </li>`;
}

export const Offer = ({ item, choose }) =>
  html`<${Button} act=${() => choose(item)}><strong>${nameOf(item)}</strong><${Facts} item=${item} most=${5} /><//>`;
