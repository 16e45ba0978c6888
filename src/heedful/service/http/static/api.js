// Calls to the service. Whatever goes wrong with one becomes a plain sentence.

const KEY = "heedful-key";
const PATIENCE_MS = 20_000;

export class Locked extends Error {}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const keepKey = (key) => sessionStorage.setItem(KEY, key);
export const dropKey = () => sessionStorage.removeItem(KEY);

// A whole number past 2^53 is an id, and would lose digits as a number.
const exact = (name, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source) ? context.source : value;

async function exchange(path, options) {
  const key = String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem(KEY)));
  const abandon = new AbortController();
  const timer = setTimeout(() => abandon.abort(), PATIENCE_MS);
  try {
    const headers = { Authorization: `Bearer ${key}` };
    const response = await fetch(`v1/${path}`, { headers, signal: abandon.signal, ...options });
    return [response, await response.text()];
  } catch {
    throw new Error(abandon.signal.aborted ? "The service took too long to answer." : "The service cannot be reached.");
  } finally {
    clearTimeout(timer);
  }
}

async function call(path, options) {
  const [{ ok, status }, text] = await exchange(path, options);
  if (status === 401) throw new Locked("That is not this service's key.");
  let body;
  try {
    body = JSON.parse(text, exact);
  } catch {
    // A proxy's own page, which the next line tells of.
  }
  if (ok && body) return body;
  const told = typeof body?.detail === "string" && "field" in body;
  throw Object.assign(new Error(told ? body.detail : `The service is not answering properly (status ${status}).`), body);
}

export function get(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, each]));
  return call(`${path}?${new URLSearchParams(pairs)}`);
}

export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });

export const flag = (type, item) =>
  post("events", [{ id: `page-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`, type, item }]);
