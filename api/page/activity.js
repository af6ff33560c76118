// Keeps `space.status` and `space.work` current, and tells the space's views of any progress.

import { ifMissing } from "./api.js";

const [BUSY_MILLISECONDS, IDLE_MILLISECONDS] = [700, 15_000];
// A pause is longer after a slow look, so that a large space is not kept busy with those.
const [REST_FACTOR, LONGEST_REST] = [3, 4000];

/** Gives a function that looks at once. It goes on until the signal ends it. */
export function watch(space, signal) {
  let [timer, looks] = [null, 0];
  async function look() {
    clearTimeout(timer);
    const [own, began] = [++looks, performance.now()];
    let isBusy = false;
    try {
      if (!document.hidden || own === 1) isBusy = await update(space, () => own === looks);
    } catch (error) {
      if ([401, 403].includes(error.status)) return; // the views say so
      isBusy = true; // any other failure may pass
    }
    if (signal.aborted || own !== looks) return;
    const pause = isBusy ? BUSY_MILLISECONDS : IDLE_MILLISECONDS;
    const rest = Math.min(LONGEST_REST, REST_FACTOR * (performance.now() - began));
    timer = setTimeout(look, Math.max(pause, rest));
  }
  signal.addEventListener("abort", () => clearTimeout(timer));
  document.addEventListener("visibilitychange", look, { signal });
  return look;
}

/** `pending` counts messages too, so only the files tell what is worth showing. */
async function update(space, isLatest) {
  const status = await space.get([]).catch(ifMissing(null));
  const states = status?.pending ? (await space.get(["files"], { limit: 1 })).states : {};
  const work = { indexing: states.indexing ?? 0, learning: states.learning ?? 0 };
  const isBusy = work.indexing + work.learning > 0;
  if (!isLatest()) return isBusy;
  const before = JSON.stringify([space.status, space.work]);
  const hasEnded = !isBusy && space.isBusy;
  Object.assign(space, { status, work });
  if (hasEnded) space.changed();
  if (isBusy || before !== JSON.stringify([status, work])) {
    space.dispatchEvent(new Event("progress"));
  }
  return isBusy;
}
