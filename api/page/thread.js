// One conversation. The service writes a reply in the background, so leaving does not stop it.

import { events, ifMissing, service } from "./api.js";
import { composer } from "./composer.js";
import { askFor } from "./dialogs.js";
import { button, empty, failure, h, patch, put } from "./dom.js";
import { newId } from "./ids.js";
import { bubble, isShown } from "./messages.js";
import { byNumber } from "./parts.js";
import { go, replace } from "./route.js";
import { writing } from "./writing.js";

const [PAGE, MOST] = [50, 10_000];
const NONE = { messages: [], next: null };
const RECONNECT_MILLISECONDS = 3000;
const NEAR_END = 160; // pixels within which the window follows a reply

export function thread(space, id) {
  const path = (...rest) => ["conversations", id, ...rest];
  const log = h("div", { class: "stack", role: "log" });
  const live = h("div", { class: "stack" }); // what is not stored yet
  const trouble = h("div", {});
  const header = h(
    "header",
    { class: "row end", hidden: true },
    button("Delete this conversation", remove, "quiet risky"),
  );
  const box = composer(JSON.stringify(["typed", space.name, id]), say);
  const closing = new AbortController();
  let [messages, limit, isSending, hasLoaded] = [[], PAGE, false, false];
  let queue = Promise.resolve();

  const complain = (error, again) => put(trouble, failure(error, again));
  const question = () => messages.findLast(({ role }) => role === "user");
  const isUnanswered = () => {
    const last = messages.at(-1);
    return Boolean(question()) && (last.role !== "assistant" || last.tool_calls.length > 0);
  };

  /** Shows the log as it is stored, in the place of anything that was live. */
  async function load() {
    const wanted = { limit, backwards: true };
    const page = await space.get(path("messages"), wanted, closing.signal).catch(ifMissing(NONE));
    const said = (messages = page.messages).filter(isShown);
    const bubbles = await Promise.all(said.map((each) => draw(each, each === said.at(-1))));
    following(() => {
      patch(log, [
        page.next !== null && limit < MOST && button("Show earlier messages", showEarlier, "quiet"),
        said.length ? bubbles : welcome(space),
      ]);
      put(live);
    });
    header.hidden = !space.mayWrite || page === NONE;
  }

  function draw(message, isLast) {
    const actions = [
      !isLast && ["Roll back to here", () => rollBack(message)],
      ["Fork from here", () => fork(message)],
    ];
    const mayRetry = isLast && space.mayWrite && question() && retry;
    return bubble(space, message, space.mayWrite ? actions.filter(Boolean) : [], mayRetry);
  }

  async function showEarlier() {
    const below = document.documentElement.scrollHeight - scrollY;
    limit = Math.min(MOST, limit + PAGE);
    await load().catch(complain);
    scrollTo(0, document.documentElement.scrollHeight - below);
  }

  /** One thing after another: do `work`, and then catch up with the service. */
  const inTurn = (work) => (queue = queue.then(() => run(work)));

  async function run(work) {
    put(trouble);
    try {
      await work();
      await catchUp();
    } catch (error) {
      put(live);
      if (!closing.signal.aborted) complain(error, resume);
      if (!error.status) setTimeout(() => element.isConnected && resume(), RECONNECT_MILLISECONDS);
    }
    box.setBusy(isSending);
  }

  const resume = () => inTurn(() => null);

  /** A question without a reply may be getting one, for another tab or from before a reload. */
  async function catchUp() {
    await load();
    if (!isUnanswered()) return;
    await follow(() => space.stream(path("reply"), closing.signal));
    await load();
    space.changed();
    if (isUnanswered() && space.mayWrite && service.models.length) {
      const again = button("Get one", retry);
      put(live, h("p", { class: "row notice" }, "This message has no reply.", again));
    }
  }

  async function follow(request) {
    const stop = () => space.post(path("interrupt")).catch(ifMissing(null)).catch(complain);
    box.setBusy(true);
    const draft = writing(space, space.mayWrite && stop);
    const card = h("div", { class: "card message assistant" }, draft.element);
    following(() => live.append(h("div", { class: "turn" }, card)));
    try {
      const response = await request();
      for await (const { type, data } of events(response, { mayBeEmpty: true })) {
        if (type === "draft") following(() => draft.show(data.content, byNumber(data.citations)));
      }
    } finally {
      await draft.end();
    }
  }

  /** After `prepare`, asks for a reply. Gives whether the service has the message. */
  async function send(message, prepare) {
    const { id: messageId, content, name } = message;
    const said = { message: content, id: messageId, name: name || null, background: true };
    let [isAccepted, error] = [false, null];
    async function request() {
      const response = await space.post(path("chat"), said, closing.signal);
      isAccepted = true;
      box.confirm();
      space.changed();
      return response;
    }
    box.setBusy((isSending = true));
    await inTurn(async () => {
      await prepare();
      await follow(request).catch((failed) => (error = failed));
    });
    box.setBusy((isSending = false));
    const isStored = messages.some((each) => each.id === messageId);
    // A failure of the model is in the log, as the reply.
    if (error?.status && (!isStored || isUnanswered())) complain(error);
    space.changed();
    return isAccepted || isStored;
  }

  async function say(content) {
    const message = { id: newId("message"), role: "user", content, status: "complete" };
    const isKept = await send(message, async () => {
      log.querySelector(".empty")?.remove();
      put(live, await bubble(space, message));
      showEnd();
    });
    if (isKept) box.confirm();
    else box.restore(content);
  }

  /** The question stays, and the new reply takes the place of the old one. */
  const retry = () =>
    isSending ||
    send(question(), () => space.post(path("rollback"), { to: question().index }).then(load));

  async function rollBack({ index }) {
    const text = "All later messages will be erased, with what was learned from them.";
    if (!(await askFor({ title: "Roll back?", text, action: "Roll back", danger: true }))) return;
    await space.post(path("rollback"), { to: index }).then(load).catch(complain);
    space.changed();
  }

  function fork({ index }) {
    const into = newId();
    const open = () => go("chat", space.name, { id: into });
    space.post(path("fork"), { into, at: index }).then(open, complain);
  }

  async function remove() {
    const title = "Delete this conversation?";
    const text = "Its messages will be erased, with what was learned from them.";
    if (!(await askFor({ title, text, action: "Delete", danger: true }))) return;
    await space.delete(path()).then(() => replace("chat", space.name, { id: newId() }), complain);
    space.changed();
  }

  const element = h(
    "div",
    { class: "thread" },
    header,
    h("div", { class: "turns" }, log, live),
    trouble,
    space.mayWrite
      ? box.element
      : h("p", { class: "notice" }, "Your key can read conversations, but not take part in them."),
  );
  const showEnd = () => element.isConnected && scrollTo(0, document.documentElement.scrollHeight);

  /** The window stays at the end through a change, unless the reader has scrolled away. */
  async function following(change) {
    const away = document.documentElement.scrollHeight - scrollY - innerHeight;
    await change();
    if (away < NEAR_END || !hasLoaded) showEnd();
    hasLoaded = true;
  }

  function show() {
    hasLoaded = false;
    box.focus();
    resume();
  }

  return { id, element, show, close: () => closing.abort() };
}

function welcome(space) {
  if (!space.mayWrite) return empty("Pick a conversation");
  const text = service.models.length
    ? "Replies cite what the space holds. What is said here is remembered in it too."
    : ["Replies need an LLM: start the service with ", h("code", {}, "GRAPHMEM_LLM_MODEL"), "."];
  return empty("Talk with this space", h("p", {}, text));
}
