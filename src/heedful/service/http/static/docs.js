// The API's reference. Its document is public, so the ids in its examples are filled in here.

const WRITES = /\/v1\/(events|users|evaluation)/;

async function withRealIds(request) {
  if (WRITES.test(request.url) || !/SOME_(USER|ITEM)/.test(request.url + request.body)) return request;
  const headers = { Authorization: request.headers.Authorization ?? "" };
  const first = (path) => fetch(`v1/${path}?n=1`, { headers }).then((answer) => answer.json(), () => ({}));
  const [{ users }, { items }] = await Promise.all([first("users"), first("random-items")]);
  const ids = { SOME_USER: users?.[0], SOME_ITEM: items?.[0]?.item };
  request.url = request.url.replace(/SOME_(USER|ITEM)/g, (name) => encodeURIComponent(ids[name] ?? name));
  request.body &&= request.body.replace(/"(SOME_(USER|ITEM))"/g, (_, name) => JSON.stringify(ids[name] ?? name));
  return request;
}

const reference = SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#api",
  validatorUrl: null,
  tryItOutEnabled: true,
  requestInterceptor: withRealIds,
  onComplete() {
    const key = sessionStorage.getItem("heedful-key");
    if (key) reference.preauthorizeApiKey("key", key);
  },
});
