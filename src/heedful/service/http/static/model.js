// The model and its refits, its evaluation, the hidden items and the traffic.

import { flag, get, post } from "./api.js";
import { Button, Card, Estimate, Paged, Table, count, counted, html, label, moment, nameOf, percent } from "./parts.js";

export const title = "Model";

const UNITS = [["day", 86_400], ["hour", 3600], ["minute", 60]];
const REFITS = { swapped: "is being served", rejected: "was worse, and was set aside", failed: "failed" };

export async function load(view) {
  const [model, traffic, evaluation, hidden] = await Promise.all(["model", "traffic", "evaluation", "hidden"].map((path) => get(path)));
  return { view, model, traffic, evaluation, hidden };
}

function age(seconds) {
  const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? [];
  return unit ? counted(Math.floor(seconds / size), unit) : "under a minute";
}

const Facts = ({ id, pairs }) => html`<dl id=${id}>${pairs.map(([name, value]) => html`<dt>${name}</dt><dd>${String(value)}</dd>`)}</dl>`;

function Refits({ fitted_at, age_seconds, events_since_fit, automatic, running, counts, last }) {
  const pairs = [
    ["fitted", fitted_at === null ? "not yet" : `${age(age_seconds)} ago, on ${moment(fitted_at)}`],
    ["events since", count(events_since_fit)],
    ["refits", running ? "one is running" : automatic ? "automatic, as the data grows or ages" : "turned off"],
    ...Object.entries(counts).filter(([, number]) => number),
    ...(last ? [["the last one", `${REFITS[last.outcome] ?? last.outcome} (${moment(last.time)}). ${last.detail ?? ""}`]] : []),
  ];
  return html`<${Card} id="refits" title="Age and refits"><${Facts} pairs=${pairs} /><//>`;
}

function Evaluation({ state, time, metric, models, conclusion, method, page }) {
  const said = {
    none: "This model has not been evaluated. An evaluation fits it again on most of today's data, which takes about the time and memory of a fit.",
    running: `Fitting and testing since ${moment(time)}…`,
    failed: "The evaluation did not finish.",
    done: `${metric} on held-out data, with 95% intervals. Measured on ${moment(time)}.`,
  };
  const top = 1.05 * Math.max(...models.map(({ mean, high }) => high ?? mean), 1e-9);
  return html`
    <${Card} id="evaluation" title="Evaluation" aside=${html`<${Button} act=${() => page.write(post("evaluation"))}>Evaluate now<//>`}>
      <p class="muted">${said[state]}</p>
      ${models.map(({ model, ...estimate }) => html`
        <div class="result"><span>${model}</span><${Estimate} ...${estimate} top=${top} /><b>${percent(estimate.mean)}</b></div>`)}
      ${conclusion.map((sentence) => html`<p>${sentence}</p>`)}
      <p class="muted small">${method.join(" ")}</p>
    <//>`;
}

function Traffic({ database, position, routes }) {
  const time = (ms) => (ms === null ? "over 10 s" : `${Number(ms.toPrecision(3))} ms`);
  const rows = routes.map((row) => [row.route, ...[row.requests, row.refused, row.failed].map(count), time(row.mean_ms), time(row.p99_within_ms)]);
  return html`
    <${Card} id="traffic" title="Traffic since the start" aside=${html`<span id="health" class="muted">database ${database}, ${counted(position, "event")}</span>`}>
      <${Table} heads=${["Route", "Requests", "Refused", "Failed", "Mean", "99% within"]} rows=${rows} />
    <//>`;
}

export function View({ model: { label: name, lineage, summary, refits }, traffic, evaluation, hidden, page }) {
  const sizes = ["users", "items", "ratings", "follows", "profiles"].map((key) => [key, count(summary[key])]);
  const settings = [
    ["feedback", summary.scale ? `stars from ${summary.lowest ?? 0} to ${summary.scale}` : summary.events?.map(label).join(", ") ?? summary.feedback],
    ["attributes", Object.keys(summary.attributes).map(label).join(", ") || "none"],
    ["lineage", lineage],
    ...Object.entries(summary.settings).map(([key, value]) => [label(key), value ?? "automatic"]),
  ];
  const hiddenRow = (item) => html`
    <span>${nameOf(item)}</span>
    <${Button} class="quiet" aria-label="Show again: ${nameOf(item)}" act=${() => page.write(flag("show", item.item))}>Show again<//>`;
  return html`
    <div class="tiles" tabindex="-1">
      ${[["model", name], ...sizes].map(([key, value]) => html`<div class="card"><strong>${value}</strong><span class="muted">${key}</span></div>`)}
    </div>
    <div class="side">
      <${Evaluation} ...${evaluation} page=${page} />
      <${Traffic} ...${traffic} />
    </div>
    <div class="side">
      <${Refits} ...${refits} />
      <${Card} title="Hidden items">
        ${!hidden.total && html`<p class="muted">No item is hidden.</p>`}
        <${Paged} id="hidden" title=${counted(hidden.total, "item")} entries=${hidden.items} size=${8} row=${hiddenRow} />
      <//>
      <${Card} title="Settings"><${Facts} id="settings" pairs=${settings} /><//>
    </div>`;
}
