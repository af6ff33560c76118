// Correcting entities: merging two, splitting one, and taking either back.

import { ifMissing } from "./api.js";
import { askFor } from "./dialogs.js";
import { button, failure, fill, h, put } from "./dom.js";
import { clipStart, day, entityName } from "./format.js";
import { exploreLink, paged, quoted, renew, rows } from "./lists.js";
import { entitySummary, picker } from "./picker.js";
import { here } from "./route.js";

const SOURCES = 50; // that the split dialog adds at a time

export function curationButtons(space, entity) {
  const problem = h("div", { class: "error-slot" });
  const action = (label, path, ask) =>
    changer(space, label, problem, async () => {
      const body = await ask(space, entity);
      return body && { entity: (await (await space.post([path], body)).json()).id };
    });
  const canSplit = entity.aliases.length > 0 || entity.source_count > 1;
  return [
    action("Merge…", "merges", askWhomToMerge),
    canSplit && action("Split…", "splits", askWhatToSplit),
    problem,
  ];
}

export const editsPage = async (space, params, signal) => [
  h("header", {}, h("h1", {}, "Merges and splits")),
  await paged(
    space,
    { ...params, tab: "edits" },
    {
      load: (page) => space.get(["entity-edits"], page, signal).catch(ifMissing([])),
      draw: (edits) => editRows(space, edits),
      nothing: "None has been made by hand. An entity's page has the buttons for both.",
    },
  ),
];

/** An undo leads to the entity that is left if it `follows`, since the one shown may be no more. */
export function editRows(space, edits, follows) {
  const name = (entity) =>
    entity ? exploreLink(space, { entity: entity.id }, {}, entityName(entity)) : "a deleted name";
  return rows(edits, ({ id, action, entity, other, made_at: madeAt }) => {
    const problem = h("div", { class: "error-slot" });
    const [verb, word] = action === "merge" ? ["Merged ", " into "] : ["Split ", " from "];
    const undo = changer(space, "Undo", problem, async () => {
      await space.post(["undo"], { id });
      return follows ? { entity: entity?.id } : { tab: "edits", page: here().page };
    });
    const when = h("span", { class: "muted" }, ` ${day(madeAt)}`);
    const what = h("p", {}, verb, name(other), word, name(entity), when);
    return [h("div", { class: "row spread" }, what, undo), problem];
  });
}

/** A button for a change. `change` gives the address of the outcome, or null if there was none. */
function changer(space, label, problem, change) {
  const element = button(label, async () => {
    if (element.ariaDisabled) return;
    element.ariaDisabled = "true"; // unlike `disabled`, it can take the focus back from a dialog
    put(problem);
    try {
      const outcome = await change();
      if (!outcome) return;
      space.changed();
      if (element.isConnected) renew(element, outcome);
    } catch (error) {
      put(problem, failure(error));
    } finally {
      element.ariaDisabled = null;
    }
  });
  return element;
}

async function askWhomToMerge(space, entity) {
  let other;
  const chosen = h("div", { class: "entity" });
  const choose = (found) => {
    other = found;
    put(chosen, found && entitySummary(found));
    input.setCustomValidity(found ? "" : "Choose one of the suggestions.");
  };
  const { element, input } = picker(space, "The other entity", { choose, without: entity.id });
  input.addEventListener("input", () => choose(null));
  const isSure = await askFor({
    title: `Merge into ${entityName(entity)}`,
    text: "The other entity's names, facts and sources become this one's, in later sources too.",
    body: [element, chosen],
    action: "Merge",
  });
  return isSure && { keep: entity.id, other: other.id };
}

async function askWhatToSplit(space, entity) {
  const choice = (type, value, ...label) =>
    h("label", { class: "choice" }, h("input", { type, value, name: type }), h("div", {}, label));
  const ticked = (type) => [...body.querySelectorAll(`[type=${type}]:checked`)];

  function moreSources(offset) {
    const element = h("div", { class: "stack" });
    fill(element, async (signal) => {
      const page = { offset, limit: SOURCES };
      const quotes = await space.get(["entities", entity.id, "sources"], page, signal);
      const more = button("More sources", () => more.replaceWith(moreSources(offset + SOURCES)));
      const title = (quote) => h("bdi", {}, quote.title || clipStart(quote.source_id, 48));
      return [
        quotes.map((quote) => choice("checkbox", quote.source_id, title(quote), quoted(quote))),
        offset + SOURCES < entity.source_count && more,
      ];
    });
    return element;
  }

  /** A split goes either by one name or by some sources. */
  function onchange({ target }) {
    for (const input of ticked(target.type === "radio" ? "checkbox" : "radio"))
      input.checked = false;
  }

  const group = (legend, ...choices) => h("fieldset", {}, h("legend", {}, legend), choices);
  const body = h(
    "div",
    { class: "choices", onchange },
    entity.aliases.length > 0 &&
      group(
        "Those by one name",
        entity.aliases.map((alias) => choice("radio", alias, h("bdi", {}, alias))),
      ),
    entity.source_count > 1 && group("Those in some sources", moreSources(0)),
  );
  const isSure = await askFor({
    title: `Split ${entityName(entity)}`,
    text: "Which mentions are of something else? They become an entity of their own.",
    body,
    action: "Split",
  });
  const [[alias], sources] = ["radio", "checkbox"].map((type) => ticked(type).map((i) => i.value));
  if (isSure && !alias && !sources.length)
    throw new Error("Choose a name or some sources to split off.");
  return isSure && { entity: entity.id, alias, sources };
}
