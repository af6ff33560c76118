// The map of a whole space, beside a list of what the chosen community holds.

import { ifMissing } from "./api.js";
import { failure, fill, h, put } from "./dom.js";
import { count, entityName, joined } from "./format.js";
import { exploreLink, renew, shortTitle } from "./lists.js";
import { Camera, steer } from "./map-camera.js";
import { circleAt, Painter } from "./map-painter.js";
import { lineage, Tiles } from "./map-tiles.js";
import { nothingYet } from "./parts.js";
import { go } from "./route.js";

const LISTED = 200;
const HELP =
  "Map of the communities. The arrow keys move it, plus and minus zoom, Enter chooses what is " +
  "in the middle, and Escape goes back out.";

export function mapView(space) {
  const canvas = h("canvas", { tabindex: 0, role: "application", "aria-label": HELP });
  const problem = h("div", { class: "error-slot" });
  const panel = h("aside", { class: "stack map-panel", "aria-label": "On the map" });
  const camera = new Camera(redraw);
  const painter = new Painter(canvas, camera);
  const tiles = new Tiles(space, (error) => (error ? fail(error) : redraw()));
  const marked = { selected: null, hovered: null };
  let frame = null;

  function redraw() {
    frame ??= requestAnimationFrame(() => {
      frame = null;
      if (!canvas.isConnected) return tiles.want([]);
      const isFlying = camera.advance();
      const unopened = painter.paint(tiles.root, marked);
      tiles.want(isFlying ? [] : unopened);
      if (isFlying) redraw();
    });
  }

  /** The communities may have changed since the rest was fetched, so all is fetched anew. */
  function fail(error) {
    const message = error.status === 404 ? "The space has changed." : error.message;
    const retry = () => renew(problem, { tab: "map" });
    put(problem, failure({ message }, retry));
  }

  function choose(circle) {
    if (circle === marked.selected) camera.flyTo(framing(circle));
    go("explore", space.name, addressOf(circle));
  }

  function hover(point) {
    const circle = point && circleAt(tiles.root, camera, point);
    if (circle === marked.hovered) return;
    marked.hovered = circle;
    canvas.title = circle?.title ?? circle?.name ?? "";
    redraw();
  }

  function select(circle) {
    const { selected } = marked;
    // Nothing moves for a point that can be seen where it is.
    const isNear = !circle.regions && circle === marked.hovered;
    if (circle !== selected && !isNear) camera.flyTo(framing(circle), !selected);
    marked.selected = circle;
    redraw();
  }

  async function load({ community, entity }, signal) {
    const known = tiles.get(entity ?? community);
    if (known) select(known); // without waiting for its description
    const isThere = await tiles.open(tiles.root).then(() => true, ifMissing(false));
    stage.hidden = !isThere || !tiles.root.regions.length;
    if (stage.hidden) return nothingYet(space);
    const path = entity ? ["entities", entity] : community && ["communities", community];
    const subject = path && (await space.get(path, { limit: 1 }, signal));
    await tiles.reach(subject ? (subject.communities ?? [...subject.ancestors, subject]) : []);
    const circle = tiles.get(subject?.id) ?? tiles.root;
    if (signal.aborted) return null;
    select(circle);
    return [trail(space, circle), about(space, subject, circle), contents(space, circle)];
  }

  const home = () => choose(tiles.root);
  const back = () => choose(marked.selected?.parent ?? tiles.root);
  steer(canvas, camera, {
    choose: (point) => choose(circleAt(tiles.root, camera, point)),
    hover,
    back,
    home,
  });
  new ResizeObserver(() => {
    if (canvas.clientWidth)
      [camera.width, camera.height] = [canvas.clientWidth, canvas.clientHeight];
    redraw();
  }).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    painter.forgetColours();
    redraw();
  });

  const control = (label, sign, onclick) =>
    h("button", { type: "button", "aria-label": label, title: label, onclick }, sign);
  const controls = h(
    "div",
    { class: "map-controls" },
    control("Zoom in", "+", () => camera.flyTo({ ...camera, radius: camera.reach / 2 })),
    control("Zoom out", "−", () =>
      camera.flyTo({ ...camera, radius: Math.min(camera.reach * 2, 1) }),
    ),
    control("Show the whole map", "○", home),
  );
  const stage = h("div", { class: "card map-stage" }, canvas, controls, problem);
  const show = (params) => fill(panel, (signal) => load(params, signal));
  return { element: h("div", { class: "map" }, stage, panel), show };
}

/** A point is shown with its leaf, or with as much of that as leaves it room for its name. */
const framing = (circle) =>
  circle.regions
    ? circle
    : { ...circle, radius: Math.min(circle.parent.radius, 30 * circle.radius) };

const addressOf = (circle) => ({
  tab: "map",
  [circle.regions ? "community" : "entity"]: circle.id,
});

const trail = (space, circle) =>
  circle.parent &&
  h(
    "div",
    { class: "trail" },
    exploreLink(space, { tab: "map" }, {}, "All"),
    lineage(circle.parent).map((each) => [
      " › ",
      exploreLink(
        space,
        addressOf(each),
        { class: "line", title: each.title },
        shortTitle(each.title),
      ),
    ]),
  );

function about(space, subject, circle) {
  const block = (title, details, text, params) =>
    h(
      "header",
      {},
      h("h2", { dir: "auto" }, title),
      h("p", { class: "muted" }, details),
      text && h("p", { class: "quote", dir: "auto" }, text),
      params && exploreLink(space, params, { class: "button" }, "Open"),
    );
  if (!subject) {
    const details = count(circle.regions.length, "community", "communities");
    const text = "A circle is a community, and a dot is an entity. Choose one to look closer.";
    return block("The whole space", joined(count(circle.size, "passage"), details), text);
  }
  if ("summary" in subject) {
    const entities = count(subject.entity_count, "entity", "entities");
    const details = joined(count(subject.source_count, "source"), entities);
    return block(subject.title, details, subject.summary, { community: subject.id });
  }
  const where = !circle.parent && "not on the map";
  const details = joined(subject.type, `in ${count(subject.mentions, "passage")}`, where);
  return block(entityName(subject), details, subject.description, { entity: subject.id });
}

/** The same circles as links, for keyboards and screen readers too. Of a point, its neighbours. */
function contents(space, circle) {
  const { regions, points } = circle.regions ? circle : circle.parent;
  const inside = [...regions, ...points];
  const row = (each) =>
    h(
      "li",
      {},
      exploreLink(
        space,
        addressOf(each),
        { "aria-current": each === circle && "true" },
        h("bdi", { class: "line", "data-type": each.type }, each.title ?? each.name),
        h(
          "span",
          { class: "muted", title: "Passages" },
          (each.size ?? each.mentions).toLocaleString("en"),
        ),
      ),
    );
  const rest = inside.length - LISTED;
  return h(
    "ul",
    {},
    inside.slice(0, LISTED).map(row),
    rest > 0 && h("li", { class: "muted" }, `and ${rest.toLocaleString("en")} smaller ones`),
  );
}
