// Files on their way into a space, each with its progress.

import { button, h, put } from "./dom.js";
import { count } from "./format.js";

const AT_ONCE = 8; // files that are sent and then watched, however many were dropped
const POLL_MILLISECONDS = 400;

export function uploads(space) {
  const list = h("ul", { class: "uploads" });
  const summary = h("span", { role: "status" });
  const clear = button("Clear", () => summarise(put(list)), "quiet");
  const element = h(
    "div",
    { class: "card", hidden: true },
    h("div", { class: "row spread" }, summary, clear),
    list,
  );
  const waiting = [];
  let running = 0;

  function summarise() {
    const [all, done, failed] = ["li", ".done", ".failed"].map(
      (kind) => list.querySelectorAll(kind).length,
    );
    summary.textContent = `${done} of ${count(all, "file")} ready${failed ? `, ${failed} failed` : ""}`;
    element.hidden = !all;
    clear.hidden = done + failed < all;
  }

  async function work() {
    running += 1;
    while (waiting.length) {
      await waiting.shift()();
      summarise();
    }
    running -= 1;
  }

  function add(files) {
    for (const { name, file } of files) {
      const row = progressRow(name);
      list.append(row.element);
      waiting.push(() => send(space, name, file, row.show));
    }
    summarise();
    while (waiting.length && running < AT_ONCE) work();
  }

  return { element, add };
}

function progressRow(name) {
  const bar = h("progress", { value: 0, "aria-label": name });
  const note = h("span", { class: "muted" }, "Waiting");
  const element = h("li", {}, h("bdi", {}, name), bar, note);
  function show(state, text, share) {
    element.className = state;
    note.textContent = text;
    if (share) bar.value = share;
    else bar.removeAttribute("value");
  }
  return { element, show };
}

async function send(space, name, file, show) {
  try {
    show("sending", "Sending");
    let job = await space.upload(name, file);
    const problems = job.problems; // of reading the file, which only this first reply knows
    while (job.state !== "done") {
      show(
        job.state,
        job.stalled || describe(job),
        (job.searchable + job.finished) / (2 * job.total),
      );
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
      job = await space.get(["jobs", job.id]);
    }
    const [first, ...others] = [...problems, ...job.problems];
    const trouble =
      first && `; ${count(others.length + 1, "problem")}. ${first.where}: ${first.cause}`;
    show("done", `Ready: ${count(job.total, "source")}${trouble ?? ""}`, 1);
    space.changed();
  } catch (error) {
    show("failed", error.message, 1);
  }
}

const describe = ({ state, searchable, finished, total }) =>
  state === "queued"
    ? `Indexing: ${searchable} of ${total}`
    : `Searchable; learning facts: ${finished} of ${total}`;
