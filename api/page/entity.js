// The page of one entity.

import { curationButtons, editRows } from "./curation.js";
import { h, section } from "./dom.js";
import { count, entityName, joined } from "./format.js";
import {
  entityRows,
  exploreLink,
  heading,
  listTabs,
  paged,
  quoted,
  rows,
  sourceRows,
} from "./lists.js";
import { neighbourhoodGraph } from "./neighbourhood.js";
import { claim, factList, sourceLink } from "./parts.js";

const ALIASES = 5; // that the heading lists
const EDITS = 3;

export async function entityPage(space, entity, params, signal) {
  const { id, aliases, namesakes, fact_count: factCount, source_count: sourceCount } = entity;
  const here = { ...params, entity: id };
  const load = (list) => (page) => space.get(["entities", id, list], page, signal);
  const lists = {
    facts: async () => [
      !(here.page > 1) && entity.neighbours.length > 0 && neighbourhoodGraph(space, entity),
      await paged(space, here, {
        load: load("facts"),
        draw: (facts) => factList(space, facts),
        total: !entity.truncated && factCount,
        nothing: "No sentence links it to another name.",
      }),
    ],
    timeline: () =>
      paged(space, here, {
        load: load("timeline"),
        draw: (entries) => timeline(space, entries),
        nothing: "None of its facts or sources has a date.",
      }),
    sources: () =>
      paged(space, here, {
        load: load("sources"),
        draw: (quotes) => sourceRows(space, quotes),
        total: sourceCount,
      }),
    names: () => names(space, entity),
  };
  const usual = factCount ? "facts" : "sources";
  const list = Object.hasOwn(lists, here.list) ? here.list : usual;
  const tabs = [
    ["facts", "Facts", !entity.truncated && factCount],
    ["timeline", "Timeline"],
    ["sources", "Sources", sourceCount],
    aliases.length + namesakes.length > 0 && ["names", "Names"],
  ];
  const [content, edits] = await Promise.all([
    lists[list](),
    space.mayManage ? space.get(["entity-edits"], { entity: id, limit: EDITS }, signal) : [],
  ]);
  return [
    introduction(space, entity),
    edits.length > 0 && editRows(space, edits, true),
    listTabs(space, { entity: id }, tabs, list),
    content,
  ];
}

function introduction(space, entity) {
  const { id, aliases, namesakes, description } = entity;
  const more = aliases.length > ALIASES ? " and more" : "";
  const details = joined(
    entity.type,
    `in ${count(entity.mentions, "passage")}`,
    aliases.length > 0 && `also ${aliases.slice(0, ALIASES).join(", ")}${more}`,
  );
  const others = count(namesakes.length, "other has", "others have");
  const action = (label, params) => exploreLink(space, params, { class: "button" }, label);
  return h(
    "div",
    { class: "introduction" },
    heading(space, entity.communities, entityName(entity), [
      details,
      namesakes.length > 0 && [
        " · ",
        exploreLink(space, { entity: id, list: "names" }, {}, `${others} this name`),
      ],
    ]),
    description && h("p", { class: "text", dir: "auto" }, description),
    h(
      "div",
      { class: "row entity-actions" },
      entity.communities.length > 0 && action("Show on the map", { tab: "map", entity: id }),
      action("Find a path", { tab: "path", start: id }),
      space.mayManage && curationButtons(space, entity),
    ),
  );
}

const names = (space, { merges, namesakes }) => [
  namesakes.length > 0 && section("Others of this name", entityRows(space, namesakes)),
  merges.length > 0 &&
    section(
      "Its other names",
      rows(merges, ({ name, why }) => [h("bdi", {}, name), h("p", { class: "muted" }, why)]),
    ),
];

const timeline = (space, entries) =>
  rows(
    entries,
    ({ date, kind, fact, source }) => [
      h("time", { class: kind }, date),
      h(
        "div",
        {},
        fact && h("p", {}, h("span", { class: "tag" }, kind), " ", claim(space, fact)),
        sourceLink(space, source ?? fact.evidence[0], 120),
        source && quoted(source),
      ),
    ],
    "timeline",
  );
