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

/** Like `put`, but nodes that would come out the same stay, and so keep focus and clicks. */
export function patch(element, ...children) {
  const wanted = put(document.createDocumentFragment(), children);
  wanted.normalize();
  morph(element, wanted);
  return element;
}

function morph(element, wanted) {
  const [before, after] = [[...element.childNodes], [...wanted.childNodes]];
  after.forEach((node, at) => {
    const old = before[at];
    if (old?.type === "checkbox") old.checked = old.defaultChecked = node.checked;
    if (!old) element.append(node);
    else if (isContainerLike(old, node)) morph(old, node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
  for (const old of before.slice(after.length)) old.remove();
}

/** A control with another label does another thing, so it is never kept for that. */
const isContainerLike = (old, node) =>
  old instanceof Element &&
  !old.matches("a, button, input") &&
  old.cloneNode().isEqualNode(node.cloneNode());

const loads = new WeakMap();

/** Show what `load(signal)` gives, or why it failed. A later load of the element cancels it. */
export async function fill(element, load, show = put) {
  loads.get(element)?.abort();
  const controller = new AbortController();
  loads.set(element, controller);
  if (show === put || !element.firstChild) element.setAttribute("aria-busy", "true");
  let content;
  try {
    content = await load(controller.signal);
  } catch (error) {
    content = failure(error, () => fill(element, load, show));
  }
  if (controller.signal.aborted) return;
  show(element, content).removeAttribute("aria-busy");
}

/** `fill` for what is loaded again and again, while someone may be using it. */
export const refill = (element, load) => fill(element, load, patch);

export function failure(error, retry) {
  const mayPass = retry && ![403, 404, 413, 422].includes(error.status);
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
