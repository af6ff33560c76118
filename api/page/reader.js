// The side panel that shows a source, with a quoted span highlighted.

import { Space } from "./api.js";
import { failure, field, form, h, put } from "./dom.js";
import { clip, clipStart, day, joined } from "./format.js";
import { goToSource, href } from "./route.js";
import { scroll } from "./scroll.js";
import { layOut, unitCounter } from "./sheets.js";

const MOST_HITS = 10_000;
const MOST_JUMPS = 1000; // pages, and headings, that are offered

const panel = () => document.querySelector("#reader");
let opener = null;
let shown = null;

/** Opens a source beside the view. `quote` is {source_id}, perhaps with a `span` or a `text`. */
export function openSource(space, quote) {
  if (!panel().contains(document.activeElement)) opener = document.activeElement;
  goToSource(addressOf(space, quote));
}

/** The attributes of a link that does so. In a tab of its own, it opens beside all sources. */
export function toSource(space, quote) {
  const { from, ...source } = addressOf(space, quote);
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    openSource(space, quote);
  };
  return { href: href("sources", from, source), onclick };
}

export const closeReader = () => goToSource({});

function addressOf(space, { space: home, source_id: source, span, start, end, text }) {
  span ??= text && start != null ? { start, end, checksum: checksum(text) } : null;
  const written = span && [span.start, span.end, span.checksum.toString(36)].join("-");
  return { source, span: written, from: home || space.name };
}

/** Adler-32, as the service has it. It tells whether a span still has the quoted words. */
function checksum(text) {
  let [low, high] = [1, 0];
  for (const byte of new TextEncoder().encode(text)) {
    low = (low + byte) % 65521;
    high = (high + low) % 65521;
  }
  return high * 65536 + low;
}

/** Makes the panel show what the URL says. */
export async function showSource(space, { source: id, span, from = space.name }) {
  const own = JSON.stringify([id, span, id && from]);
  if (shown === own) return;
  shown = own;
  panel().hidden = !id;
  if (!id) {
    put(panel());
    opener?.focus({ preventScroll: true });
    return;
  }
  panel().onkeydown = (event) => event.key === "Escape" && closeReader();
  put(panel(), heading(clipStart(id, 200)), h("div", { class: "body", "aria-busy": "true" }));
  panel().focus({ preventScroll: true });
  try {
    const source = await new Space(from).get(["documents", id]);
    if (shown === own) await read(from, source, span);
  } catch (error) {
    if (shown !== own) return;
    const again = () => showSource(space, { source: id, span, from }, (shown = null));
    const gone = { status: 404, message: "This source is not in the space, or no longer." };
    panel()
      .querySelector(".body")
      .replaceWith(failure(error.status === 404 ? gone : error, again));
  }
}

const widen = () => panel().classList.toggle("wide");

const heading = (title) =>
  h(
    "header",
    { class: "row spread" },
    h("h2", { dir: "auto" }, title),
    h("button", { class: "quiet widen", "aria-label": "Wider or narrower", onclick: widen }, "↔"),
    h("button", { class: "quiet", "aria-label": "Close the source", onclick: closeReader }, "✕"),
  );

function read(spaceName, source, span) {
  const { sheets, headings } = layOut(source);
  const text = scroll(source, sheets);
  const quote = span && quoted(source.text, span);
  const marks = quote ? [quote] : [];
  const pages = sheets.filter((sheet) => sheet.label);
  const finder = finderOf(source.text, (place, hits) =>
    text.show(place ?? quote?.start ?? 0, [...marks, ...hits]),
  );
  const jumper = jumperOf(pages, headings, (place) => text.show(place, marks));
  put(
    panel(),
    heading(clip(source.title || source.speaker || source.id, 200)),
    details(spaceName, source),
    h("div", { class: "row tools" }, finder, jumper),
    span && !quote && h("p", { class: "gaps" }, "This source has changed since it was quoted."),
    text.element,
  );
  return text.show(quote?.start ?? 0, marks);
}

function quoted(text, span) {
  const [first, last, sum] = span.split("-");
  const [start, end] = [first, last].map(Number).map(unitCounter(text));
  return checksum(text.slice(start, end)).toString(36) === sum ? { start, end } : null;
}

function details(spaceName, { id, file, kind, conversation, timestamp, metadata }) {
  const name = kind === "message" ? "" : clipStart(id, 48);
  const fields = Object.entries(metadata).map(([field, value]) => [
    h("dt", {}, clip(field, 80)),
    h("dd", {}, clip(typeof value === "string" ? value : JSON.stringify(value), 300)),
  ]);
  const link = (label, view, params) => h("a", { href: href(view, spaceName, params) }, label);
  return h(
    "div",
    { class: "about muted" },
    h("span", { title: id }, joined(kind !== "document" && kind, name)),
    timestamp && h("span", {}, day(timestamp)),
    file && file !== id && link(clipStart(file, 32), "sources", { file }),
    conversation && link("Its conversation", "chat", { id: conversation }),
    fields.length > 0 && h("details", {}, h("summary", {}, "Metadata"), h("dl", {}, fields)),
  );
}

/** Calls `show(place, hits)` for each hit in turn, and with no place when there is none. */
function finderOf(text, show) {
  const tally = h("span", { class: "muted", role: "status" });
  let [hits, at] = [[], 0];
  function step(by) {
    at = (at + by + hits.length) % hits.length || 0;
    const total = `${hits.length.toLocaleString("en")}${hits.length === MOST_HITS ? "+" : ""}`;
    tally.textContent = hits.length ? `${at + 1} of ${total}` : input.value.trim() && "None";
    for (const arrow of arrows) arrow.hidden = hits.length < 2;
    show(hits[at]?.start, hits.length ? [...hits, { ...hits[at], kind: "hit current" }] : []);
  }
  function find() {
    const words = input.value.trim().replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
    const found = words ? text.matchAll(new RegExp(words.replace(/\s+/g, "\\s+"), "giu")) : [];
    [hits, at] = [[], 0];
    for (const { 0: hit, index: start } of found) {
      if (hits.push({ start, end: start + hit.length, kind: "hit" }) === MOST_HITS) break;
    }
    step(0);
  }
  const input = field("Find in this text", { type: "search", required: false, oninput: find });
  const arrow = (label, sign, by) =>
    h(
      "button",
      {
        type: "button",
        class: "quiet",
        hidden: true,
        "aria-label": label,
        onclick: () => step(by),
      },
      sign,
    );
  const arrows = [arrow("Previous match", "↑", -1), arrow("Next match", "↓", 1)];
  return form({ class: "row", role: "search" }, () => step(1), input, tally, arrows);
}

function jumperOf(pages, headings, jump) {
  const option = ({ start, label, level = 1 }) =>
    h("option", { value: start }, "\u2003".repeat(level - 1) + clip(label, 60));
  const group = (label, places) => {
    const every = Math.ceil(places.length / MOST_JUMPS);
    const offered = places.filter((_, at) => at % every === 0);
    return places.length > 1 && h("optgroup", { label }, offered.map(option));
  };
  const groups = [group("Pages", pages), group("Sections", headings)];
  function onchange({ target }) {
    jump(Number(target.value));
    target.value = "";
  }
  const first = h("option", { value: "", hidden: true }, "Go to…");
  return groups.some(Boolean) && h("select", { "aria-label": "Go to", onchange }, first, groups);
}
