// The rows of the list of sources.

import { h } from "./dom.js";
import { clip, clipStart, count, day, joined, splitPath } from "./format.js";
import { toSource } from "./reader.js";
import { href } from "./route.js";

const STATES = {
  failed: "Failed",
  incomplete: "Incomplete",
  indexing: "Indexing",
  learning: "Learning",
};

export function fileRow(space, file, { selected, select, remove, inFile }) {
  const { name, state, sources, waiting } = file;
  const title = clip(file.kind === "file" ? splitPath(name)[1] : file.title || name, 200);
  const done = Math.floor(100 - (100 * waiting) / sources);
  const progress = waiting > 0 && done > 0 && ` ${done}%`;
  const size = sources > 1 ? count(sources, "source") : sources > 0 && length(file.characters);
  return h(
    "li",
    { class: state, "data-name": name },
    h("input", {
      type: "checkbox",
      "aria-label": `Select ${title}`,
      checked: selected.has(name),
      onchange: (event) => select([name], event.target.checked),
    }),
    h(
      "div",
      {},
      h(
        "div",
        { class: "row" },
        h("a", { ...destination(space, file), class: "name", dir: "auto" }, title),
        STATES[state] && h("span", { class: "tag" }, STATES[state], progress),
      ),
      h("p", { class: "muted line", title: name }, details(file, inFile)),
      file.problems.map((problem) => h("p", { class: "problem" }, describe(file, problem))),
      state === "failed" &&
        file.source_id &&
        h("p", { class: "muted" }, "Its earlier version is still in use."),
    ),
    h("span", { class: "muted size" }, size),
    h("span", { class: "muted date", title: "When it was added" }, day(file.learned_at)),
    space.mayWrite &&
      h(
        "button",
        { class: "quiet risky", "aria-label": `Delete ${title}`, onclick: () => remove([name]) },
        "Delete",
      ),
  );
}

function destination(space, { name, sources, source_id: id }) {
  if (id) return toSource(space, { source_id: id });
  return sources > 1 ? { href: href("sources", space.name, { file: name }) } : {};
}

function details({ name, kind, title, file, timestamp }, inFile) {
  const dated = timestamp && `dated ${day(timestamp)}`;
  if (kind === "file") {
    const [folder, base] = splitPath(name);
    return joined(lastFolders(folder), !base.startsWith(`${title}.`) && clip(title, 200), dated);
  }
  const origin = file && !inFile && `in ${splitPath(file)[1]}`;
  return joined(kind !== "document" && kind, title && clipStart(name, 44), origin, dated);
}

const lastFolders = (folder) => clipStart(folder.replace(/^.+(?=(?:[/\\][^/\\]+){2}.$)/, "…"), 44);

function describe({ name }, { where, cause }) {
  const place = where.startsWith(name) ? where.slice(name.length).replace(/^, /, "") : where;
  return place ? `${clipStart(place, 60)}: ${cause}` : cause;
}

const length = (characters) =>
  `${characters.toLocaleString("en", { notation: "compact" })} character${characters === 1 ? "" : "s"}`;
