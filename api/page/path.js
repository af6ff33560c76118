// How two entities are linked, hop by hop.

import { button, empty, fill, h } from "./dom.js";
import { count, entityName } from "./format.js";
import { quoted } from "./lists.js";
import { claim, entityHref, sourceLink, validityTag } from "./parts.js";
import { entitySummary, picker } from "./picker.js";
import { go } from "./route.js";

export function pathView(space) {
  let ends = {};
  const open = (more) => go("explore", space.name, { tab: "path", ...ends, ...more });
  const [start, end] = Object.entries({ start: "From", end: "To" }).map(([side, label]) =>
    picker(space, label, { choose: ({ id }) => open({ [side]: id }) }),
  );
  const swap = button("Swap", () => open({ start: ends.end, end: ends.start }), "quiet");
  const result = h("div", { class: "stack" });

  async function load(signal) {
    const { start: from, end: to } = ends;
    const path = from && to && (await space.get(["path"], ends, signal));
    const known = path?.entities?.length ? [path.entities[0], path.entities.at(-1)] : [];
    const look = (name) => name && space.get(["entities", name], { limit: 1 }, signal);
    const [first, last] = await Promise.all([known[0] ?? look(from), known[1] ?? look(to)]);
    for (const [{ input }, entity] of [
      [start, first],
      [end, last],
    ]) {
      if (entity || input !== document.activeElement)
        input.value = entity ? entityName(entity) : "";
    }
    if (!path) {
      (from ? end : start).input.focus();
      return h("p", { class: "muted" }, "Choose two entities to see what links them.");
    }
    if (path.entities.length) return steps(space, path);
    const reason = `No chain of up to five passages leads from ${entityName(first)} to ${entityName(last)}.`;
    return empty("They are not linked", h("p", {}, reason));
  }

  function show({ start, end }) {
    ends = { start, end };
    return fill(result, load);
  }

  const bar = h("div", { class: "path-ends" }, start.element, swap, end.element);
  return { element: h("article", { class: "stack narrow" }, bar, result), show };
}

function steps(space, { entities, hops }) {
  const hop = (fact) =>
    h(
      "div",
      { class: "hop" },
      h("p", {}, claim(space, fact), " ", validityTag(fact)),
      fact.evidence
        .slice(0, 1)
        .map((quote) => [quoted(quote), h("p", { class: "muted" }, sourceLink(space, quote))]),
    );
  const step = (entity, at) =>
    h(
      "li",
      {},
      h("a", { class: "card entity", href: entityHref(space, entity.id) }, entitySummary(entity)),
      hops[at] && hop(hops[at]),
    );
  return h(
    "section",
    {},
    h("h2", {}, hops.length ? count(hops.length, "hop") : "They are one entity"),
    h("ol", { class: "path", "aria-label": "Path" }, entities.map(step)),
  );
}
