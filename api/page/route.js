// Where the page is: "#view?space=...&...". It lives in the fragment, which no server is sent.
// The parameters `source`, `span` and `from` belong to the source that is open beside any view.

function parameters() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
  return { ...Object.fromEntries(new URLSearchParams(query)), view };
}

/** The view, the space, and the view's own parameters. */
export function here() {
  const { source, span, from, ...own } = parameters();
  return own;
}

export function sourceHere() {
  const { source, span, from } = parameters();
  return { source, span, from };
}

/** A list is a repeated parameter, and what is null or empty is left out. */
export const queryString = (params) =>
  new URLSearchParams(
    Object.entries(params)
      .flatMap(([name, values]) => [values].flat().map((value) => [name, value]))
      .filter(([, value]) => value != null && value !== ""),
  ).toString();

export const href = (view, space, params = {}) => `#${view}?${queryString({ space, ...params })}`;

export function go(...where) {
  location.hash = href(...where);
}

/** Like `go`, but in the place of the present entry of the history, as for a search being typed. */
export function replace(view, space, params) {
  location.replace(href(view, space, { ...params, ...sourceHere() }));
}

export function goToSource({ from, ...source }) {
  const { view, space, ...params } = here();
  go(view, space, { ...params, ...source, from: from === space ? null : from });
}

/**
 * Calls `show` now and at each new address. If it gives a promise of new content, the window then
 * is at the top or, after Back, where it was.
 */
export function onArrival(show) {
  const scrolled = new Map(); // by entry of the history
  let entry = null;
  async function arrive() {
    scrolled.set(entry, scrollY);
    const arrived = (entry = history.state ?? Math.random());
    history.replaceState(entry, "");
    const loading = show();
    if (!loading) return;
    const top = scrolled.get(entry);
    scrollTo(0, top ?? 0);
    await loading;
    if (top && entry === arrived) scrollTo(0, top);
  }
  history.scrollRestoration = "manual";
  addEventListener("hashchange", arrive);
  arrive();
}
