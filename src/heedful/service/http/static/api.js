// Calls to the service. None of those that the page makes changes a person.

export class Locked extends Error {}

export const remember = (key) => sessionStorage.setItem("heedful-key", key);
export const hasKey = () => sessionStorage.getItem("heedful-key") !== null;

// A whole number past 2^53 is an id, and would lose digits as a number.
const exact = (name, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source) ? context.source : value;

async function call(path, options = {}) {
  const bytes = new TextEncoder().encode(sessionStorage.getItem("heedful-key"));
  const headers = { Authorization: `Bearer ${String.fromCharCode(...bytes)}` };
  const response = await fetch(`v1/${path}`, { headers, ...options }).catch(() => {
    throw new Error("The service is not answering.");
  });
  if (response.status === 401) throw new Locked("That is not this service's key.");
  const body = JSON.parse(await response.text(), exact);
  if (!response.ok) throw new Error(body.detail);
  return body;
}

export const get = (path, query = []) => call(`${path}?${new URLSearchParams(query)}`);
export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });
