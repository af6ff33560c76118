// Browsing: the tree of communities, beside the community, entity or search that is in focus.

import { ifMissing } from "./api.js";
import { communityPage, overview } from "./community.js";
import { fill, h, section } from "./dom.js";
import { entityPage } from "./entity.js";
import { entityRows, heading, paged } from "./lists.js";
import { communityTree } from "./tree.js";

const ID = /^[0-9a-f]{16}$/;

export function browser(space) {
  const side = h(
    "nav",
    { class: "side tree", "aria-label": "Communities" },
    section("Communities", communityTree(space)),
  );
  const focus = h("article", { class: "stack" });
  let last = null; // the entity in focus, which need not be fetched again for each of its lists

  async function load(here, signal) {
    const { entity: name, community, search } = here;
    if (!name) last = null;
    if (search) return searchPage(space, here, signal);
    if (community) return communityPage(space, here, signal);
    if (!name) return overview(space, signal);
    if (last?.id === name) return entityPage(space, last, here, signal);
    const fetching = space.get(["entities", name], { limit: 20 }, signal);
    last = await (ID.test(name) ? fetching : fetching.catch(ifMissing(null)));
    if (ID.test(name) || last?.namesakes.length === 0) return entityPage(space, last, here, signal);
    return searchPage(space, { search: name }, signal);
  }

  function show(here) {
    for (const item of side.querySelectorAll("[data-id]"))
      item.ariaCurrent = `${item.dataset.id === (here.entity ?? here.community)}`;
    return fill(focus, (signal) => load(here, signal));
  }

  return { element: h("div", { class: "view split" }, side, focus), show };
}

/** Also for a name that has several bearers, or none. */
async function searchPage(space, here, signal) {
  const { search } = here;
  const load = (page) => space.get(["entities"], { search, ...page }, signal).catch(ifMissing([]));
  return [
    heading(space, [], `Names like “${search}”`),
    await paged(space, here, {
      load,
      draw: (entities) => entityRows(space, entities),
      nothing: "No entity has a name like that. Ask finds any word of a text.",
    }),
  ];
}
