// A control for each attribute. Each reads and writes the filter that starts with its own prefix.

import { Button, Input, html, label } from "./parts.js";

const MOST_CONTROLS = 9, MOST_LEVELS = 200;
const VARIETY = [["as scored", "0"], ["some", "0.3"], ["a lot", "0.7"]];
const WIDE = matchMedia("(min-width: 700px)").matches;

const quoted = (text) => (text.includes('"') ? `'${text}'` : `"${text}"`);
const options = (pairs) => pairs.map(([text, value]) => html`<option value=${value}>${text}</option>`);

export const Field = ({ name, children }) => html`<div class="field"><span>${name}</span><div class="row">${children}</div></div>`;

export function Filter({ prefix, quote, view, page, ...more }) {
  const held = view.where.find((text) => text.startsWith(prefix))?.slice(prefix.length) ?? "";
  const set = (value) => {
    const others = page.latest().where.filter((text) => !text.startsWith(prefix));
    page.go({ where: value ? [...others, prefix + (quote ? quoted(value) : value)] : others });
  };
  return html`<${Input} value=${quote ? held.slice(1, -1) : held} failures=${page.failures} set=${set} ...${more} />`;
}

function controlsOf({ name, kind, low, high, levels }) {
  const said = label(name);
  if (kind === "number") {
    return [[">=", "from", low], ["<=", "to", high]].map(([sign, word, end]) => (
      { prefix: name + sign, type: "number", step: "any", placeholder: `${word} ${end ?? ""}`, "aria-label": `${said} ${word}` }));
  }
  if (kind === "date") return [{ prefix: `${name}>=`, type: "date", "aria-label": `${said} since` }];
  const pairs = kind === "boolean" ? [["yes", "true"], ["no", "false"]] : levels.map((level) => [level, level]);
  const menu = pairs.length <= MOST_LEVELS && { tag: "select", children: options([["any", ""], ...pairs]) };
  return [{ prefix: `${name}=`, quote: true, "aria-label": said, ...menu }];
}

export function Filters({ view, model, page }) {
  const usable = model.attributes.filter(({ kind }) => ["number", "date", "boolean", "category"].includes(kind));
  const fields = usable.slice(0, MOST_CONTROLS).map((attribute) => [attribute, controlsOf(attribute)]);
  const prefixes = [...fields.flatMap(([, controls]) => controls.map(({ prefix }) => prefix)), ...(view.near ? ["distance<="] : [])];
  const isOwn = (text) => !prefixes.some((prefix) => text.startsWith(prefix));
  const setOwn = (text) => page.go({ where: [...page.latest().where.filter((each) => !isOwn(each)), ...text.split(/ *; */).filter(Boolean)] });
  return html`
    <details id="filters" class="card" ref=${openOnce}>
      <summary><h2>Filters${view.where.length > 0 && ` (${view.where.length})`}</h2></summary>
      ${fields.map(([{ name, kind }, controls]) => html`
        <${Field} name=${label(name) + (kind === "date" ? " since" : "")}>
          ${controls.map((control) => html`<${Filter} view=${view} page=${page} ...${control} />`)}
        <//>`)}
      ${usable.length > 0 && html`
        <${Field} name="other filters">
          <${Input} value=${view.where.filter(isOwn).join("; ")} set=${setOwn} failures=${page.failures} placeholder="name!=value; name<9" aria-label="other filters" />
        <//>`}
      <${Field} name="variety">
        <${Input} tag="select" value=${String(view.diversity)} set=${(value) => page.go({ diversity: Number(value) })} failures=${page.failures} aria-label="variety">${options(VARIETY)}<//>
      <//>
      <${Button} class="quiet" off=${!view.where.length} act=${() => page.go({ where: [] })}>Clear the filters<//>
    </details>`;
}

function openOnce(details) {
  if (details) details.open = WIDE;
}
