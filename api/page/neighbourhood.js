// One entity, drawn between its nearest neighbours: facts run from left to right.

import { h, put, svg } from "./dom.js";
import { canvas, caption, curve, figure, pill } from "./drawing.js";
import { entityHref } from "./parts.js";

const [MOST, MOST_IF_NARROW] = [7, 4]; // on each side
const LEGEND = "Solid: a fact. Dashed: a shared passage, or a fact that does not hold now.";
const [PILL, CENTRE, REACH, LABEL, ROW, MARGIN] = [150, 150, 170, 115, 38, 14];
const WIDTH = 2 * (MARGIN + PILL + REACH) + CENTRE;
const LEAST_WIDTH = 0.8 * WIDTH;

export function neighbourhoodGraph(space, entity) {
  const element = h("div", {});
  let drawn = null;
  function redraw() {
    const width = Math.min(element.clientWidth - 2, LEAST_WIDTH); // inside the card's border
    if (!element.isConnected || width === drawn) return;
    drawn = width;
    put(element, figure(LEGEND, (width < LEAST_WIDTH ? downwards : across)(space, entity, width)));
  }
  new ResizeObserver(() => requestAnimationFrame(redraw)).observe(element);
  return element;
}

function across(space, entity) {
  const [left, right] = sides(entity);
  const height = ROW * Math.max(left.length, right.length) + 2 * MARGIN;
  const centre = { x: MARGIN + PILL + REACH, y: height / 2, width: CENTRE };

  function draw(links, direction) {
    const hub = { x: direction > 0 ? centre.x + CENTRE : centre.x, y: centre.y };
    const x = hub.x + direction * REACH;
    const bend = x - direction * LABEL;
    return links.map(({ neighbour, fact }, row) => {
      const y = centre.y + ROW * (row - (links.length - 1) / 2);
      const kind = kindOf(fact);
      return [
        curve(hub, { x: bend, y }, kind),
        curve({ x: bend, y }, { x, y }, kind),
        fact && caption(fact.predicate, (x + bend) / 2, y - 9, LABEL - 6),
        pill(
          neighbour,
          { x: direction > 0 ? x : x - PILL, y, width: PILL },
          entityHref(space, neighbour.id),
        ),
      ];
    });
  }

  const shapes = [draw(left, -1), draw(right, 1), pill(entity, centre)];
  return canvas("Neighbours", WIDTH, height, shapes);
}

/** Where there is no room for that, subjects stand above it and objects below. */
function downwards(space, entity, width) {
  const [above, below] = sides(entity).map((side) => side.slice(0, MOST_IF_NARROW));
  const yOf = (row) => MARGIN + ROW * (row + 0.5);
  const [stem, x] = [2 * MARGIN, Math.max(width - MARGIN - 1.4 * PILL, width / 2)];
  const hub = yOf(above.length);
  const shapes = [...above, null, ...below].map((link, row) => {
    if (!link) return null;
    const [{ neighbour, fact }, y] = [link, yOf(row)];
    const turn = y + Math.sign(hub - y) * MARGIN;
    const d = `M${stem} ${hub}V${turn}Q${stem} ${y} ${stem + MARGIN} ${y}H${x}`;
    return [
      svg("path", { class: `edge ${kindOf(fact)}`, d }),
      fact && caption(fact.predicate, stem + MARGIN, y - 9, x - stem - 2 * MARGIN, "start"),
      pill(neighbour, { x, y, width: width - MARGIN - x }, entityHref(space, neighbour.id)),
    ];
  });
  const height = ROW * shapes.length + 2 * MARGIN;
  const centre = pill(entity, { x: MARGIN, y: hub, width: CENTRE });
  return canvas("Neighbours", width, height, shapes, centre);
}

const kindOf = (fact) => (fact && ["current", "negated"].includes(fact.status) ? "" : "match");

/** Subjects stand left and objects right. Those that only share a passage even out the sides. */
function sides(entity) {
  const [left, right] = [[], []];
  for (const neighbour of entity.neighbours) {
    const fact = entity.facts.find(
      ({ subject_id: subject, predicate, object_id: object }) =>
        predicate !== "mentioned with" && [subject, object].includes(neighbour.id),
    );
    const isLeft = fact ? fact.subject_id === neighbour.id : left.length < right.length;
    (isLeft ? left : right).push({ neighbour, fact });
  }
  return [left.slice(0, MOST), right.slice(0, MOST)];
}
