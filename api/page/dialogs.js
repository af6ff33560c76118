// Modal questions. Each gives null when it is dismissed.

import { button, form, h } from "./dom.js";

export function askFor({ title, text, body, action, input, danger }) {
  return new Promise((resolve) => {
    const close = (value) => {
      dialog.close();
      dialog.remove();
      resolve(value);
    };
    const dialog = h(
      "dialog",
      { "aria-label": title, onclose: () => close(null) },
      form(
        {},
        () => close(input ? input.value : true),
        h("h2", {}, title),
        h("p", {}, text),
        body,
        input,
        h(
          "div",
          { class: "row end" },
          button("Cancel", () => close(null), "quiet"),
          h("button", { class: danger ? "danger" : "primary" }, action),
        ),
      ),
    );
    document.body.append(dialog);
    dialog.showModal();
  });
}
