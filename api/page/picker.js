// A box that suggests entities as their name is typed.

import { ifMissing } from "./api.js";
import { field, h, put } from "./dom.js";
import { count, entityName, joined } from "./format.js";

const SUGGESTIONS = 8;
const PAUSE = 80; // milliseconds without a key
let made = 0;

/** What tells an entity from others of its name. */
export const entitySummary = (entity) => [
  h("bdi", { class: "name", "data-type": entity.type }, entityName(entity)),
  h(
    "span",
    { class: "muted" },
    joined(
      entity.matched && entity.matched !== entity.name && `also ${entity.matched}`,
      entity.type !== "Thing" && entity.type,
      entity.mentions && count(entity.mentions, "passage"),
    ),
  ),
  entity.description && h("span", { class: "muted gist", dir: "auto" }, entity.description),
];

/**
 * `choose` gets an entity. With `submit`, Enter gives that the text unless a suggestion is marked;
 * without, the first one is marked. `without` is the id of an entity not to suggest.
 */
export function picker(space, label, { choose, submit, showAll, clears, without }) {
  const id = `suggestions-${(made += 1)}`;
  const list = h("ul", { id, role: "listbox", "aria-label": "Suggestions" });
  const note = h("p", { class: "muted", "aria-live": "polite" });
  // Keeping the focus in the box keeps the list open until the click arrives.
  const popup = h(
    "div",
    { class: "popup card", onmousedown: (e) => e.preventDefault() },
    list,
    note,
  );
  const input = field(label, {
    type: "search",
    role: "combobox",
    spellcheck: "false",
    maxlength: 200,
    "aria-controls": id,
    "aria-autocomplete": "list",
    oninput: suggest,
    onkeydown,
    onblur: close,
  });
  let [actions, marked, loading] = [[], -1, null];

  async function suggest() {
    const search = input.value.trim();
    if (!search) return close();
    loading?.abort();
    const { signal } = (loading = new AbortController());
    mark(-1); // what is listed is for another text now
    if (popup.hidden) offer([], "Searching…");
    await new Promise((resolve) => setTimeout(resolve, PAUSE));
    try {
      const params = { search, limit: SUGGESTIONS + 1 };
      const found = await space.get(["entities"], params, signal).catch(ifMissing([]));
      if (!signal.aborted) offerEntities(search, found);
    } catch (error) {
      if (!signal.aborted) offer([], error.message);
    }
  }

  function offerEntities(search, found) {
    const entities = found.filter((each) => each.id !== without).slice(0, SUGGESTIONS);
    const options = entities.map((entity) => [entitySummary(entity), () => pick(entity)]);
    if (showAll && found.length > SUGGESTIONS)
      options.push([h("span", { class: "more" }, "All matches"), () => leave(showAll, search)]);
    offer(options, !options.length && "No entity has a name like that.");
    mark(submit || !options.length ? -1 : 0);
  }

  function offer(options, remark) {
    actions = options.map(([, action]) => action);
    const option = ([content, onclick], at) =>
      h("li", { id: `${id}-${at}`, role: "option", class: "entity", onclick }, content);
    put(list, options.map(option));
    put(note, remark);
    popup.hidden = false;
    input.ariaExpanded = "true";
  }

  function mark(at) {
    marked = at;
    [...list.children].forEach((option, place) => (option.ariaSelected = `${place === at}`));
    list.children[at]?.scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", list.children[at]?.id ?? "");
  }

  function close() {
    loading?.abort();
    offer([]);
    mark(-1);
    popup.hidden = true;
    input.ariaExpanded = "false";
  }

  function pick(entity) {
    input.value = entityName(entity);
    leave(choose, entity);
  }

  function leave(action, value) {
    if (clears) input.value = "";
    if (clears && matchMedia("(pointer: coarse)").matches) input.blur(); // puts the keyboard away
    close();
    action(value);
  }

  function onkeydown(event) {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && popup.hidden) suggest();
    else if (step) mark((Math.max(marked, -(step > 0)) + step + actions.length) % actions.length);
    else if (event.key === "Escape" && !popup.hidden) close();
    else if (event.key === "Enter" && actions[marked]) actions[marked]();
    else if (event.key === "Enter" && submit && input.value.trim())
      leave(submit, input.value.trim());
    else if (event.key !== "Enter" || popup.hidden) return;
    event.preventDefault();
  }

  close();
  return { element: h("div", { class: "picker" }, input, popup), input };
}
