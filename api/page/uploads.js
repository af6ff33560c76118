// Files on their way to the service. Once it has one, all that follows is the service's state.

import { ifMissing } from "./api.js";
import { askFor } from "./dialogs.js";
import { button, h, patch } from "./dom.js";
import { count, splitPath } from "./format.js";

const AT_ONCE = 3; // a browser has six connections, and the page needs some
const PAUSES = [500, 2000]; // milliseconds before each further try
const ANNOUNCE_MILLISECONDS = 2000;
const MOST_COMPARED = 50; // single files whose namesakes in folders are looked for

/** It tells of any "change", and that a file was "sent" to the space named in `detail`. */
export const outbox = new EventTarget();

let items = []; // each {space, name, file, state: waiting, sending or failed, cause}
const announced = new Set(); // the spaces of which "sent" is about to be told

/** `files` are {name, file}. */
export async function upload(space, files) {
  const named = await namesToReplace(space, files);
  const names = new Set(named.map(({ name }) => name));
  const isOutdated = (item) =>
    item.space.name === space.name && names.has(item.name) && item.state !== "sending";
  items = items.filter((item) => !isOutdated(item));
  items = items.concat(named.map((file) => ({ ...file, space, state: "waiting" })));
  proceed();
}

/** A file that comes alone may be a new version of one that came in a folder. */
async function namesToReplace(space, files) {
  const single = files.filter(({ name }) => !name.includes("/")).slice(0, MOST_COMPARED);
  const choices = new Map();
  for (const { name } of single) {
    const found = await space.get(["files"], { search: name, limit: 1000 }).catch(() => null);
    const paths = (found?.files ?? []).map((each) => each.file);
    const namesakes = [...new Set(paths.filter((path) => splitPath(path)[1] === name))];
    if (namesakes.length && !namesakes.includes(name)) choices.set(name, choice(name, namesakes));
  }
  const isWanted =
    !choices.size ||
    (await askFor({
      title: "Is this a new version?",
      text: "A folder in this space already has a file of the same name.",
      body: [...choices].map(([name, select]) => h("label", {}, h("bdi", {}, name), select)),
      action: "Add",
    }));
  return files
    .map(({ name, file }) => ({ name: choices.get(name)?.value ?? name, file }))
    .filter(() => isWanted);
}

const choice = (name, paths) =>
  h(
    "select",
    {},
    paths.map((path) => h("option", { value: path }, `Replace ${path}`)),
    h("option", { value: name }, "Keep both"),
  );

function proceed() {
  const sending = items.filter((item) => item.state === "sending");
  const isFree = ({ state, name }) =>
    state === "waiting" && !sending.some((item) => item.name === name);
  for (let next; sending.length < AT_ONCE && (next = items.find(isFree));) {
    sending.push(next);
    send(next);
  }
  outbox.dispatchEvent(new Event("change"));
}

async function send(item) {
  item.state = "sending";
  try {
    await persistently(() => deliver(item));
    items = items.filter((other) => other !== item);
    announce(item.space.name);
  } catch (error) {
    Object.assign(item, { state: "failed", cause: error.message });
  }
  proceed();
}

/** Once for all files that are sent within a moment, as each time the list is read again. */
function announce(name) {
  if (announced.has(name)) return;
  announced.add(name);
  const tell = () => {
    announced.delete(name);
    outbox.dispatchEvent(new CustomEvent("sent", { detail: name }));
  };
  setTimeout(tell, items.some((item) => item.state === "waiting") ? ANNOUNCE_MILLISECONDS : 100);
}

async function deliver({ space, name, file }) {
  // The service lists a file that it cannot read, but only in a space that exists.
  if (!space.status && !(await space.get(["exists"]).catch(ifMissing(false)))) {
    await space.post(["documents"], { documents: [] });
  }
  await space.upload(name, file).catch((error) => {
    if (error.status !== 422) throw error;
  });
}

async function persistently(attempt) {
  for (const pause of PAUSES) {
    try {
      return await attempt();
    } catch (error) {
      if (error.status < 500 && error.status !== 429) throw error;
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  }
  return attempt();
}

/** The element that shows what has yet to reach a space, and what could not. */
export function outboxOf(space) {
  const element = h("div", { class: "outbox" });
  const own = (failed) =>
    items.filter((item) => item.space.name === space.name && (item.state === "failed") === failed);
  function retry() {
    for (const item of own(true)) item.state = "waiting";
    proceed();
  }
  function dismiss() {
    const failed = new Set(own(true));
    items = items.filter((item) => !failed.has(item));
    proceed();
  }
  function draw() {
    const [left, failed] = [own(false), own(true)];
    patch(element, [
      left.length > 0 &&
        h(
          "p",
          { class: "banner working", role: "status" },
          `Sending ${count(left.length, "file")}. Keep this tab open until that is done.`,
        ),
      failed.length > 0 &&
        h(
          "div",
          { class: "failure", role: "alert" },
          h(
            "div",
            {},
            h("strong", {}, `${count(failed.length, "file")} could not be sent`),
            failed.slice(0, 10).map(({ name, cause }) => h("p", {}, `${name}: ${cause}`)),
          ),
          h("div", { class: "row" }, button("Send again", retry), button("Dismiss", dismiss)),
        ),
    ]);
  }
  outbox.addEventListener("change", draw);
  draw();
  return element;
}

addEventListener("beforeunload", (event) => {
  if (items.some((item) => item.state !== "failed")) event.preventDefault();
});
