// Markdown as elements. The service parses it, and each piece of text still becomes a text node.

import { parseMarkdown } from "./api.js";
import { h } from "./dom.js";

const BATCH = 50_000; // characters; twice this is the service's limit
const OVERHEAD = 100; // that it counts for each text

let batch = null;

/**
 * A promise of the rendered text. `decorate(text, at, inCode)` gives the nodes for a piece of
 * text that begins at `at` in the Markdown.
 */
export async function markdown(text, decorate = (piece) => piece) {
  function draw({ tag, children, text: piece, at, ...attributes }, inCode) {
    if (!tag) return decorate(piece, at, inCode);
    const content = children.map((child) => draw(child, inCode || tag === "code"));
    if (tag === "a") Object.assign(attributes, { target: "_blank", rel: "noreferrer" });
    const element = h(tag, attributes, content);
    return tag === "table" ? h("div", { class: "table", tabindex: 0 }, element) : element;
  }
  const nodes = text.length < BATCH && (await parse(text).catch(() => null));
  if (!nodes) return plain(text, decorate);
  return h(
    "div",
    { class: "markdown", dir: "auto" },
    nodes.map((node) => draw(node, false)),
  );
}

export const plain = (text, decorate = (piece) => piece) =>
  h("div", { class: "markdown plain", dir: "auto" }, decorate(text, 0, false));

/** Texts that are asked for together share a request. */
async function parse(text) {
  if (!batch || batch.size > BATCH - 2 * OVERHEAD) {
    const texts = [];
    const trees = Promise.resolve().then(() => {
      batch = null;
      return parseMarkdown(texts);
    });
    batch = { texts, trees, size: 0 };
  }
  const { texts, trees } = batch;
  batch.size += text.length + OVERHEAD;
  const place = texts.push(text.toWellFormed()) - 1;
  return (await trees)[place];
}
