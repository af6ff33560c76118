// The view that lists conversations, and holds the open one or the profile.

import { ifMissing, service } from "./api.js";
import { button, h, put, refill } from "./dom.js";
import { count, day, joined } from "./format.js";
import { newId } from "./ids.js";
import { profile } from "./profile.js";
import { go, href, replace } from "./route.js";
import { thread } from "./thread.js";

const PAGE = 30;

export function chatView(space) {
  const listing = h("div", {});
  const conversations = h("details", {}, h("summary", {}, "Conversations"), listing);
  const profileLink =
    !service.filtered &&
    h("a", { href: href("chat", space.name, { show: "profile" }) }, "What is known about you");
  const side = h(
    "nav",
    { class: "side", "aria-label": "Conversations" },
    space.mayWrite && button("New conversation", () => go("chat", space.name, { id: newId() })),
    profileLink && h("ul", {}, h("li", {}, profileLink)),
    conversations,
  );
  const element = h("div", { class: "view split chat" });
  let open = null; // the thread, if one is shown
  let offset = 0;

  function list(from = offset) {
    offset = from;
    refill(listing, async (signal) => {
      const found = await space
        .get(["conversations"], { offset, limit: PAGE + 1 }, signal)
        .catch(ifMissing([]));
      return [
        h("ul", {}, found.slice(0, PAGE).map(row)),
        !found.length && h("p", { class: "muted" }, "There are none yet."),
        offset > 0 && button("Newer", () => list(offset - PAGE), "quiet newer"),
        found.length > PAGE && button("Older", () => list(offset + PAGE), "quiet older"),
      ];
    });
  }

  const row = ({ id, opening, messages, updated_at: updatedAt }) =>
    h(
      "li",
      {},
      h(
        "a",
        { href: href("chat", space.name, { id }), "aria-current": `${id === open?.id}` },
        h("div", { class: "line", dir: "auto" }, opening || id),
        h("div", { class: "muted" }, joined(count(messages, "message"), day(updatedAt))),
      ),
    );

  function show({ id, show: shown }) {
    const isProfile = shown === "profile";
    if (!id && !isProfile) return replace("chat", space.name, { id: newId() });
    if (profileLink) profileLink.ariaCurrent = `${isProfile}`;
    if (isProfile || id !== open?.id) {
      open?.close();
      open = isProfile ? null : thread(space, id);
      put(element, side, open?.element ?? profile(space));
    }
    conversations.open = matchMedia("(width >= 760px)").matches;
    list();
    return open?.show();
  }

  space.addEventListener("change", () => element.isConnected && list());
  return { element, show };
}
