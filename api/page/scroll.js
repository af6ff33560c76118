// A text of any length, of which only the sheets around one place are drawn.

import { button, h, put } from "./dom.js";
import { markdown, plain } from "./markdown.js";

const REACH = 5000; // UTF-16 units that are drawn on each side, and added on scrolling there

/**
 * `show(place, spans)` scrolls to a place in the text, and marks the spans of {start, end, kind}.
 * Where they overlap, the last one counts.
 */
export function scroll({ text, is_markdown: isMarkdown }, sheets) {
  const element = h("div", { class: "body text", tabindex: 0 });
  let showing = 0;

  const sheetAt = (place) =>
    Math.max(
      0,
      sheets.findLastIndex(({ start }) => start <= place),
    );

  async function show(place, spans) {
    const own = ++showing;
    let [first, last] = [sheetAt(place - REACH), sheetAt(place + REACH)];
    const draw = (from, to, target) =>
      Promise.all(sheets.slice(from, to + 1).map((sheet) => drawSheet(sheet, spans, target)));
    const drawn = await draw(first, last, place);
    if (own !== showing) return;

    const earlier = edge("Show earlier text", async () => {
      const more = await draw(sheetAt(sheets[first].start - REACH), first - 1);
      const height = element.scrollHeight;
      earlier.after(...more);
      earlier.hidden = (first -= more.length) === 0;
      if (earlier.isConnected) element.scrollTop += element.scrollHeight - height;
    });
    const later = edge("Show later text", async () => {
      const more = await draw(last + 1, sheetAt(sheets[last].end + REACH));
      later.before(...more);
      later.hidden = (last += more.length) === sheets.length - 1;
    });
    [earlier.hidden, later.hidden] = [first === 0, last >= sheets.length - 1];
    put(element, earlier, drawn, later);
    const target = element.querySelector(".place");
    element.scrollTop = 0;
    if (!place || !target) return;
    target.scrollIntoView({ block: "nearest", inline: "center" }); // it may be in a wide table
    const top = target.getBoundingClientRect().top - element.getBoundingClientRect().top;
    element.scrollTop += top - element.clientHeight / 5;
  }

  /** A button that also presses itself when it is scrolled to. */
  function edge(label, extend) {
    async function press() {
      if (control.disabled || control.hidden) return;
      control.disabled = true;
      await extend();
      control.disabled = false;
    }
    const control = button(label, press);
    const watcher = ([{ isIntersecting }]) => isIntersecting && press();
    new IntersectionObserver(watcher, { root: element, rootMargin: "300px" }).observe(control);
    return control;
  }

  async function drawSheet({ start, end, lead, label }, spans, place) {
    const near = spans.filter((span) => span.start < end && span.end > start);
    let target = place >= start && place < end ? place : null;
    function decorate(piece, at) {
      const from = start + at - lead.length;
      if (from < start) return piece;
      const cut = target !== null && target < from + piece.length ? Math.max(target, from) : null;
      if (cut !== null) target = null;
      return marked(piece, from, near, cut, isMarkdown ? String : reflow);
    }
    const content = await (isMarkdown ? markdown : plain)(lead + text.slice(start, end), decorate);
    const rest = target !== null && h("span", { class: "place" });
    return h("div", { class: "sheet" }, label && h("p", { class: "page" }, label), content, rest);
  }

  return { element, show };
}

/** A piece that begins at `from` in the text, with its marks, and a target at `place`. */
function marked(piece, from, spans, place, written) {
  const to = from + piece.length;
  const within = spans.filter(({ start, end }) => start < to && end > from);
  const edges = [place ?? from, ...within.flatMap(({ start, end }) => [start, end])];
  const cuts = [...new Set([from, ...edges.filter((edge) => edge > from && edge < to)])];
  return cuts
    .sort((a, b) => a - b)
    .map((cut, at) => {
      const words = written(piece.slice(cut - from, (cuts[at + 1] ?? to) - from));
      const span = within.findLast(({ start, end }) => start <= cut && cut < end);
      return [
        cut === place && h("span", { class: "place" }),
        span ? h("mark", { class: span.kind }, words) : words,
      ];
    });
}

/** Prose that was wrapped for a wider column flows here, though its line breaks stay in the text. */
const reflow = (text) =>
  text
    .split(/(?<=.{60})\n(?=\p{L})/u)
    .map((line, at) => [at > 0 && h("span", { class: "reflowed" }, "\n"), line]);
