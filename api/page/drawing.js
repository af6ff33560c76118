// The shapes that both graphs are drawn with.

import { h, svg } from "./dom.js";
import { clip } from "./format.js";

const FONT_SIZE = 12.5; // as in graphs.css

/** Scales with the page, and scrolls where it would become too small to read. */
export function canvas(label, width, height, ...shapes) {
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": label },
    shapes,
  );
  drawing.style.maxWidth = `${width}px`;
  drawing.style.minWidth = `${width * 0.78}px`;
  return drawing;
}

export const figure = (legend, drawing) =>
  h("figure", { class: "card graph" }, drawing, h("figcaption", { class: "legend muted" }, legend));

let ruler;

/** As much of a text as fits a width. */
export function fit(text, width, weight = 500) {
  ruler ??= document.createElement("canvas").getContext("2d");
  ruler.font = `${weight} ${FONT_SIZE}px ${getComputedStyle(document.body).fontFamily}`;
  let most = Math.min(text.length, 80);
  while (most > 1 && ruler.measureText(clip(text, most)).width > width) most -= 1;
  return clip(text, most);
}

export function curve(from, to, kind = "") {
  const middle = (from.x + to.x) / 2;
  return svg("path", {
    class: `edge ${kind}`,
    d: `M${from.x} ${from.y}C${middle} ${from.y} ${middle} ${to.y} ${to.x} ${to.y}`,
  });
}

export const caption = (text, x, y, width, anchor = "middle") =>
  svg(
    "text",
    { class: "caption", x, y, "text-anchor": anchor },
    fit(text, width * 1.1, 400),
    svg("title", {}, text),
  );

/** An entity, whose left end is at `x`. */
export function pill({ name, type }, { x, y, width }, href) {
  return svg(
    href ? "a" : "g",
    { class: "pill", href, "data-type": type ?? "", "aria-label": name },
    svg("title", {}, type ? `${name} (${type})` : name),
    svg("rect", { x, y: y - 13, width, height: 26, rx: 13 }),
    svg("text", { x: x + width / 2, y, "text-anchor": "middle" }, fit(name, width - 14)),
  );
}
