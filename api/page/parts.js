// Pieces that several views show: citations, facts, entities, and advice.

import { Space } from "./api.js";
import { button, empty, h } from "./dom.js";
import { clip, day, entityName, validity } from "./format.js";
import { openSource } from "./reader.js";
import { go, href } from "./route.js";

export const entityHref = (space, entity) => href("explore", space.name, { entity });

export const entityChips = (space, entities) =>
  h(
    "ul",
    { class: "chips" },
    entities.map((entity) =>
      h(
        "li",
        {},
        h(
          "a",
          { href: entityHref(space, entity.id), "data-type": entity.type },
          entityName(entity),
        ),
      ),
    ),
  );

export const sourceChips = (space, ids) =>
  h(
    "ul",
    { class: "chips" },
    ids.map((id) =>
      h(
        "li",
        {},
        button(clip(id, 60), () => openSource(space, { source_id: id })),
      ),
    ),
  );

/** What each number stands for. A fact shares the number of a passage that states it. */
export const byNumber = (items) =>
  new Map(items.filter((item) => item.citation).map((item) => [item.citation, item]));

/** The button for a cited passage, fact or community, or for a stored reply's bare source ids. */
export function citation(space, item) {
  function open() {
    const home = item.space ? new Space(item.space) : space;
    if ("summary" in item) go("explore", home.name, { community: item.id });
    else
      openSource(
        home,
        item.source_id ? item : (item.evidence?.[0] ?? { source_id: item.source_ids[0] }),
      );
  }
  return h(
    "button",
    { class: "citation", "aria-label": `Citation ${item.citation}`, onclick: open },
    `${item.citation}`,
  );
}

/** A model's text, in which each known [number] opens its evidence. */
export const withCitations = (space, text, cited) =>
  text.split(/(\[\d+\])/).map((piece, at) => {
    const item = at % 2 && cited.get(Number(piece.slice(1, -1)));
    return item ? citation(space, item) : piece;
  });

export const factList = (space, facts) =>
  h(
    "ul",
    { class: "card facts" },
    facts.map((fact) => factRow(space, fact)),
  );

function factRow(space, fact) {
  const end = (name, id) => (id ? h("a", { href: entityHref(space, id) }, name) : name);
  const evidence = (quote) =>
    h(
      "button",
      { class: "link", title: quote.text, onclick: () => openSource(space, quote) },
      clip(quote.source_id, 28),
    );
  return h(
    "li",
    { class: fact.superseded && "superseded" },
    h(
      "span",
      { class: "claim" },
      end(fact.subject, fact.subject_id),
      ` ${fact.predicate} `,
      end(fact.object, fact.object_id),
    ),
    validity(fact) && h("span", { class: "tag" }, validity(fact)),
    h(
      "span",
      { class: "row evidence muted" },
      fact.learned_at && `learned ${day(fact.learned_at)} from`,
      fact.evidence.slice(0, 3).map(evidence),
    ),
  );
}

export const nothingYet = (space) =>
  empty(
    "This space is empty",
    h("p", {}, "Add a few documents, and graphmem links the people, places and things in them."),
    h("a", { class: "button primary", href: href("sources", space.name) }, "Add files"),
  );
