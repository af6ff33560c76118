// The view that adds, lists and deletes sources.

import { ifMissing } from "./api.js";
import { askFor } from "./dialogs.js";
import { button, failure, fill, h, put, section } from "./dom.js";
import { clip, day, joined, preview } from "./format.js";
import { closeReader, openSource } from "./reader.js";
import { uploads } from "./uploads.js";

const PAGE = 25;

export function sourcesView(space) {
  const sending = uploads(space);
  const trouble = h("div", {});
  const listing = h("div", {});
  let offset = 0;

  function list(from = offset) {
    offset = from;
    fill(listing, async (signal) => {
      const found = await space
        .get(["documents"], { offset, limit: PAGE + 1 }, signal)
        .catch(ifMissing([]));
      if (!found.length) return offset ? list(offset - PAGE) : null;
      return section(
        "Sources, newest first",
        h("ul", { class: "card sources" }, found.slice(0, PAGE).map(row)),
        h(
          "div",
          { class: "row end" },
          offset > 0 && button("Newer", () => list(offset - PAGE)),
          found.length > PAGE && button("Older", () => list(offset + PAGE)),
        ),
      );
    });
  }

  function row(source) {
    const name = clip(source.title || source.id, 200);
    const details = joined(
      clip(source.id, 80),
      source.kind !== "document" && source.kind,
      day(source.timestamp),
    );
    return h(
      "li",
      {},
      h(
        "div",
        {},
        button(name, () => openSource(space, { source_id: source.id }), "link"),
        h("p", { class: "muted line", dir: "auto" }, preview(source.text)),
      ),
      h("span", { class: "muted line" }, details),
      h(
        "button",
        { class: "quiet", "aria-label": `Delete ${name}`, onclick: () => remove(source.id, name) },
        "Delete",
      ),
    );
  }

  async function remove(id, name) {
    const text = `“${name}” will be erased, with every fact and summary that was learned from it.`;
    if (!(await askFor({ title: "Delete this source?", text, action: "Delete", danger: true })))
      return;
    try {
      await space.delete(["documents", id]);
      put(trouble);
      closeReader();
      space.changed();
    } catch (error) {
      put(trouble, failure(error)).scrollIntoView({ block: "center" });
    }
  }

  space.addEventListener("change", () => list());
  const element = h(
    "div",
    { class: "view" },
    dropZone(sending.add),
    sending.element,
    trouble,
    listing,
  );
  return { element, show: () => list(), add: sending.add };
}

function dropZone(add) {
  const input = h("input", { type: "file", multiple: true, hidden: true });
  input.addEventListener("change", () => {
    add([...input.files].map((file) => ({ name: file.name, file })));
    input.value = "";
  });
  return h(
    "div",
    { class: "empty drop-zone" },
    h("h2", {}, "Drop files or folders here"),
    h(
      "p",
      {},
      "Text, Markdown, HTML, PDF, Word, PowerPoint, Excel, EPUB, CSV and JSON. A file replaces the one of the same name.",
    ),
    button("Choose files", () => input.click(), "primary"),
    input,
  );
}
