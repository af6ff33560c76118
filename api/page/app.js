// The frame: which space is open, and which view of it is shown.

import { watch } from "./activity.js";
import { connect, service, Space } from "./api.js";
import { askView } from "./ask.js";
import { chatView } from "./chat.js";
import { askFor } from "./dialogs.js";
import { failure, field, h, put } from "./dom.js";
import { onDroppedFiles } from "./drops.js";
import { exploreView } from "./explore.js";
import { clip, count, joined } from "./format.js";
import { forgetKey, key } from "./key.js";
import { showSource } from "./reader.js";
import { go, here, href, onArrival, sourceHere } from "./route.js";
import { sourcesView } from "./sources.js";
import { outbox, upload } from "./uploads.js";

// A view is made from a space, and is {element, show(params)}. It keeps its state while hidden.
// If `show` gives a promise, Back waits for that before it scrolls to where one was.
const VIEWS = { ask: askView, explore: exploreView, chat: chatView, sources: sourcesView };

const $ = (selector) => document.querySelector(selector);

let space;
let leaving; // ends what goes on for the open space
let views = {};
let addresses = {}; // where each view was last, to which its tab leads back
let shownAddress = null;
let names = [];

const firstSpace = () => (names.includes("default") ? "default" : (names[0] ?? "default"));

/** Gives a promise of the view's content, unless only the open source has changed. */
function show() {
  const { view: wanted, space: spaceName, ...params } = here();
  const name = Object.hasOwn(VIEWS, wanted) ? wanted : "ask";
  if (!spaceName) {
    const whole = href(name, firstSpace(), { ...params, ...sourceHere() });
    history.replaceState(history.state, "", whole);
  }
  open(here().space);
  showSource(space, sourceHere());
  const address = href(name, space.name, params);
  if (address === shownAddress) return null;
  shownAddress = addresses[name] = address;
  for (const link of document.querySelectorAll("#top nav a")) {
    link.href = addresses[link.dataset.view] ?? href(link.dataset.view, space.name);
    link.ariaCurrent = link.dataset.view === name ? "page" : null;
  }
  const view = (views[name] ??= VIEWS[name](space));
  if (!view.element.isConnected) put($("main"), view.element);
  return Promise.resolve(view.show(params));
}

function open(name) {
  if (space?.name === name) return;
  leaving?.abort();
  const { signal } = (leaving = new AbortController());
  [space, views, addresses, shownAddress] = [new Space(name), {}, {}, null];
  names = [...new Set([...names, name])].sort();
  put(
    $("#space"),
    names.map((each) => h("option", { value: each, selected: each === name }, clip(each, 60))),
  );
  const look = watch(space, signal);
  const on = (target, type, listener) => target.addEventListener(type, listener, { signal });
  on(space, "change", () => refresh(look));
  on(space, "progress", showCounts);
  on(space, "delete", leaveDeletedSpace);
  on(outbox, "sent", ({ detail }) => detail === name && space.changed());
  showCounts();
  look();
}

/** A view may hold a deleted text, so those that do not see to that are made afresh. */
function refresh(look) {
  views = { sources: views.sources, chat: views.chat };
  look();
}

function showCounts() {
  const { status, work } = space;
  const label = work.indexing
    ? `Indexing ${work.indexing.toLocaleString("en")}`
    : work.learning > 0 && `Learning from ${work.learning.toLocaleString("en")}`;
  put($("#work"), label).hidden = !label;
  $("#work").href = href("sources", space.name);
  put(
    $("#counts"),
    status && joined(count(status.sources, "source"), count(status.entities, "entity", "entities")),
  );
}

function leaveDeletedSpace() {
  names = names.filter((name) => name !== space.name || service.writable?.includes(name));
  space = null;
  history.replaceState(history.state, "", href("sources", firstSpace()));
  show();
}

async function openOtherSpace() {
  const name = await askFor({
    title: "New space",
    text: "A space is a memory of its own. It is made when you first add something to it.",
    input: field("Name", { pattern: ".*\\S.*" }),
    action: "Open",
  });
  if (name) go("sources", name.trim());
}

function listen() {
  $("#space").addEventListener("change", (event) => go(here().view, event.target.value));
  $("#other-space").addEventListener("click", openOtherSpace);
  $("#sign-out").addEventListener("click", () => {
    forgetKey();
    location.replace(location.pathname);
  });
  onDroppedFiles(
    () => space.mayWrite,
    (files) => {
      go("sources", space.name);
      upload(space, files);
    },
  );
}

async function start() {
  try {
    names = [...new Set([...(await connect()), ...(service.writable ?? [])])].sort();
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
