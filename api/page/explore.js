// The view that browses communities and entities. Only the one in focus is fetched and drawn.

import { ifMissing } from "./api.js";
import { button, field, fill, form, h, section } from "./dom.js";
import { count, entityName, joined } from "./format.js";
import { neighbourhoodGraph } from "./neighbourhood.js";
import { entityChips, factList, nothingYet, sourceChips } from "./parts.js";
import { go, href } from "./route.js";
import { communityTree } from "./tree.js";

const [FIRST_FACTS, MOST_FACTS] = [30, 500];
const CHIPS = 40;
const CARDS = 12;

export function exploreView(space) {
  const input = field("Find an entity by name", { type: "search" });
  const search = form(
    { role: "search" },
    () => go("explore", space.name, { entity: input.value }),
    input,
  );
  const side = h(
    "nav",
    { class: "side tree", "aria-label": "Communities" },
    search,
    section("Communities", communityTree(space)),
  );
  const focus = h("article", { class: "stack" });

  async function showEntity(name, limit) {
    await fill(focus, async (signal) => {
      const entity = await space.get(["entities", name], { limit }, signal);
      const hasMore = entity.facts.length === limit && limit < MOST_FACTS;
      return entityPage(
        space,
        entity,
        hasMore && button("Show more facts", () => showEntity(name, MOST_FACTS)),
      );
    });
  }

  async function show({ entity, community }) {
    for (const item of side.querySelectorAll("[data-id]"))
      item.ariaCurrent = `${item.dataset.id === (entity ?? community)}`;
    if (entity) await showEntity(entity, FIRST_FACTS);
    else
      await fill(focus, (signal) =>
        community ? communityPage(space, community, signal) : overview(space, signal),
      );
    if (entity) focus.firstElementChild?.scrollIntoView({ block: "nearest" });
  }

  return { element: h("div", { class: "view split" }, side, focus), show };
}

async function overview(space, signal) {
  const tops = await space.get(["communities"], { limit: CARDS }, signal).catch(ifMissing([]));
  return tops.length
    ? section("Largest communities", communityCards(space, tops))
    : nothingYet(space);
}

async function communityPage(space, root, signal) {
  const [community] = await space.get(["communities"], { root, depth: 2, limit: CARDS }, signal);
  const { children, entities, source_ids: sourceIds } = community;
  const trail = community.parent ? [{ id: community.parent, title: "Parent community" }] : [];
  const parts =
    community.child_count &&
    count(community.child_count, "smaller community", "smaller communities");
  return [
    heading(space, trail, community.title, joined(count(community.size, "passage"), parts)),
    h("p", { class: "card text", dir: "auto" }, community.summary),
    entities.length > 0 && section("Most mentioned", entityChips(space, entities.slice(0, CHIPS))),
    children.length > 0 && section("Largest communities within", communityCards(space, children)),
    sourceIds.length > 0 &&
      section("The summary is drawn from", sourceChips(space, sourceIds.slice(0, CHIPS))),
  ];
}

function entityPage(space, entity, moreFacts) {
  const aliases = entity.aliases.length && `also ${entity.aliases.slice(0, 8).join(", ")}`;
  const details = joined(entity.type, `in ${count(entity.mentions, "passage")}`, aliases);
  return [
    heading(space, entity.communities, entityName(entity), details),
    entity.neighbours.length > 0 && neighbourhoodGraph(space, entity),
    entity.facts.length > 0 && section("Facts", factList(space, entity.facts), moreFacts),
    section("Mentioned in", sourceChips(space, entity.source_ids)),
    entity.namesakes.length > 0 &&
      section("Others of this name", entityChips(space, entity.namesakes)),
  ];
}

const communityLink = (space, { id, title }, kind) =>
  h("a", { class: kind, href: href("explore", space.name, { community: id }) }, title);

const heading = (space, trail, title, details) =>
  h(
    "header",
    {},
    h(
      "div",
      { class: "trail" },
      h("a", { href: href("explore", space.name) }, "All"),
      trail.map((community) => [" › ", communityLink(space, community, "line")]),
    ),
    h("h1", { dir: "auto" }, title),
    h("p", { class: "muted" }, details),
  );

const communityCards = (space, communities) =>
  h(
    "ul",
    { class: "tiles" },
    communities.map((community) =>
      h(
        "li",
        { class: "card" },
        h("h3", {}, communityLink(space, community)),
        h("p", { class: "quote", dir: "auto" }, community.summary),
        h("p", { class: "muted" }, count(community.size, "passage")),
      ),
    ),
  );
