// Items as rows of a list, and as offers to pick from.

import { Button, Stretch, counted, html, label, nameOf } from "./parts.js";
import { useState } from "./vendor/hooks.js";

const UNSAID = /^(lat|latitude|lon|lng|long|longitude)$/i;
const LONGEST_FACT = 60, MAIN_REASONS = 5;

function Facts({ item, most, near }) {
  const said = ([name, value]) => value !== null && value !== false && !UNSAID.test(name) && String(value).length <= LONGEST_FACT;
  const isNumber = ([, value]) => typeof value === "number";
  const known = Object.entries(item.attributes).filter(said).sort((a, b) => isNumber(b) - isNumber(a)).slice(0, most);
  const fact = ([name, value]) =>
    typeof value === "number" || /^\d{4}-\d\d-\d\d/.test(value)
      ? html`<span>${label(name)} <b>${String(value).replace(/T00:00:00.*/, "")}${near && name === "distance" && " km"}</b></span>`
      : html`<span class="level" title=${label(name)}>${value === true ? label(name) : String(value).replaceAll("|", ", ")}</span>`;
  return html`<span class="facts">${known.map(fact)}</span>`;
}

const signed = (number) => `${number < 0 ? "−" : "+"}${Math.abs(number).toFixed(2)}`;

function Reasons({ item: { reasons, score } }) {
  const size = ({ aspect, contribution }) => (aspect === "baseline" ? 0 : Math.abs(contribution));
  const bySize = reasons.toSorted((a, b) => size(b) - size(a));
  const rest = bySize.slice(MAIN_REASONS), largest = size(bySize[0]) || 1;
  // Popularity leads for most items, so a strong reason that names the person's own grounds goes first.
  const headline = reasons.find((each) => each.items.length + each.users.length > 0 && each.contribution > largest / 4) ?? reasons[0];
  const row = (each) => {
    const [from, to] = [0.5, 0.5 + (Math.sign(each.contribution) * size(each)) / largest / 2].sort((a, b) => a - b);
    return html`
      <li>
        <div class="meter"><${Stretch} from=${from} to=${to} kind=${each.contribution < 0 && "against"} /></div>
        <b>${signed(each.contribution)}</b>
        <span>${each.reason}</span>
      </li>`;
  };
  return html`
    <details class="why">
      <summary><span>${headline.reason}</span></summary>
      <ul class="reasons">${bySize.slice(0, MAIN_REASONS).map(row)}</ul>
      ${rest.length > 0 && html`
        <details class="rest">
          <summary>${counted(rest.length, "other part")}, ${signed(rest.reduce((sum, each) => sum + each.contribution, 0))} in all</summary>
          <ul class="reasons">${rest.map(row)}</ul>
        </details>`}
      <p class="muted">These add up to its score, ${score.toFixed(2)}.</p>
    </details>`;
}

function Movement({ rank, before = rank }) {
  if (before === rank) return null;
  const text = before < 0 ? "▲ new here" : `${before > rank ? "▲" : "▼"} ${Math.abs(before - rank)}`;
  return html`<span class="move ${before < 0 || before > rank ? "up" : ""}">${text}</span>`;
}

// Rows are kept by their place, so the keyboard's focus stays where it was when the list changes.
export function Row({ item, near, rank, before, actions, hide }) {
  const [asked, ask] = useState(null);
  const name = nameOf(item), hiding = asked === item.item;
  const button = ([text, act]) => html`
    <${Button} class=${["Choose", "Like"].includes(text) ? "" : "quiet"} aria-label="${text}: ${name}" act=${() => act(item)}>${text}<//>`;
  return html`
    <li>
      <span class="rank">${rank + 1}</span>
      <h3><span class="name">${name}</span><${Movement} rank=${rank} before=${before} /></h3>
      <div class="actions">${Object.entries({ Hide: () => ask(hiding ? null : item.item), ...actions }).map(button)}</div>
      <${Facts} item=${item} near=${near} most=${8} />
      ${hiding && html`
        <div class="confirm">
          <span>This is real: it takes the item out of everyone's lists, until you show it again under Model.</span>
          <${Button} class="primary" act=${() => (ask(null), hide(item))}>Hide it<//>
          <${Button} act=${() => ask(null)}>Keep it<//>
        </div>`}
      ${item.reasons?.length > 0 && html`<${Reasons} key=${item.item} item=${item} />`}
    </li>`;
}

export const Offer = ({ item, near, choose }) =>
  html`<${Button} act=${() => choose(item)}><strong>${nameOf(item)}</strong><${Facts} item=${item} near=${near} most=${5} /><//>`;
