// The key, and the switch between the two views.

import { Locked, get, hasKey, remember } from "./api.js";
import { $, showError } from "./dom.js";
import { startLists } from "./lists.js";
import { watchModel } from "./model.js";

const link = new URLSearchParams(location.hash.slice(1));
if (link.has("key")) {
  remember(link.get("key"));
  link.delete("key");
  history.replaceState(null, "", `#${link}`);
}
$("example").hidden = !link.has("example");

function show(view) {
  for (const name of ["lists", "model"]) {
    $(name).hidden = name !== view;
    $(`to-${name}`).ariaCurrent = name === view ? "page" : null;
  }
  watchModel(view === "model");
}

async function open() {
  try {
    const model = await get("model");
    $("sign-in").hidden = true;
    $("to-lists").onclick = () => show("lists");
    $("to-model").onclick = () => show("model");
    show("lists");
    await startLists(model, link.get("user"));
  } catch (error) {
    $("sign-in").hidden = !(error instanceof Locked);
    showError(error);
  }
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  remember($("key").value.trim());
  open();
};

if (hasKey()) open();
else $("sign-in").hidden = false;
