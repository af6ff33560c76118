// The overview of a space, and the page of one community.

import { ifMissing } from "./api.js";
import { h, section } from "./dom.js";
import { count, joined } from "./format.js";
import { entityRows, exploreLink, heading, listTabs, paged, sourceRows } from "./lists.js";
import { entityChips, nothingYet, sourceLink } from "./parts.js";

const CARDS = 12;
const CHIPS = 16;

export async function overview(space, signal) {
  const get = (path, limit) => space.get([path], { limit }, signal).catch(ifMissing([]));
  const [tops, entities] = await Promise.all([get("communities", CARDS), get("entities", CHIPS)]);
  if (!tops.length) return nothingYet(space);
  return [
    entities.length > 0 && section("Most mentioned", entityChips(space, entities)),
    section("Largest communities", cards(space, tops)),
    tops.length === CARDS && allOnMap(space, null),
  ];
}

export async function communityPage(space, here, signal) {
  const id = here.community;
  const get = (path, params) => space.get(path, params, signal);
  const community = await get(["communities", id]);
  const { child_count: parts, entity_count: entities, source_count: sources } = community;
  const lists = {
    sources: () =>
      paged(space, here, {
        load: (page) => get(["communities", id, "sources"], page),
        draw: (quotes) => sourceRows(space, quotes),
        total: sources,
      }),
    entities: () =>
      paged(space, here, {
        load: (page) => get(["entities"], { community: id, ...page }),
        draw: (found) => entityRows(space, found),
        total: entities,
        nothing: "The names in its sources belong to other communities, if there are any.",
      }),
    async parts() {
      const [{ children }] = await get(["communities"], { root: id, depth: 2, limit: 4 * CARDS });
      return [cards(space, children), parts > children.length && allOnMap(space, id)];
    },
  };
  const list = Object.hasOwn(lists, here.list) ? here.list : "sources";
  const tabs = [
    ["sources", "Sources", sources],
    ["entities", "Entities", entities],
    parts > 0 && ["parts", "Communities", parts],
  ];
  const onMap = exploreLink(space, { tab: "map", community: id }, {}, "Show on the map");
  return [
    heading(space, community.ancestors, community.title, [
      `${count(community.size, "passage")} · `,
      onMap,
    ]),
    !(here.page > 1) && report(space, community),
    listTabs(space, { community: id }, tabs, list),
    await lists[list](),
  ];
}

function report(space, { summary, findings, cited, by_llm: byLlm }) {
  const quotes = new Map(cited.map((quote) => [quote.source_id, quote]));
  const link = (id) => sourceLink(space, quotes.get(id) ?? { source_id: id }, 40);
  const finding = ({ text, source_ids: ids }) =>
    h("li", { dir: "auto" }, text, h("span", { class: "cited muted" }, ids.map(link)));
  return h(
    "div",
    { class: "card report" },
    h("p", { class: "text", dir: "auto" }, summary),
    findings.length > 0 && h("ul", {}, findings.map(finding)),
    h(
      "details",
      { class: "muted" },
      h(
        "summary",
        {},
        `${byLlm ? "Written by the model from" : "Drawn from"} ${count(cited.length, "source")}`,
      ),
      h("span", { class: "cited" }, [...quotes.keys()].map(link)),
    ),
  );
}

const allOnMap = (space, community) =>
  h("p", {}, exploreLink(space, { tab: "map", community }, {}, "See them all on the map"));

const cards = (space, communities) =>
  h(
    "ul",
    { class: "tiles" },
    communities.map(({ id, title, summary, size, child_count: parts }) =>
      h(
        "li",
        {},
        exploreLink(
          space,
          { community: id },
          { class: "card theme" },
          h("h3", { dir: "auto" }, title),
          h("p", { class: "quote", dir: "auto" }, summary),
          h(
            "p",
            { class: "muted" },
            joined(count(size, "passage"), parts && count(parts, "community", "communities")),
          ),
        ),
      ),
    ),
  );
