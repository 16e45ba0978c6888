// The model, its evaluation and the traffic, refreshed while they are on view.

import { get, post } from "./api.js";
import { $, el, label, number, place, showError } from "./dom.js";

const EVERY_MS = 2000;
let timer;

const percent = (share) => `${(100 * share).toFixed(1)}%`;

function showModel({ label: name, lineage, summary }) {
  const sizes = ["users", "items", "ratings", "follows", "profiles"].map((key) => [key, summary[key].toLocaleString("en")]);
  $("sizes").replaceChildren(...[["model", name], ...sizes].map(([key, value]) =>
    el("div.card", {}, el("strong", {}, value), el("span.muted", {}, key))));
  const facts = [
    ["feedback", summary.scale ? `stars out of ${summary.scale}` : summary.feedback],
    ["attributes", Object.keys(summary.attributes).map(label).join(", ") || "none"],
    ["lineage", lineage],
    ...Object.entries(summary.settings).map(([key, value]) => [key, value ?? "automatic"]),
  ];
  $("settings").replaceChildren(...facts.flatMap(([key, value]) => [el("dt", {}, key), el("dd", {}, String(value))]));
}

function showEvaluation({ state, time, metric, models, conclusion, method }) {
  const when = new Date(1000 * time).toLocaleString();
  const notes = {
    none: "This model has not been evaluated. An evaluation fits it again on most of today's data, which takes about the time and memory of a fit.",
    running: `Fitting and testing since ${when}…`,
    failed: "The evaluation failed.",
    done: `${metric} on held-out data, with 95% intervals. Measured ${when}.`,
  };
  const top = 1.05 * Math.max(...models.map(({ mean, high }) => high ?? mean), 1e-9);
  const bars = models.map(({ model, mean, low, high }) => {
    const from = Math.max(low, 0);
    const interval = low !== null && place(el("i.interval"), from / top, (high - from) / top);
    const meter = el("div.meter", {}, place(el("i"), 0, mean / top), interval);
    return el("div.result", {}, el("span", {}, model), meter, el("b", {}, percent(mean)));
  });
  $("evaluation").replaceChildren(
    el("p.muted", {}, notes[state]),
    ...bars,
    ...conclusion.map((sentence) => el("p", {}, sentence)),
    el("p.muted.small", {}, method.join(" ")),
  );
}

function showTraffic({ database, position, routes }) {
  $("health").textContent = `database ${database}, ${position.toLocaleString("en")} events`;
  $("traffic").replaceChildren(...routes.map((row) => {
    const counts = [row.requests, row.refused, row.failed].map((count) => count.toLocaleString("en"));
    const times = [row.mean_ms, row.p99_within_ms].map((ms) => (ms === null ? "over 10 s" : `${number(ms)} ms`));
    return el("tr", {}, [row.route, ...counts, ...times].map((cell) => el("td", {}, cell)));
  }));
}

const refresh = () =>
  Promise.all([get("model").then(showModel), get("traffic").then(showTraffic), get("evaluation").then(showEvaluation)])
    .then(() => showError(null), showError);

export function watchModel(onView) {
  clearInterval(timer);
  if (!onView) return;
  $("evaluate").onclick = () => post("evaluation").then(refresh, showError);
  timer = setInterval(() => document.hidden || refresh(), EVERY_MS);
  refresh();
}
