// One frame of the map. Its cost depends on the size of the window, not on that of the space:
// what is out of sight or too small to see is never visited.

import { h } from "./dom.js";
import { clip } from "./format.js";

// Radii on the screen, in pixels, from which a region…
const DRAWN = 0.5;
const FILLED = 13; // shows what is in it
const FETCHED = 22; // is worth a request
const NAMED = 7; // may have a label
const MOST_LABELS = 90;
const SHAPES = [
  { radius: 70, letters: 22, lines: 4 },
  { radius: 40, letters: 16, lines: 3 },
  { radius: 22, letters: 14, lines: 2 },
  { radius: NAMED, letters: 18, lines: 1 },
];
const LINE = 15;
const TURN = 2 * Math.PI;

/** From this radius on, a region's contents are labelled and picked rather than it. */
const entered = (camera) => 0.3 * Math.min(camera.width, camera.height);

/** The circle that a click at a point of the map means: the one that would have the label. */
export function circleAt(root, camera, { x, y }) {
  const gap = (circle) => (Math.hypot(circle.x - x, circle.y - y) - circle.radius) * camera.scale;
  const nearest = (circles, most) =>
    circles.reduce((best, each) => (gap(each) < (best ? gap(best) : most) ? each : best), null);
  let region = root;
  while (region === root || region.radius * camera.scale > entered(camera)) {
    const inner = nearest(region.regions, 3);
    if (!inner) return nearest(region.points, 16) ?? region;
    region = inner;
  }
  return region;
}

export class Painter {
  #colours = new Map();
  #widths = new Map();

  constructor(canvas, camera) {
    Object.assign(this, { canvas, camera, context: canvas.getContext("2d") });
  }

  /** After a change between light and dark. */
  forgetColours = () => this.#colours.clear();

  /** Gives the regions in sight that are worth opening, the largest first. */
  paint(root, { selected, hovered }) {
    const { canvas, camera, context } = this;
    const [width, height] = [camera.width, camera.height].map((n) =>
      Math.round(n * devicePixelRatio),
    );
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, camera.width, camera.height);

