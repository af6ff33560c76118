// One entity, drawn between its nearest neighbours: facts run from left to right.

import { canvas, caption, curve, figure, pill } from "./drawing.js";
import { entityHref } from "./parts.js";

const MOST = 7; // on each side
const LEGEND =
  "Solid: a fact, read from left to right. Dashed: a shared passage, or a fact that no longer holds.";
const [PILL, CENTRE, REACH, LABEL, ROW, MARGIN] = [150, 150, 170, 115, 38, 14];

export function neighbourhoodGraph(space, entity) {
  const [left, right] = sides(entity);
  const height = ROW * Math.max(left.length, right.length) + 2 * MARGIN;
  const centre = { x: MARGIN + PILL + REACH, y: height / 2, width: CENTRE };

  function draw(links, direction) {
    const hub = { x: direction > 0 ? centre.x + CENTRE : centre.x, y: centre.y };
    const x = hub.x + direction * REACH;
    const bend = x - direction * LABEL;
    return links.map(({ neighbour, fact }, row) => {
      const y = centre.y + ROW * (row - (links.length - 1) / 2);
      const kind = fact && !fact.superseded ? "" : "match";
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
  return figure(LEGEND, canvas("Neighbours", 2 * centre.x + CENTRE, height, shapes));
}

/** Subjects stand left and objects right. Those that only share a passage even out the sides. */
function sides(entity) {
  const [left, right] = [[], []];
  for (const neighbour of entity.neighbours) {
    const fact = entity.facts.find((each) =>
      [each.subject_id, each.object_id].includes(neighbour.id),
    );
    const isLeft = fact ? fact.subject_id === neighbour.id : left.length < right.length;
    (isLeft ? left : right).push({ neighbour, fact });
  }
  return [left.slice(0, MOST), right.slice(0, MOST)];
}
