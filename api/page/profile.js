// What is remembered about the user of a space: to see, to correct and to erase.

import { ifMissing } from "./api.js";
import { askFor } from "./dialogs.js";
import { button, failure, field, fill, form, h, put } from "./dom.js";
import { clip, day, joined } from "./format.js";
import { href } from "./route.js";

export function profile(space) {
  const [listing, trouble] = [h("div", { class: "stack" }), h("div", {})];
  const input = field("Add something, such as “Allergic to peanuts”", {
    "aria-label": "Add to the profile",
  });

  const list = () =>
    fill(listing, async (signal) => {
      const entries = await space.get(["profile"], {}, signal).catch(ifMissing([]));
      if (!entries.length) return h("p", { class: "muted" }, "Nothing is known yet.");
      return [
        h("ul", { class: "card profile" }, entries.toReversed().map(row)),
        space.mayWrite && h("footer", {}, button("Erase all of this", clear, "quiet risky")),
      ];
    });

  /** Gives whether it worked. */
  async function change(request) {
    const error = await request.then(() => null).catch((failed) => failed);
    put(trouble, error && failure(error));
    if (error) return false;
    space.changed();
    list();
    return true;
  }

  function row(entry) {
    const { id, text, subject, conversation, replaced } = entry;
    const when = `${entry.by_hand ? "set" : "said"} on ${day(entry.updated_at)}`;
    const action = (label, onclick, kind) =>
      h("button", { class: kind, "aria-label": `${label} ${clip(text, 80)}`, onclick }, label);
    const item = h(
      "li",
      { class: "row" },
      h(
        "div",
        {},
        h("p", { dir: "auto" }, text),
        h(
          "p",
          { class: "muted" },
          subject && `${subject} · `,
          conversation
            ? h("a", { href: href("chat", space.name, { id: conversation }) }, when)
            : when,
          replaced.length > 0 && ` · before that: ${joined(...replaced.map((old) => old.text))}`,
        ),
      ),
      space.mayWrite && [
        action("Edit", () => edit(item, entry), "quiet"),
        action("Erase", () => change(space.delete(["profile", id])), "quiet risky"),
      ],
    );
    return item;
  }

  function edit(item, { id, text }) {
    const words = field("Entry", { value: text });
    const save = () => change(space.put(["profile", id], { text: words.value }));
    const buttons = [h("button", { class: "primary" }, "Save"), button("Cancel", list, "quiet")];
    put(item, form({ class: "row" }, save, words, buttons));
    words.focus();
  }

  async function clear() {
    const text = "The conversations stay, but what they said so far is not learned again.";
    const isSure = await askFor({
      title: "Erase the profile?",
      text,
      action: "Erase",
      danger: true,
    });
    if (isSure) change(space.delete(["profile"]));
  }

  async function add() {
    if (await change(space.post(["profile"], { text: input.value }))) input.value = "";
  }

  list();
  return h(
    "article",
    { class: "view" },
    h(
      "header",
      {},
      h("h1", {}, "What is known about you"),
      h("p", { class: "muted" }, "It is learned from conversations, and every reply can use it."),
    ),
    space.mayWrite && form({ class: "row" }, add, input, h("button", {}, "Add")),
    trouble,
    listing,
  );
}
