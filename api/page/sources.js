// The view that adds, finds and deletes files and single sources.

import { ifMissing } from "./api.js";
import { askFor } from "./dialogs.js";
import { button, empty, failure, field, form, h, patch, put, refill } from "./dom.js";
import { fileRow } from "./file-rows.js";
import { askAbout } from "./filters.js";
import { clip, clipStart, count, joined } from "./format.js";
import { pager } from "./pager.js";
import { nothingYet } from "./parts.js";
import { go, href, replace } from "./route.js";
import { outboxOf, upload } from "./uploads.js";

const PAGE = 50;
const TYPING_MILLISECONDS = 200;
const NONE = { files: [], total: 0, states: {}, stalled: "" };
const ORDERS = {
  newest: "Newest first",
  oldest: "Oldest first",
  name: "By name",
  largest: "Largest first",
  date: "By their own date",
};

export function sourcesView(space) {
  let params = {}; // q, file, sort and page
  let found = NONE;
  const selected = new Set();
  const [trouble, listing] = [h("div", {}), h("div", { class: "stack listing" })];
  const changing = (changes) => ["sources", space.name, { ...params, page: null, ...changes }];
  const wanted = () => ({ search: params.q?.trim(), file: params.file, sort: params.sort });

  let typing;
  const find = () => element.isConnected && replace(...changing({ q: search.value }));
  const search = field("Search by name, title or id", {
    type: "search",
    required: false,
    oninput() {
      clearTimeout(typing);
      typing = setTimeout(find, TYPING_MILLISECONDS);
    },
  });
  const sort = h(
    "select",
    { "aria-label": "Order", onchange: () => go(...changing({ sort: sort.value })) },
    Object.entries(ORDERS).map(([value, label]) => h("option", { value }, label)),
  );

  const list = () =>
    refill(listing, async (signal) => {
      const page = Math.max(1, parseInt(params.page) || 1);
      const asked = { ...wanted(), offset: (page - 1) * PAGE, limit: PAGE };
      found = await space.get(["files"], asked, signal).catch(ifMissing(NONE));
      if (found.total && !found.files.length) {
        replace(...changing({ page: Math.ceil(found.total / PAGE) }));
      }
      // Work that ends before the frame has seen it brings no word of progress.
      const isAhead = (found.states.indexing || found.states.learning) && !space.isBusy;
      if (isAhead) setTimeout(() => !signal.aborted && element.isConnected && list(), 1000);
      return content();
    });

  function content() {
    const { files, total } = found;
    if (!total) return [trail(), params.q || params.file ? noMatch() : nothingListed(space)];
    const actions = { selected, select, remove, inFile: params.file };
    return [
      banners(space, found, () => attempt(() => space.post(["retry"]))),
      trail(),
      h(
        "div",
        { class: "card files" },
        heading(),
        h(
          "ul",
          { class: "sources" },
          files.map((file) => fileRow(space, file, actions)),
        ),
      ),
      pager(Number(params.page) || 1, Math.ceil(total / PAGE), (page) => changing({ page })),
    ];
  }

  const trail = () =>
    params.file &&
    h(
      "p",
      { class: "trail" },
      h("a", { href: href("sources", space.name) }, "All"),
      "›",
      h("bdi", {}, clipStart(params.file, 80)),
    );

  function heading() {
    const names = () => found.files.map((file) => file.name);
    const isAll = names().every((name) => selected.has(name));
    const all = h("input", {
      type: "checkbox",
      "aria-label": "Select this page",
      checked: isAll,
      onchange: (event) => select(names(), event.target.checked),
    });
    const noun = params.q ? ["match", "matches"] : [params.file ? "source" : "item"];
    if (!selected.size) return h("header", { class: "row" }, all, count(found.total, ...noun));
    return h(
      "header",
      { class: "row selection" },
      all,
      h("span", {}, `${selected.size.toLocaleString("en")} selected`),
      isAll &&
        selected.size < found.total &&
        button(`Select all ${found.total.toLocaleString("en")}`, selectAll, "quiet"),
      button("Ask about these", () => askAbout(space, [...selected]), "quiet"),
      space.mayWrite && button("Delete these", () => remove([...selected]), "quiet risky"),
    );
  }

  function select(names, isSelected) {
    for (const name of names) isSelected ? selected.add(name) : selected.delete(name);
    patch(listing, content());
  }

  const selectAll = () =>
    space.allFiles(wanted()).then(
      (files) =>
        select(
          files.map((file) => file.name),
          true,
        ),
      complain,
    );

  async function remove(names) {
    const what = names.length > 1 ? count(names.length, "item") : `“${clipStart(names[0], 200)}”`;
    const text = `${what} will be erased, with every fact, summary and reply that rests on that.`;
    if (!(await askFor({ title: "Delete for good?", text, action: "Delete", danger: true })))
      return;
    put(trouble, h("p", { class: "banner working" }, "Deleting…"));
    await attempt(async () => {
      await space.post(["delete"], { source_ids: names });
      for (const name of names) selected.delete(name);
    });
  }

  async function removeSpace() {
    const isSure = await askFor({
      title: "Delete this space?",
      text: `All of “${clip(space.name, 200)}” will be erased: its sources, its conversations and all that was learned. This cannot be undone.`,
      action: "Delete the space",
      danger: true,
    });
    const deleted = () => space.dispatchEvent(new Event("delete"));
    if (isSure) await space.delete([]).catch(ifMissing(null)).then(deleted, complain);
  }

  const complain = (error) => put(trouble, failure(error)).scrollIntoView({ block: "center" });

  async function attempt(change) {
    await change().then(() => put(trouble), complain);
    space.changed();
  }

  function show(next) {
    if (next.q !== params.q || next.file !== params.file) selected.clear();
    params = { ...next, sort: Object.hasOwn(ORDERS, next.sort) ? next.sort : null };
    if (document.activeElement !== search || !params.q) search.value = params.q ?? "";
    sort.value = params.sort ?? "newest";
    return list();
  }

  const element = h(
    "div",
    { class: "view" },
    form(
      { class: "toolbar", role: "search" },
      find,
      search,
      sort,
      space.mayWrite && pickers(space),
    ),
    outboxOf(space),
    trouble,
    listing,
    space.mayManage && h("footer", {}, button("Delete this space", removeSpace, "quiet risky")),
  );
  for (const type of ["progress", "change"]) {
    space.addEventListener(type, () => element.isConnected && list());
  }
  return { element, show };
}

