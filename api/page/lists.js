// What Explore's pages share: a heading, lists that come a page at a time, and their rows.

import { h } from "./dom.js";
import { count, day, joined, preview } from "./format.js";
import { pager } from "./pager.js";
import { entityHref, sourceLink } from "./parts.js";
import { entitySummary } from "./picker.js";
import { href } from "./route.js";

const PAGE = 30;

export const exploreLink = (space, params, attributes, ...content) =>
  h("a", { href: href("explore", space.name, params), ...attributes }, content);

/** Tells the view around an element that the graph has changed, and where to go from here. */
export const renew = (element, params) =>
  element.dispatchEvent(new CustomEvent("renew", { bubbles: true, detail: params }));

/** `trail` has the communities that lead here. */
export const heading = (space, trail, title, details) =>
  h(
    "header",
    {},
    h(
      "div",
      { class: "trail" },
      exploreLink(space, {}, {}, "All"),
      trail.map(({ id, title }) => [
        " › ",
        exploreLink(space, { community: id }, { class: "line", title }, shortTitle(title)),
      ]),
    ),
    h("h1", { dir: "auto" }, title),
    details && h("p", { class: "muted" }, details),
  );

/** Without an LLM, a title is "names: words". */
export const shortTitle = (title) => title.split(": ")[0];

/** Links between the lists of one page. Each is [name, label, count], or false. */
export const listTabs = (space, subject, lists, current) =>
  h(
    "nav",
    { class: "tabs", "aria-label": "Lists" },
    lists
      .filter(Boolean)
      .map(([list, label, total]) =>
        exploreLink(
          space,
          { ...subject, list },
          { "aria-current": list === current && "page" },
          label,
          total > 0 && h("span", { class: "muted" }, ` ${total.toLocaleString("en")}`),
        ),
      ),
  );

/**
 * The page of a list that the address `here` names. `load({offset, limit})` gives items, and `draw`
 * shows them. The `total` may be unknown.
 */
export async function paged(space, here, { load, draw, total, nothing }) {
  const page = Math.max(Math.floor(Number(here.page)) || 1, 1);
  const items = await load({ offset: (page - 1) * PAGE, limit: PAGE + 1 });
  const pages = total ? Math.ceil(total / PAGE) : null;
  const where = (page) => ["explore", space.name, { ...here, page }];
  return [
    items.length
      ? draw(items.slice(0, PAGE), page)
      : h("p", { class: "muted" }, page > 1 ? "The list ends before this page." : nothing),
    pager(page, pages, where, items.length > PAGE),
  ];
}

export const rows = (items, draw, kind = "") =>
  h(
    "ul",
    { class: `card rows ${kind}` },
    items.map((item) => h("li", {}, draw(item))),
  );

export const entityRows = (space, entities) =>
  rows(entities, (entity) =>
    h("a", { class: "entity", href: entityHref(space, entity.id) }, entitySummary(entity)),
  );

export const quoted = (quote) => h("p", { class: "quote", dir: "auto" }, preview(quote.text));

export const sourceRows = (space, quotes) =>
  rows(quotes, (quote) => [
    h(
      "div",
      { class: "row spread" },
      sourceLink(space, quote, 120),
      h(
        "span",
        { class: "muted aside" },
        joined(quote.chunks > 1 && count(quote.chunks, "passage"), day(quote.timestamp)),
      ),
    ),
    quoted(quote),
  ]);
