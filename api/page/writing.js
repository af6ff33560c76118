// A model's text as it is being written, with word of how long the model has been silent.

import { button, h, patch } from "./dom.js";
import { markdown } from "./markdown.js";
import { citing } from "./parts.js";

const SLOW_SECONDS = 5;

/** Gives its `element`, `show(text, cited)` for all the text so far, and `end()`. */
export function writing(space, stop) {
  const text = h("div", { class: "text" });
  const note = h("span", { class: "muted", role: "status" });
  const footer = h("div", { class: "row spread writing" }, note, stop && button("Stop", stop));
  const element = h("div", { "aria-busy": "true" }, text, footer);
  let heardAt = Date.now();
  let [latest, drawn, drawing] = [null, null, null];

  function tell() {
    const seconds = Math.floor((Date.now() - heardAt) / 1000);
    const waited = seconds < 120 ? `${seconds} s` : `${Math.floor(seconds / 60)} min`;
    const usual = latest ? "Writing…" : "Waiting for the model…";
    patch(note, seconds < SLOW_SECONDS ? usual : `The model is slow: nothing for ${waited}.`);
  }

  /** One rendering at a time, and then of the latest text, however fast that grows. */
  async function draw() {
    while (drawn !== latest) {
      const { content, cited } = (drawn = latest);
      patch(text, await markdown(content, citing(space, cited)));
    }
    drawing = null;
  }

  function show(content, cited) {
    if (!content || content === latest?.content) return drawing;
    [latest, heardAt] = [{ content, cited }, Date.now()];
    tell();
    return (drawing ??= draw());
  }

  async function end() {
    clearInterval(clock);
    await drawing;
    footer.remove();
    element.removeAttribute("aria-busy");
  }

  const clock = setInterval(tell, 1000);
  tell();
  return { element, show, end };
}
