// Building elements. A string always becomes a text node, so users' text is never read as markup.

export const h = (tag, attributes, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Children may be nested arrays; those that are falsy are left out. */
export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

const loads = new WeakMap();

/** Show what `load(signal)` gives, or why it failed. A later load of the element cancels it. */
export async function fill(element, load) {
  loads.get(element)?.abort();
  const controller = new AbortController();
  loads.set(element, controller);
  element.setAttribute("aria-busy", "true");
  let content;
  try {
    content = await load(controller.signal);
  } catch (error) {
    content = failure(error, () => fill(element, load));
  }
  if (controller.signal.aborted) return;
  put(element, content).removeAttribute("aria-busy");
}

export function failure(error, retry) {
  const mayPass = retry && ![404, 413, 422].includes(error.status);
  return h(
    "p",
    { class: "failure", role: "alert" },
    error.message,
    mayPass && button("Try again", retry),
  );
}

export const button = (label, onclick, kind) =>
  h("button", { type: "button", class: kind, onclick }, label);

export const section = (title, ...content) => h("section", {}, h("h2", {}, title), content);

export const empty = (title, ...advice) => h("div", { class: "empty" }, h("h2", {}, title), advice);

export function form(attributes, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { ...attributes, onsubmit }, children);
}

export const field = (label, more) =>
  h("input", {
    "aria-label": label,
    placeholder: label,
    dir: "auto",
    autocomplete: "off",
    required: true,
    ...more,
  });
