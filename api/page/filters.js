// Which sources a question may read: by date, by file and by metadata. All of it is in the URL.

import { button, field, h, put } from "./dom.js";
import { clipStart, count } from "./format.js";
import { go } from "./route.js";

const DATES = { since: "From", until: "To", as_of: "As it was on" };
const OPERATORS = { ">=": "$gte", "<=": "$lte", "!=": "$nin", ">": "$gt", "<": "$lt", "=": "$in" };
const CONDITION = /^(.+?)(>=|<=|!=|>|<|=)(.*)$/;
const [SUGGESTIONS, MOST_CHIPS] = [12, 8];

const namesIn = (only) => (only ? only.split("\n") : []);

export const askAbout = (space, names) => go("ask", space.name, { only: names.join("\n") });

/** `apply` is called when one is changed. `values()` gives the URL's parameters, as `show` takes. */
export function filters(space, apply) {
  let only = [];
  const inputs = {
    ...Object.fromEntries(Object.keys(DATES).map((name) => [name, h("input", { type: "date" })])),
    where: field("team=sales; year>=2020", { required: false, "aria-label": null }),
  };
  for (const input of Object.values(inputs)) {
    // A date changes with each digit that is typed, so it counts only once it is left.
    input.addEventListener("blur", () => input.value !== input.defaultValue && apply());
  }
  const [summary, chips] = [h("summary", {}), h("ul", { class: "chips" })];
  const values = () => ({
    ...Object.fromEntries(Object.entries(inputs).map(([name, { value }]) => [name, value.trim()])),
    only: only.join("\n"),
  });
  function choose(names) {
    only = [...new Set(names)];
    apply();
  }
  function clear() {
    for (const input of Object.values(inputs)) input.value = "";
    choose([]);
  }
  const clearing = button("Clear filters", clear, "quiet");

  function show(params) {
    only = namesIn(params.only);
    for (const [name, input] of Object.entries(inputs)) {
      input.value = input.defaultValue = params[name] ?? "";
    }
    const active = Object.values(values()).filter(Boolean).length;
    summary.textContent = active ? `Filters (${active})` : "Filters";
    clearing.hidden = !active;
    element.open ||= active > 0;
    const chip = (label, left) =>
      h(
        "li",
        {},
        button(`${label} ✕`, () => choose(left)),
      );
    const without = (name) => only.filter((other) => other !== name);
    put(
      chips,
      only.length > MOST_CHIPS
        ? chip(count(only.length, "item"), [])
        : only.map((name) => chip(clipStart(name, 40), without(name))),
    );
  }

  const element = h(
    "details",
    { class: "filters" },
    summary,
    h(
      "div",
      { class: "card" },
      Object.entries(DATES).map(([name, label]) => h("label", {}, label, inputs[name])),
      h(
        "label",
        { class: "wide" },
        "Only in",
        sourcePicker(space, (name) => choose([...only, name])),
      ),
      h("label", { class: "wide" }, "With metadata", inputs.where),
      h("div", { class: "row spread whole" }, chips, clearing),
    ),
  );
  return { element, values, show };
}

function sourcePicker(space, pick) {
  const list = h("datalist", { id: "file-names" });
  let offered = [];
  async function suggest() {
    const search = input.value.trim();
    const found = await space.get(["files"], { search, limit: SUGGESTIONS }).catch(() => null);
    if (!found || search !== input.value.trim()) return;
    offered = found.files;
    put(
      list,
      offered.map(({ name, title }) => h("option", { value: name }, title)),
    );
  }
  function take(name) {
    input.value = "";
    pick(name);
  }
  const input = field("A file or a title", {
    required: false,
    "aria-label": null,
    list: list.id,
    onfocus: suggest,
    // What is picked from the list arrives without having been typed.
    oninput: ({ inputType = "insertReplacementText" }) =>
      inputType === "insertReplacementText" && offered.some(({ name }) => name === input.value)
        ? take(input.value)
        : suggest(),
    async onkeydown(event) {
      if (event.key !== "Enter" || !input.value.trim()) return;
      event.preventDefault();
      await suggest();
      const best = offered.find(({ name }) => name === input.value) ?? offered[0];
      input.setCustomValidity(best ? "" : "No file or source has that name.");
      if (input.reportValidity()) take(best.name);
      input.setCustomValidity("");
    },
  });
  return [input, list];
}

/** The same as options of a query. */
export async function searchOptions(space, { since, until, as_of: asOf, where, only }, signal) {
  const options = { since, until, as_of: asOf, metadata: where && conditions(where) };
  if (only) options.sources = await sourceIds(space, namesIn(only), signal);
  return options;
}

/** As `--where` reads them on the command line. */
function conditions(text) {
  const fields = Object.create(null);
  for (const written of text.split(";").filter((each) => each.trim())) {
    const [, name, sign, value] = written.match(CONDITION)?.map((each) => each.trim()) ?? [];
    if (!name) {
      const message = `Write “${written.trim()}” as a field and its value, such as team=sales.`;
      throw Object.assign(new Error(message), { status: 422 });
    }
    const [wanted, operator] = [(fields[name] ??= {}), OPERATORS[sign]];
    wanted[operator] = operator.endsWith("in") ? [...(wanted[operator] ?? []), value] : value;
  }
  return fields;
}

/** A file stands for all its sources, and any other name is that of a source. */
async function sourceIds(space, names, signal) {
  const files = names.length > MOST_CHIPS && (await space.allFiles({}, signal));
  const single = new Map((files || []).map((file) => [file.name, file.source_id]));
  const ids = [];
  for (const name of names) {
    const inside = single.get(name) ? [] : await space.allFiles({ file: name }, signal);
    ids.push(inside.length ? inside.map((each) => each.name) : (single.get(name) ?? name));
  }
  return ids.flat();
}
