// The view of the graph: its search box, its tabs, and what each address shows.

import { browser } from "./browse.js";
import { editsPage } from "./curation.js";
import { fill, h, put } from "./dom.js";
import { mapView } from "./map.js";
import { pathView } from "./path.js";
import { picker } from "./picker.js";
import { go, here, href } from "./route.js";

// Each gives {element, show(params)}, like a view.
const TABS = { browse: browser, map: mapView, path: pathView, edits: editsView };
const LABELS = { browse: "Browse", map: "Map", path: "Path", edits: "Edits" };

export function exploreView(space) {
  let made = {};
  let current;
  const open = (params) => go("explore", space.name, params);
  const search = picker(space, "Find an entity by name", {
    clears: true,
    choose: ({ id }) => open({ tab: current === "map" ? "map" : null, entity: id }),
    submit: (entity) => open({ entity }),
    showAll: (search) => open({ search }),
  });
  const tabs = h("nav", { class: "tabs", "aria-label": "Explore" });
  const body = h("div", {});

  function show({ tab, ...params }) {
    const offered = Object.keys(TABS).filter((name) => name !== "edits" || space.mayManage);
    current = offered.includes(tab) ? tab : "browse";
    const link = (name) =>
      h(
        "a",
        {
          href: href("explore", space.name, { tab: name === "browse" ? null : name }),
          "aria-current": name === current && "page",
        },
        LABELS[name],
      );
    put(tabs, offered.map(link));
    const shown = (made[current] ??= TABS[current](space));
    if (shown.element.parentNode !== body) put(body, shown.element);
    return shown.show(params);
  }

  function onrenew({ detail: params }) {
    const { view, space: name, ...now } = here();
    made = {};
    if (href(view, name, now) === href(view, name, params)) show(params);
    else open(params);
  }

  const top = h("div", { class: "explore-bar", role: "search" }, search.element, tabs);
  return { element: h("div", { class: "view explore", onrenew }, top, body), show };
}

function editsView(space) {
  const element = h("article", { class: "stack narrow" });
  const show = (params) => fill(element, (signal) => editsPage(space, params, signal));
  return { element, show };
}
