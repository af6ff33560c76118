// The way to the other pages of a list.

import { h } from "./dom.js";
import { go, href } from "./route.js";

/**
 * `where(page)` gives the view, the space and the parameters of a page. If the number of `pages` is
 * not known, `hasNext` says whether there is another.
 */
export function pager(page, pages, where, hasNext = page < pages) {
  const link = (label, to) => h("a", { href: href(...where(to)) }, label);
  const number = h("input", {
    type: "number",
    "aria-label": "Page",
    value: page,
    min: 1,
    max: pages,
    onchange: () => number.checkValidity() && go(...where(number.value)),
  });
  return (
    (page > 1 || hasNext) &&
    h(
      "nav",
      { class: "row pager", "aria-label": "Pages" },
      page > 1 && link("Previous", Math.min(page - 1, pages || page)),
      h(
        "span",
        { class: "row muted" },
        "Page",
        number,
        pages && `of ${pages.toLocaleString("en")}`,
      ),
      hasNext && link("Next", page + 1),
    )
  );
}
