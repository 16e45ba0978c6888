// Lists, clicks and later purchases, by arm and by day.

import { get } from "./api.js";
import { Button, Card, Estimate, Table, count, html, percent } from "./parts.js";

export const title = "Outcomes";

const PERIODS = [7, 28, 90], DAY_MS = 86_400_000, COLOURS = 4;

export const load = async (view) => ({ view, report: await get("outcomes", { days: view.days }) });

const decimal = (number) => number.toFixed(2);
const dayName = (day) => new Date(day).toLocaleDateString("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
const counts = (row) => [row.people, row.lists, row.clicks, row.purchases].map(count);
const spelled = ({ mean, low, high }, format) =>
  mean === null ? "" : html`<b>${format(mean)}</b>${low !== null && html` <span class="muted">${format(low)} to ${format(high)}</span>`}`;

function Rates({ arms, name, title, format }) {
  const top = 1.05 * Math.max(...arms.map((arm) => arm[name].high ?? arm[name].mean), 1e-9);
  return html`
    <${Card} title=${title} aside=${html`<span class="muted">with 95% intervals</span>`}>
      ${arms.map((arm, place) => html`
        <div class="result arm${place % COLOURS}">
          <span>${arm.arm}</span><${Estimate} ...${arm[name]} top=${top} /><span>${spelled(arm[name], format)}</span>
        </div>`)}
    <//>`;
}

// It is stretched to any width, so its labels are ordinary text beside it.
function Chart({ arms, days }) {
  const rated = days.filter((row) => row.click_rate.mean !== null);
  const [first, last] = [rated[0], rated.at(-1)].map((row) => Date.parse(row.day));
  const top = Math.min(Math.ceil(10 * Math.max(...rated.map(({ click_rate: rate }) => rate.high ?? rate.mean), 0.01)) / 10, 1);
  const x = (row) => (100 * (Date.parse(row.day) - first)) / Math.max(last - first, DAY_MS);
  const points = (rows, end) => rows.map((row) => `${x(row)},${100 - (100 * (row.click_rate[end] ?? row.click_rate.mean)) / top}`).join(" ");
  const series = ({ arm }, place) => {
    const rows = rated.filter((row) => row.arm === arm);
    return html`
      <g class="arm${place % COLOURS}">
        <polygon points="${points(rows, "high")} ${points([...rows].reverse(), "low")}" />
        <polyline points=${points(rows, "mean")} />
      </g>`;
  };
  return last > first && html`
    <div class="chart">
      <div class="axis">${[top, top / 2, 0].map((share) => html`<span>${Math.round(100 * share)}%</span>`)}</div>
      <svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label="The click rate of each arm by day, as in the table below">
        <path d="M0,0H100M0,50H100M0,100H100" />${arms.map(series)}
      </svg>
      <div class="ends"><span>${dayName(first)}</span><span>${dayName(last)}</span></div>
    </div>`;
}

export function View({ view, report: { conclusion, real, arms, by_day: days }, page }) {
  const periods = PERIODS.map((days) => html`<${Button} aria-pressed=${view.days === days} act=${() => page.go({ days })}>${days} days<//>`);
  const legend = arms.map(({ arm }, place) => html`<span class="key arm${place % COLOURS}">${arm}</span>`);
  const heads = ["Arm", "People", "Lists", "Clicks", "Purchases"];
  const daily = [...days].reverse().map((row) => [dayName(row.day), row.arm, ...counts(row), spelled(row.click_rate, percent)]);
  return html`
    <section class="card wide">
      <div class="heading"><h1 tabindex="-1">Do the lists work?</h1><div class="switch">${periods}</div></div>
      <p id="conclusion" class=${real && "real"}>${conclusion}</p>
      ${view.example && html`<p class="muted">The demo's visitors are generated, with a planted lift. These figures say nothing of the model.</p>`}
      ${arms.length > 0 && html`<${Table} id="arms" heads=${heads} rows=${arms.map((arm) => [arm.arm, ...counts(arm)])} />`}
    </section>
    ${arms.length > 0 && html`
      <${Rates} arms=${arms} name="click_rate" title="Lists that were clicked" format=${percent} />
      <${Rates} arms=${arms} name="purchases_per_person" title="Purchases for each person" format=${decimal} />
      <section class="card wide">
        <div class="heading"><h2>Lists that were clicked, by day</h2><span>${legend}</span></div>
        <${Chart} arms=${arms} days=${days} />
        <details>
          <summary class="muted">Every day's figures</summary>
          <${Table} id="days" heads=${["Day (UTC)", ...heads, "Clicked"]} rows=${daily} />
        </details>
      </section>`}`;
}
