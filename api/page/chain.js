// The evidence chain: from the question to passages, and on through the names that they share.

import { button, h, put, section, svg } from "./dom.js";
import { canvas, caption, curve, figure, fit, pill } from "./drawing.js";
import { joined, passageTitle } from "./format.js";
import { citation, entityHref } from "./parts.js";
import { toSource } from "./reader.js";

const [MARGIN, START, ROW] = [14, 64, 54];
const [CARD, PILL, GAP] = [176, 148, 20];
const FIRST_CHAINS = 4;
const SMALLEST_SCALE = 0.85;
const STEP = CARD + PILL + 2 * GAP;
const TOP = MARGIN + ROW / 2;
const LEGEND =
  "Dashed: a passage that matches the question. Solid: one that is reached through a shared name.";

/**
 * It has as many columns as fit, and is a list where not even two do. If no passage led to
 * another, there is none.
 */
export function chainGraph(space, result, passages) {
  const drawing = h("div", {});
  const linked = () => forest(passages).filter((chain) => chain.children.length);
  const first = () => linked().slice(0, FIRST_CHAINS);
  if (!linked().length) return null;
  const hidden = forest(passages).length - first().length;
  const more = hidden > 2 && button(`Show ${hidden} more that match`, showAll, "quiet");
  let [isWhole, drawn] = [!more, null];
  function redraw() {
    const room = drawing.clientWidth / SMALLEST_SCALE - START - CARD - MARGIN;
    const columns = Math.min(3, Math.max(1, 1 + Math.floor(room / STEP)));
    if (!drawing.isConnected || columns === drawn) return;
    drawn = columns;
    const chains = isWhole ? forest(passages) : first();
    put(drawing, columns > 1 ? graph(space, result, chains, columns) : list(space, chains));
  }
  function showAll() {
    [isWhole, drawn] = [true, null];
    more.remove();
    redraw();
  }
  new ResizeObserver(() => requestAnimationFrame(redraw)).observe(drawing);
  return section("Evidence chain", drawing, more);
}

function list(space, chains) {
  const step = ({ passage, via, children }) =>
    h(
      "li",
      {},
      h(
        "div",
        { class: "row" },
        citation(space, passage),
        h(
          "div",
          {},
          passageTitle(passage),
          via && h("span", { class: "muted" }, ` through ${via}`),
        ),
      ),
      children.length > 0 && h("ol", {}, children.map(step)),
    );
  const attributes = { class: "card steps", "aria-label": "Evidence chain" };
  return h("ol", attributes, chains.map(step));
}

function graph(space, result, chains, columns) {
  for (let node = chains[0]; node; node = node.children[0]) node.emphasis = "best";
  const roots = chains.flatMap((chain) => [chain, ...wrap(chain, columns)]);
  let rows = 0;
  let width = 0;

  function place(node, x) {
    node.children.forEach((child) => place(child, x + STEP));
    node.x = x;
    node.y = node.children[0]?.y ?? TOP + ROW * rows++;
    width = Math.max(width, x + CARD + MARGIN);
  }

  function draw(node) {
    const links = [...Map.groupBy(node.children, (child) => child.via)];
    return [
      links.map(([name, children]) => link(node, name, children)),
      card(space, node),
      node.children.map(draw),
    ];
  }

  function link(node, name, children) {
    const entity = result.entities.find(
      (each) => each.name === name || each.aliases.includes(name),
    );
    const box = { x: node.x + CARD + GAP, y: children[0].y, width: PILL };
    const predicate = entity && predicateAt(entity, node.passage, result.facts);
    return [
      curve({ x: node.x + CARD, y: node.y }, box, children[0].emphasis),
      children.map((child) => curve({ x: box.x + PILL, y: box.y }, child, child.emphasis)),
      predicate && caption(predicate, box.x + PILL / 2, box.y - 21, PILL),
      pill(entity ?? { name }, box, entityHref(space, entity?.id ?? name)),
    ];
  }

  roots.forEach((root) => place(root, START));
  const origin = { x: MARGIN + 14, y: TOP };
  const shapes = [
    chains.map((root) => curve(origin, root, `match ${root.emphasis}`)),
    questionMark(origin),
    roots.map(draw),
  ];
  return figure(LEGEND, canvas("Evidence chain", width, ROW * rows + 2 * MARGIN, shapes));
}

/** Two passages may each have led to the other, so a chain is drawn from its best passage. */
function forest(passages) {
  const free = new Set(passages);
  const sharedName = (a, b) =>
    (b.why.from_passage === a.id && b.why.entity) || (a.why.from_passage === b.id && a.why.entity);

  function grow(passage, via) {
    const linked = [...free].filter((other) => sharedName(passage, other));
    linked.forEach((other) => free.delete(other));
    const byName = [...Map.groupBy(linked, (other) => sharedName(passage, other))];
    const children = byName.flatMap(([name, others]) => others.map((other) => grow(other, name)));
    return { passage, via, children, emphasis: "" };
  }

  return passages.flatMap((passage) => (free.delete(passage) ? grow(passage) : []));
}

/** Cuts a chain at the last column, and gives the rest as chains that repeat their first passage. */
function wrap(node, columns, column = 1) {
  if (column < columns) return node.children.flatMap((child) => wrap(child, columns, column + 1));
  if (!node.children.length) return [];
  const rest = { ...node, repeated: true };
  node.children = [];
  return [rest, ...wrap(rest, columns)];
}

/** What a passage says of the entity that it leads to. */
const predicateAt = (entity, passage, facts) =>
  facts
    .filter((fact) => fact.citation === passage.citation && fact.object_id === entity.id)
    .find((fact) => fact.predicate !== "mentioned with")?.predicate;

const questionMark = ({ x, y }) =>
  svg(
    "g",
    { class: "origin" },
    svg("title", {}, "The question"),
    svg("circle", { cx: x, cy: y, r: 14 }),
    svg("text", { x, y, "text-anchor": "middle" }, "?"),
  );

function card(space, { passage, x, y, emphasis, repeated }) {
  const title = passageTitle(passage);
  const reason =
    joined(...passage.why.terms) || (passage.why.entity ? "shares a name" : "close in meaning");
  return svg(
    "a",
    {
      class: repeated ? "node repeated" : `node ${emphasis}`,
      ...toSource(space, passage),
      "aria-label": `${passage.citation}: ${title}`,
    },
    svg("title", {}, title),
    svg("rect", { x, y: y - 22, width: CARD, height: 44, rx: 9 }),
    svg("circle", { cx: x + 19, cy: y, r: 10 }),
    svg("text", { class: "number", x: x + 19, y, "text-anchor": "middle" }, `${passage.citation}`),
    svg("text", { x: x + 36, y: y - 8 }, fit(title, CARD - 41)),
    caption(repeated ? "continued" : reason, x + 36, y + 9, CARD - 44, "start"),
  );
}
