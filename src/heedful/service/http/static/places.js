// A search near a point: typed, or clicked on a plot of where some of the items are.

import { Field, Filter } from "./filters.js";
import { Button, Card, Input, html, nameOf } from "./parts.js";

const WIDTH = 100, HEIGHT = 75, MARGIN = 5, OUTSIDE = 0.05;

export function placeColumns({ attributes }) {
  const names = ["latitude", "longitude"].map((kind) => attributes.find((each) => each.kind === kind)?.name);
  return names.every(Boolean) && names;
}

// The extent of most of the items, so that a few far ones do not crowd the rest.
function extent(values) {
  const sorted = values.toSorted((a, b) => a - b), outside = Math.floor(sorted.length * OUTSIDE);
  return [sorted[outside], sorted.at(-1 - outside)];
}

// A flat map on which a kilometre is as long across as it is up, and its inverse.
function projection(points) {
  const [[south, north], [west, east]] = [0, 1].map((axis) => extent(points.map((point) => point[axis])));
  const [latitude, longitude] = [(south + north) / 2, (west + east) / 2];
  const narrowing = Math.cos((latitude * Math.PI) / 180);
  const up = Math.min((HEIGHT - 2 * MARGIN) / (north - south), (WIDTH - 2 * MARGIN) / ((east - west) * narrowing), 1e5);
  return [
    ([y, x]) => ({ cx: WIDTH / 2 + (x - longitude) * up * narrowing, cy: HEIGHT / 2 - (y - latitude) * up }),
    (x, y) => [latitude - (y - HEIGHT / 2) / up, longitude + (x - WIDTH / 2) / up / narrowing],
  ];
}

export function Places({ view, site, listed, page }) {
  const columns = placeColumns(site.model);
  const pointOf = (item) => columns.map((name) => item.attributes[name]);
  const placed = (items) => items.filter((item) => !pointOf(item).includes(null));
  const [plotted, found] = projection(placed(site.mapped).map(pointOf));
  const search = (near) =>
    page.go({ near: near || null, where: page.latest().where.filter((text) => near || !text.startsWith("distance")) });
  const onClick = ({ currentTarget, clientX, clientY }) => {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(currentTarget.getScreenCTM().inverse());
    search(found(x, y).map((degrees) => degrees.toFixed(4)).join(", "));
  };
  return html`
    <${Card} id="places" title="Search near" aside=${html`<${Button} class="quiet" off=${!view.near} act=${() => search("")}>Anywhere<//>`}>
      <svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="Where the items are. Click to search near a point." onClick=${onClick}>
        ${placed(site.mapped).map((item) => html`<circle r="0.6" ...${plotted(pointOf(item))} />`)}
        ${placed(listed).map((item) => html`<circle class="listed" r="1.1" ...${plotted(pointOf(item))}><title>${nameOf(item)}</title></circle>`)}
        ${view.near && html`<circle class="sought" r="2.4" ...${plotted(view.near.split(",").map(Number))} />`}
      </svg>
      <div class="row">
        <${Field} name="click above, or type">
          <${Input} value=${view.near ?? ""} set=${search} failures=${page.failures} placeholder="latitude, longitude" aria-label="near" />
        <//>
        ${view.near && html`
          <${Field} name="within km">
            <${Filter} prefix="distance<=" view=${view} page=${page} type="number" step="any" min="0" aria-label="within km" />
          <//>`}
      </div>
    <//>`;
}