    const scene = { circles: [], labelled: [], unopened: [] };
    this.#survey(root, scene, true);
    for (const { circle, x, y, radius } of scene.circles) {
      context.fillStyle = this.#fillOf(circle);
      context.beginPath();
      context.arc(x, y, radius, 0, TURN);
      context.fill();
    }
    if (hovered?.parent) this.#ring(hovered, "var(--edge)");
    if (selected?.parent) this.#ring(selected, "var(--accent)");
    const rank = ({ circle, radius }) => ([selected, hovered].includes(circle) ? 1e9 : radius);
    this.#label(scene.labelled.sort((a, b) => rank(b) - rank(a)));
    return scene.unopened.sort((a, b) => b.radius - a.radius);
  }

  #survey(region, scene, isEntered) {
    for (const circle of region.regions.length ? region.regions : region.points) {
      const seen = this.#onScreen(circle);
      if (!seen) continue;
      scene.circles.push(seen);
      const isRegion = "regions" in circle;
      const goesIn = isRegion && circle.isOpen && seen.radius > entered(this.camera);
      if (isEntered && !goesIn && (!isRegion || seen.radius > NAMED)) scene.labelled.push(seen);
      if (isRegion && seen.radius > FILLED) this.#survey(circle, scene, goesIn);
      if (isRegion && seen.radius > FETCHED && !circle.isOpen) scene.unopened.push(circle);
    }
  }

  #onScreen(circle) {
    const { x: left, y: top, width, height, scale } = this.camera;
    const [dx, dy] = [(circle.x - left) * scale, (circle.y - top) * scale];
    // A point stays a point, however near one comes.
    const radius = circle.regions ? circle.radius * scale : softened(circle.radius * scale);
    const isInSight = Math.abs(dx) - radius < width / 2 && Math.abs(dy) - radius < height / 2;
    return isInSight && radius > DRAWN && { circle, x: width / 2 + dx, y: height / 2 + dy, radius };
  }

  #fillOf(circle) {
    if (!circle.regions) return (circle.fill ??= this.#colour("var(--type)", circle.type));
    const depth = Math.min(circle.depth, 5);
    const light = `oklch(${0.965 - 0.027 * depth} ${0.04 - 0.02 / depth} ${circle.hue})`;
    const dark = `oklch(${0.28 + 0.035 * depth} ${0.05 - 0.015 / depth} ${circle.hue})`;
    return this.#colour(`light-dark(${light}, ${dark})`);
  }

  /** A canvas knows nothing of style sheets, so an element is asked what a colour comes to. */
  #colour(value, type = "") {
    if (!this.#colours.has(value + type)) {
      const probe = this.canvas.appendChild(h("span", { "data-type": type }));
      probe.style.color = value;
      this.#colours.set(value + type, getComputedStyle(probe).color);
      probe.remove();
    }
    return this.#colours.get(value + type);
  }

  #ring(circle, colour) {
    const [{ context }, seen] = [this, this.#onScreen(circle)];
    if (!seen) return;
    Object.assign(context, { strokeStyle: this.#colour(colour), lineWidth: 2 });
    context.beginPath();
    context.arc(seen.x, seen.y, seen.radius + (circle.regions ? 0 : 3), 0, TURN);
    context.stroke();
  }

  /** As many as fit without touching, the first first. */
  #label(candidates) {
    const { context, camera } = this;
    const boxes = [];
    const fits = (box) =>
      Math.min(box.left, box.top, camera.width - box.right, camera.height - box.bottom) > 0 &&
      !boxes.some((other) => touch(box, other));
    const [ink, halo] = [this.#colour("var(--ink)"), this.#colour("var(--card)")];
    Object.assign(context, { textAlign: "center", textBaseline: "top", lineJoin: "round" });
    Object.assign(context, { fillStyle: ink, strokeStyle: halo, lineWidth: 3 });
    context.font = `500 12px ${getComputedStyle(this.canvas).fontFamily}`;
    for (const { circle, x, y, radius } of candidates.slice(0, 8 * MOST_LABELS)) {
      const boxOf = (lines) => {
        const [half, height] = [Math.max(...lines.map(this.#widthOf)) / 2 + 4, lines.length * LINE];
        const top = circle.regions ? y - height / 2 : y + radius + 3;
        return { lines, left: x - half, right: x + half, top, bottom: top + height + 2 };
      };
      const box = wordings(circle, radius).map(boxOf).find(fits);
      if (!box) continue;
      box.lines.forEach((line, at) => {
        context.strokeText(line, x, box.top + at * LINE);
        context.fillText(line, x, box.top + at * LINE);
      });
      if (boxes.push(box) === MOST_LABELS) break;
    }
  }

  #widthOf = (text) => {
    if (!this.#widths.has(text)) this.#widths.set(text, this.context.measureText(text).width);
    return this.#widths.get(text);
  };
}

const softened = (radius) => (radius < 4 ? radius : Math.min(2 * Math.sqrt(radius), 18));

const touch = (a, b) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

/** The lines of a label in each shape that suits the circle, the fullest first. */
function wordings(circle, radius) {
  if (!circle.regions) return [[clip(circle.name, 26)]];
  circle.wordings ??= SHAPES.map(({ letters, lines }) => wrap(circle.title, letters, lines));
  return circle.wordings.filter((_, at) => radius > SHAPES[at].radius);
}

function wrap(title, letters, most) {
  const lines = [];
  for (const word of title.split(" ")) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length && longer.length <= letters) lines[lines.length - 1] = longer;
    else lines.push(clip(word, letters));
  }
  const shown = lines.slice(0, most);
  if (lines.length > most) shown.push(shown.pop().replace(/[,:]$|$/, (end) => (end ? "" : "…")));
  return shown;
}
