// Pieces that several views show: citations, facts, entities, and advice.

import { empty, h } from "./dom.js";
import { clip, clipStart, day, entityName, validity } from "./format.js";
import { openSource, toSource } from "./reader.js";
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

/** A link that opens a source by its title: {source_id, title}, perhaps with a quoted span. */
export const sourceLink = (space, quote, most = 60) =>
  h(
    "a",
    { ...toSource(space, quote), title: clip(quote.text ?? quote.source_id, 400), dir: "auto" },
    quote.title ? clip(quote.title, most) : clipStart(quote.source_id, most),
  );

/** Of ids, or of {id, title}. */
export const sourceChips = (space, sources) =>
  h(
    "ul",
    { class: "chips" },
    sources.map((each) =>
      h("li", {}, sourceLink(space, { source_id: each.id ?? each, title: each.title })),
    ),
  );

/** What each number stands for. A fact shares the number of a passage that states it. */
export const byNumber = (items) =>
  new Map(items.filter((item) => item.citation).map((item) => [item.citation, item]));

/** The button for a cited passage, fact or community, or for a stored reply's bare source ids. */
export function citation(space, item) {
  const quote = item.source_id ? item : (item.evidence?.[0] ?? { source_id: item.source_ids[0] });
  const open = () =>
    "summary" in item
      ? go("explore", item.space || space.name, { community: item.id })
      : openSource(space, { space: item.space, ...quote });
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
      fact.evidence.slice(0, 3).map((quote) => sourceLink(space, quote, 32)),
    ),
  );
}

export const nothingYet = (space) =>
  empty(
    "This space is empty",
    h("p", {}, "Add a few documents, and graphmem links the people, places and things in them."),
    space.mayWrite &&
      h("a", { class: "button primary", href: href("sources", space.name) }, "Add files"),
  );
