// The frame: which space is open, and which view of it is shown.

import { connect, service, Space } from "./api.js";
import { askView } from "./ask.js";
import { chatView } from "./chat.js";
import { askFor } from "./dialogs.js";
import { failure, field, fill, h, put } from "./dom.js";
import { onDroppedFiles } from "./drops.js";
import { exploreView } from "./explore.js";
import { clip, count, joined } from "./format.js";
import { forgetKey, key } from "./key.js";
import { showSource } from "./reader.js";
import { go, here, href, onArrival, sourceHere } from "./route.js";
import { sourcesView } from "./sources.js";

// A view is made from a space, and is {element, show(params)}. It keeps its state while hidden.
// If `show` gives a promise, Back waits for that before it scrolls to where one was.
const VIEWS = { ask: askView, explore: exploreView, chat: chatView, sources: sourcesView };

const $ = (selector) => document.querySelector(selector);

let space;
let views = {};
let addresses = {}; // where each view was last, to which its tab leads back
let names = [];

const view = (name) => (views[name] ??= VIEWS[name](space));

/** Gives a promise of the view's content, unless only the open source has changed. */
function show() {
  const { view: wanted, space: spaceName, ...params } = here();
  const name = Object.hasOwn(VIEWS, wanted) ? wanted : "ask";
  open(spaceName || (names.includes("default") ? "default" : (names[0] ?? "default")));
  showSource(space, sourceHere());
  const [shown, address] = [view(name), href(name, space.name, params)];
  if (shown.element.isConnected && address === addresses[name]) return null;
  addresses[name] = address;
  for (const link of document.querySelectorAll("#top nav a")) {
    link.href = addresses[link.dataset.view] ?? href(link.dataset.view, space.name);
    link.ariaCurrent = link.dataset.view === name ? "page" : null;
  }
  if (!shown.element.isConnected) put($("main"), shown.element);
  return Promise.resolve(shown.show(params));
}

function open(name) {
  if (space?.name === name) return;
  const opened = (space = new Space(name));
  [views, addresses] = [{}, {}];
  names = [...new Set([...names, name])].sort();
  put(
    $("#space"),
    names.map((each) => h("option", { value: each, selected: each === name }, clip(each, 60))),
  );
  opened.addEventListener("change", () => opened === space && refresh());
  showCounts();
}

/** A view may hold a deleted text, so all but uploads and an open chat are made afresh. */
function refresh() {
  views = { sources: views.sources, chat: views.chat?.element.isConnected ? views.chat : null };
  showCounts();
}

function showCounts() {
  fill($("#counts"), async (signal) => {
    const status = await space.get([], {}, signal).catch(() => null); // the view reports failures
    return (
      status &&
      joined(count(status.sources, "source"), count(status.entities, "entity", "entities"))
    );
  });
}

async function openOtherSpace() {
  const name = await askFor({
    title: "New space",
    text: "A space is a memory of its own. It is made when you first add something to it.",
    input: field("Name"),
    action: "Open",
  });
  if (name?.trim()) go("sources", name.trim());
}

function listen() {
  $("#space").addEventListener("change", (event) => go(here().view, event.target.value));
  $("#other-space").addEventListener("click", openOtherSpace);
  $("#sign-out").addEventListener("click", () => {
    forgetKey();
    location.replace(location.pathname);
  });
  onDroppedFiles((files) => {
    if (!space.mayWrite) return;
    go("sources", space.name);
    view("sources").add(files);
  });
}

async function start() {
  try {
    names = await connect();
  } catch (error) {
    put($("main"), failure(error, start));
    return;
  }
  $("#sign-out").hidden = !key();
  $("#other-space").hidden = service.writable !== null;
  listen();
  onArrival(show);
}

start();