function banners(space, { states, stalled }, retry) {
  const { indexing = 0, learning = 0, failed = 0, incomplete = 0 } = states;
  const work = joined(
    indexing && `${count(indexing, "item")} being indexed`,
    learning && `${count(learning, "item")} searchable, and being learned from`,
  );
  const problems = joined(failed && `${failed} failed`, incomplete && `${incomplete} incomplete`);
  const mayRetry = space.mayWrite && space.status?.set_aside + space.status?.failed > 0;
  return [
    work && h("p", { class: "banner working", role: "status" }, work),
    work &&
      stalled &&
      h("p", { class: "failure", role: "alert" }, `Held up, and tried again by itself: ${stalled}`),
    problems && h("p", { class: "banner" }, problems, mayRetry && button("Try again", retry)),
  ];
}

const noMatch = () =>
  empty("Nothing has that name", h("p", {}, "To search in the texts themselves, use Ask."));

function nothingListed(space) {
  if (!space.mayWrite)
    return space.status?.sources ? empty("There are no files") : nothingYet(space);
  return h(
    "div",
    { class: "empty drop-zone" },
    h("h2", {}, "Drop files or folders here"),
    h(
      "p",
      {},
      "Text, Markdown, HTML, PDF, Word, PowerPoint, Excel, EPUB, email, CSV and JSON. A file replaces the one of the same name.",
    ),
  );
}

function pickers(space) {
  function picker(label, kind, attributes) {
    const input = h("input", { type: "file", hidden: true, ...attributes });
    input.addEventListener("change", () => {
      const files = [...input.files]
        .filter((file) => !file.webkitRelativePath.includes("/."))
        .map((file) => ({ name: file.webkitRelativePath || file.name, file }));
      upload(space, files);
      input.value = "";
    });
    return [button(label, () => input.click(), kind), input];
  }
  return [
    picker("Add a folder", "wide-only", { webkitdirectory: true }),
    picker("Add files", "primary", { multiple: true }),
  ];
}
