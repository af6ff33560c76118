// The box in which a message is written. What is typed outlasts a reload and a change of view.

import { form, h } from "./dom.js";

/** `send(text)` is followed by a call of `confirm`, and of `restore` if the message is lost. */
export function composer(storageKey, send) {
  let unconfirmed = "";
  const box = h("textarea", {
    "aria-label": "Write a message",
    placeholder: "Write a message",
    dir: "auto",
    rows: 1,
    oninput: keep,
    onkeydown(event) {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      submit();
    },
  });
  const sender = h("button", { class: "primary" }, "Send");
  const allText = () => [unconfirmed, box.value].filter(Boolean).join("\n");

  function keep() {
    try {
      sessionStorage.setItem(storageKey, allText());
    } catch {
      // It is too long for the storage, but still in the box.
    }
    resize();
  }

  function resize() {
    box.style.height = "auto";
    if (box.value) box.style.height = `${box.scrollHeight + 2}px`;
  }

  function submit() {
    if (sender.disabled || !box.value.trim()) return;
    [unconfirmed, box.value] = [box.value, ""];
    keep();
    box.focus();
    send(unconfirmed);
  }

  box.value = sessionStorage.getItem(storageKey) ?? "";
  return {
    element: form({ class: "bar" }, submit, box, sender),
    setBusy: (isBusy) => (sender.disabled = isBusy),
    focus() {
      resize();
      box.focus({ preventScroll: true });
    },
    /** The service has the message. */
    confirm() {
      unconfirmed = "";
      keep();
    },
    /** It has not, so the text goes back before whatever was typed since. */
    restore(text) {
      unconfirmed = text;
      [box.value, unconfirmed] = [allText(), ""];
      keep();
    },
  };
}
