// The side panel that shows a source, with a quoted span highlighted.

import { Space } from "./api.js";
import { button, fill, h, put } from "./dom.js";
import { clip, day, joined } from "./format.js";
import { goToSource, href } from "./route.js";

const WINDOW = 3000; // UTF-16 units shown on each side at first, and added by each "Show"

const panel = () => document.querySelector("#reader");
let opener = null;
let shown = null;

/** Opens a source beside the view. `quote` is {source_id}, perhaps with a `start` and `text`. */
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

function addressOf(space, { space: home, source_id: source, start, text }) {
  const span = text && start != null ? [start, text.length, checksum(text)].join("-") : null;
  return { source, span, from: home || space.name };
}

/** Tells whether a span still has the words that were quoted, without them being in the URL. */
function checksum(text) {
  let sum = 0;
  for (const character of text) sum = (sum * 31 + character.codePointAt(0)) % 1_679_609;
  return sum.toString(36);
}

/** Makes the panel show what the URL says. */
export async function showSource(space, { source: id, span, from = space.name }) {
  if (shown === (shown = JSON.stringify([id, span, from]))) return;
  panel().hidden = !id;
  if (!id) {
    put(panel());
    return opener?.focus({ preventScroll: true });
  }
  panel().onkeydown = (event) => event.key === "Escape" && closeReader();
  const title = h("h2", { dir: "auto" }, clip(id, 200));
  const body = h("div", { class: "body" });
  const close = h(
    "button",
    { class: "quiet", "aria-label": "Close the source", onclick: closeReader },
    "✕",
  );
  put(panel(), h("header", { class: "row spread" }, title, close), body).focus();
  await fill(body, async () => {
    const source = await new Space(from).get(["documents", id]);
    title.textContent = clip(source.title || source.id, 200);
    const details = joined(clip(source.id, 200), day(source.timestamp));
    return [h("p", { class: "muted" }, details), marked(source.text, span)];
  });
  const mark = body.querySelector("mark");
  if (mark) body.scrollTop = mark.offsetTop - body.clientHeight / 4;
}

export const closeReader = () => goToSource({});

function marked(text, span) {
  if (!span) return excerpt(text, 0, 0);
  const [codePoints, length, sum] = span.split("-");
  const start = unitsIn(text, Number(codePoints));
  const end = start + Number(length);
  if (checksum(text.slice(start, end)) === sum) return excerpt(text, start, end);
  return [
    h("p", { class: "notice" }, "This source has changed since it was quoted."),
    excerpt(text, 0, 0),
  ];
}

function excerpt(text, start, end) {
  const element = h("div", {});
  function draw(wantedFrom, wantedTo) {
    const [from, to] = [boundary(text, wantedFrom), boundary(text, wantedTo)];
    const mark = end > start && h("mark", {}, reflow(text.slice(start, end)));
    put(
      element,
      from > 0 && button("Show earlier text", () => draw(from - WINDOW, to)),
      h(
        "div",
        { class: "text", dir: "auto" },
        reflow(text.slice(from, start)),
        mark,
        reflow(text.slice(end, to)),
      ),
      to < text.length && button("Show later text", () => draw(from, to + WINDOW)),
    );
  }
  draw(start - WINDOW, end + WINDOW);
  return element;
}

/** Prose that was wrapped for a wider column flows here, though its line breaks stay in the text. */
const reflow = (text) =>
  text
    .split(/(?<=.{60})\n(?=\p{L})/u)
    .map((line, at) => [at > 0 && h("span", { class: "reflowed" }, "\n"), line]);

/** The API counts code points, and JavaScript counts UTF-16 units. */
function unitsIn(text, codePoints) {
  let units = 0;
  for (let seen = 0; seen < codePoints && units < text.length; seen += 1) {
    units += text.codePointAt(units) > 0xffff ? 2 : 1;
  }
  return units;
}

/** The nearest place in the text that does not split a character. */
function boundary(text, at) {
  const inside = Math.max(0, Math.min(at, text.length));
  return text.codePointAt(inside - 1) > 0xffff ? inside - 1 : inside;
}
