// Which part of the map is in view, and the gestures and keys that move it.

const FLIGHT = 450; // milliseconds
const MARGIN = 1.03;
const CLICK = 5; // pixels that a pointer may stray
const [STEP, ZOOM] = [80, 1.6]; // of one key

/** It looks at (x, y), and `reach` is how far it sees towards the nearer edge. */
export class Camera {
  x = 0;
  y = 0;
  reach = MARGIN;
  width = 1; // in CSS pixels
  height = 1;
  #flight = null;

  constructor(onmove) {
    this.onmove = onmove;
  }

  /** Pixels for one unit of the map. */
  get scale() {
    return Math.min(this.width, this.height) / 2 / this.reach;
  }

  pointAt(left, top) {
    const { x, y, width, height, scale } = this;
    return { x: x + (left - width / 2) / scale, y: y + (top - height / 2) / scale };
  }

  pan(right, down) {
    this.#jump(this.x - right / this.scale, this.y - down / this.scale, this.reach);
  }

  /** The point at these pixels stays where it is. */
  zoom(factor, left = this.width / 2, top = this.height / 2) {
    const reach = Math.min(Math.max(this.reach / factor, 1e-5), 1.5);
    const [{ x, y }, ratio] = [this.pointAt(left, top), reach / this.reach];
    this.#jump(x + (this.x - x) * ratio, y + (this.y - y) * ratio, reach);
  }

  flyTo({ x, y, radius }, atOnce) {
    const to = { x, y, reach: radius * MARGIN };
    if (atOnce || matchMedia("(prefers-reduced-motion)").matches) return this.#jump(x, y, to.reach);
    this.#flight = { from: { ...this }, to, start: performance.now() };
    this.onmove();
  }

  /** Moves on in a flight, if there is one, and says so. */
  advance() {
    if (!this.#flight) return false;
    const { from, to, start } = this.#flight;
    const time = Math.min((performance.now() - start) / FLIGHT, 1);
    const eased = time * time * (3 - 2 * time);
    const reach = from.reach * (to.reach / from.reach) ** eased;
    // Moving in step with the zoom keeps the goal in sight. A long way is flown in an arc.
    const isLevel = Math.abs(Math.log(to.reach / from.reach)) < 0.1;
    const way = isLevel ? eased : (reach - from.reach) / (to.reach - from.reach);
    const beyond = Math.hypot(to.x - from.x, to.y - from.y) - Math.max(from.reach, to.reach);
    this.x = from.x + (to.x - from.x) * way;
    this.y = from.y + (to.y - from.y) * way;
    this.reach = reach + Math.max(beyond, 0) * way * (1 - way) * 2;
    if (time === 1) this.#flight = null;
    return true;
  }

  #jump(x, y, reach) {
    const outside = Math.max(Math.hypot(x, y), 1); // the map cannot be pushed out of sight
    Object.assign(this, { x: x / outside, y: y / outside, reach });
    this.#flight = null;
    this.onmove();
  }
}

/** `choose` and `hover` get a point of the map. `back` is for Escape, and `home` for Home. */
export function steer(element, camera, { choose, hover, back, home }) {
  const pointers = new Map();
  let strayed = 0;
  const on = (type, listener) => element.addEventListener(type, listener, { passive: false });
  const placeOf = (event) => [event.offsetX, event.offsetY];

  on("pointerdown", (event) => {
    if (event.button) return;
    element.setPointerCapture(event.pointerId);
    strayed = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, placeOf(event));
  });
  on("pointermove", (event) => {
    if (!pointers.has(event.pointerId)) return hover(camera.pointAt(...placeOf(event)));
    const before = grip(pointers);
    const after = grip(pointers.set(event.pointerId, placeOf(event)));
    strayed += Math.hypot(after.left - before.left, after.top - before.top);
    camera.pan(after.left - before.left, after.top - before.top);
    if (before.span && after.span) camera.zoom(after.span / before.span, after.left, after.top);
  });
  on("pointerup", (event) => {
    const allowed = event.pointerType === "touch" ? 2 * CLICK : CLICK;
    if (pointers.delete(event.pointerId) && strayed < allowed)
      choose(camera.pointAt(...placeOf(event)));
  });
  on("pointercancel", (event) => pointers.delete(event.pointerId));
  on("pointerleave", () => hover(null));
  on("wheel", (event) => {
    event.preventDefault();
    // A pinch on a touchpad comes as a slow wheel with Ctrl, and some wheels count in lines.
    const speed = event.deltaMode ? 0.06 : event.ctrlKey ? 0.01 : 0.002;
    camera.zoom(Math.exp(-event.deltaY * speed), ...placeOf(event));
    hover(null);
  });

  const keys = {
    ArrowLeft: () => camera.pan(STEP, 0),
    ArrowRight: () => camera.pan(-STEP, 0),
    ArrowUp: () => camera.pan(0, STEP),
    ArrowDown: () => camera.pan(0, -STEP),
    "+": () => camera.zoom(ZOOM),
    "=": () => camera.zoom(ZOOM),
    "-": () => camera.zoom(1 / ZOOM),
    Enter: () => choose(camera),
    Escape: back,
    Home: home,
  };
  on("keydown", (event) => {
    if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
}

/** The middle of one or two pointers, and the distance between them. */
function grip(pointers) {
  const [[x1, y1], [x2, y2] = [x1, y1]] = pointers.values();
  return { left: (x1 + x2) / 2, top: (y1 + y2) / 2, span: Math.hypot(x2 - x1, y2 - y1) };
}
