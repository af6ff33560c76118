// The side panel that shows a source, with a quoted span highlighted.

import { button, fill, h, put } from "./dom.js";
import { clip, day, joined } from "./format.js";

const WINDOW = 3000; // UTF-16 units shown on each side at first, and added by each "Show"

const panel = () => document.querySelector("#reader");
let opener = null;

/** `quote` is {source_id}, perhaps with the `start`, `end` and `text` of a span. */
export async function openSource(space, quote, { focus = true } = {}) {
  if (!panel().contains(document.activeElement)) opener = document.activeElement;
  panel().hidden = false;
  panel().onkeydown = (event) => event.key === "Escape" && leave();
  const title = h("h2", { dir: "auto" }, clip(quote.title || quote.source_id, 200));
  const body = h("div", { class: "body" });
  const close = h(
    "button",
    { class: "quiet", "aria-label": "Close the source", onclick: leave },
    "✕",
  );
  put(panel(), h("header", { class: "row spread" }, title, close), body);
  if (focus) panel().focus();
  await fill(body, async () => {
    const source = await space.get(["documents", quote.source_id]);
    title.textContent = clip(source.title || source.id, 200);
    const details = joined(clip(source.id, 200), quote.location, day(source.timestamp));
    return [h("p", { class: "muted" }, details), marked(source.text, quote)];
  });
  const mark = body.querySelector("mark");
  if (mark) body.scrollTop = mark.offsetTop - body.clientHeight / 4;
}

export function closeReader() {
  put(panel()).hidden = true;
}

function leave() {
  closeReader();
  opener?.focus();
}

function marked(text, quote) {
  if (!quote.text) return excerpt(text, 0, 0);
  const start = unitsIn(text, quote.start);
  if (text.startsWith(quote.text, start)) return excerpt(text, start, start + quote.text.length);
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
