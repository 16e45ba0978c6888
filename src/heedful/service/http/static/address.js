// The view, and its spelling after the # of the address, which a browser sends to no server.

const USUAL = {
  tab: "lists",
  user: null, // The site's first person. "" is a guest.
  list: "recommendations",
  item: null,
  together: false,
  where: [],
  near: null,
  diversity: 0,
  n: 10,
  seed: 0,
  tries: [],
  days: 28,
  example: false,
};

function parsedTry(text) {
  try {
    const trial = JSON.parse(text);
    return trial.item === undefined ? [] : [trial];
  } catch {
    return [];
  }
}

export function viewOf(address) {
  const given = new URLSearchParams(address.replace(/^#/, ""));
  const read = ([name, usual]) => {
    if (name === "tries") return given.getAll(name).flatMap(parsedTry);
    if (Array.isArray(usual)) return given.getAll(name);
    if (typeof usual === "boolean") return given.has(name);
    return typeof usual === "number" ? Number(given.get(name)) || usual : given.get(name) ?? usual;
  };
  return Object.fromEntries(Object.entries(USUAL).map((entry) => [entry[0], read(entry)]));
}

export function addressOf(view) {
  const spelled = (value) => (typeof value === "object" ? JSON.stringify(value) : value === true ? 1 : value);
  const changed = Object.keys(USUAL).filter((name) => view[name] !== USUAL[name]);
  return `#${new URLSearchParams(changed.flatMap((name) => [view[name]].flat().map((each) => [name, spelled(each)])))}`;
}
