// Building the page. Text from the service only ever becomes text nodes.

export const $ = (id) => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = Object.assign(document.createElement(name), properties);
  node.classList.add(...classes);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export function place(node, left, width) {
  node.style.left = `${100 * left}%`;
  if (width !== undefined) node.style.width = `${100 * width}%`;
  return node;
}

export const label = (name) => String(name).replaceAll("_", " ");

export const number = (value) =>
  value.toLocaleString("en", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export function showError(error) {
  $("error").hidden = !error;
  $("error").textContent = error?.message ?? "";
}
