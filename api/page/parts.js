// Pieces that several views show: citations, facts, entities, and advice.

import { empty, h } from "./dom.js";
import { clip, clipStart, day, entityName, validity } from "./format.js";
import { toSource } from "./reader.js";
import { href } from "./route.js";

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

/** What each number stands for. A fact shares the number of a passage that states it. */
export const byNumber = (items) =>
  new Map(items.filter((item) => item.citation).map((item) => [item.citation, item]));

/** The attributes of a link to a passage, a fact or a community, or to a stored citation. */
export function toCited(space, item) {
  const community = "summary" in item ? item.id : item.community;
  if (community) return { href: href("explore", item.space || space.name, { community }) };
  const quote = item.source_id ? item : (item.evidence?.[0] ?? { source_id: item.source_ids[0] });
  return toSource(space, { space: item.space, span: item.span, ...quote });
}

export const citation = (space, item, label = `${item.citation}`, kind = "citation") =>
  h(
    "a",
    { ...toCited(space, item), class: kind, "aria-label": `Citation ${item.citation}` },
    label,
  );

const NUMBERS = /((?:\[\d{1,4}(?:\s*[,;]\s*\d{1,4})*\])+)/;
const OPERAND = /(?:[\w)][*+]?|(?:[=(]| [*+]) ?)$/;

/**
 * For `markdown`: outside code, each known [number] opens its evidence. Where it may be an index,
 * as in arr[1], it keeps its brackets.
 */
export const citing = (space, cited) => (text, _, inCode) => {
  if (inCode) return text;
  return text.split(NUMBERS).map((piece, at, pieces) => {
    const items = at % 2 ? piece.match(/\d+/g).map((number) => cited.get(Number(number))) : [];
    if (!items.length || !items.every(Boolean)) return piece;
    if (OPERAND.test(pieces[at - 1])) return citation(space, items[0], piece, null);
    return items.map((item) => citation(space, item));
  });
};

export const factList = (space, facts) =>
  h(
    "ul",
    { class: "card facts" },
    facts.map((fact) => factRow(space, fact)),
  );

export function claim(space, fact) {
  const end = (name, id) => (id ? h("a", { href: entityHref(space, id) }, name) : name);
  return h(
    "span",
    { class: "claim" },
    end(fact.subject, fact.subject_id),
    ` ${fact.predicate} `,
    end(fact.object, fact.object_id),
  );
}

export const validityTag = (fact) => validity(fact) && h("span", { class: "tag" }, validity(fact));

function factRow(space, fact) {
  return h(
    "li",
    { class: fact.superseded && "superseded" },
    claim(space, fact),
    validityTag(fact),
    h(
      "span",
      { class: "row evidence muted" },
      fact.learned_at && `learned ${day(fact.learned_at)} from`,
      fact.evidence.slice(0, 3).map((quote) => sourceLink(space, quote, 32)),
    ),
  );
}

/** In the place of what a space does not have, or not yet. */
export function nothingYet(space) {
  const toSources = (label, kind) =>
    h("a", { class: kind, href: href("sources", space.name) }, label);
  if (space.isBusy) {
    return empty("This space is being indexed", toSources("See how far it has come", "button"));
  }
  if (space.status?.sources) return empty("There is nothing to show here yet");
  return empty(
    "This space is empty",
    space.mayWrite && [
      h("p", {}, "Add a few documents, and graphmem links the people, places and things in them."),
      toSources("Add files", "button primary"),
    ],
  );
}
