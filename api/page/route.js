// Where the page is: "#view?space=...&...". It lives in the fragment, which no server is sent.

export function here() {
  const [view, query] = location.hash.slice(1).split("?");
  return { ...Object.fromEntries(new URLSearchParams(query)), view };
}

export const href = (view, space, params = {}) =>
  `#${view}?${new URLSearchParams({ space, ...params })}`;

export function go(...where) {
  location.hash = href(...where);
}
