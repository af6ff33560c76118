// The community tree. A branch is fetched when it is opened, a few children at a time.

import { ifMissing } from "./api.js";
import { button, fill, h } from "./dom.js";
import { entityName } from "./format.js";
import { entityHref } from "./parts.js";
import { href } from "./route.js";

const FIRST = 30;
const MOST = 500;

export function communityTree(space) {
  const tops = (limit) => space.get(["communities"], { limit }).catch(ifMissing([]));
  return level(tops, (community) => branch(space, community));
}

/** A list of what `load(limit)` gives, which grows on request. */
function level(load, draw) {
  const list = h("ul", {});
  function show(limit) {
    fill(list, async () => {
      const items = await load(limit + 1);
      const more =
        limit + 1 < MOST
          ? button("Show more", () => show(Math.min(limit * 4, MOST - 1)), "link")
          : "Find the rest by name.";
      return [
        items.slice(0, limit).map((item) => h("li", {}, draw(item))),
        items.length > limit && h("li", { class: "muted" }, more),
      ];
    });
  }
  show(FIRST);
  return list;
}

function branch(space, community) {
  const fetchBranch = async (params) =>
    (await space.get(["communities"], { root: community.id, ...params }))[0];
  const inside = () =>
    community.child_count
      ? level(
          async (limit) => (await fetchBranch({ depth: 2, limit })).children,
          (child) => branch(space, child),
        )
      : level(
          (limit) => space.get(["entities"], { community: community.id, limit }),
          (entity) => leaf(space, entity),
        );
  const select = () => {
    if (details.children.length === 1) details.append(inside());
    if (!details.open) location.hash = href("explore", space.name, { community: community.id });
  };
  const details = h(
    "details",
    {},
    h(
      "summary",
      { title: community.title, onclick: select, "data-id": community.id },
      h("bdi", {}, community.title),
      h("span", { class: "muted", title: "Passages" }, community.size.toLocaleString("en")),
    ),
  );
  return details;
}

const leaf = (space, entity) =>
  h(
    "a",
    {
      class: "line",
      href: entityHref(space, entity.id),
      "data-type": entity.type,
      "data-id": entity.id,
    },
    entityName(entity),
  );
