// The view that asks a question, and shows the answer with its evidence.

import { events, ifMissing, service } from "./api.js";
import { empty, failure, field, fill, form, h, refill, section } from "./dom.js";
import { evidence } from "./evidence.js";
import { filters, searchOptions } from "./filters.js";
import { count } from "./format.js";
import { byNumber, nothingYet } from "./parts.js";
import { go, here, href } from "./route.js";
import { writing } from "./writing.js";

export function askView(space) {
  const input = field("Ask a question", { type: "search" });
  const narrowing = filters(space, () => arriveAt(params.q));
  const results = h("div", { class: "stack" });
  let params = {};
  let asked = null; // the address whose answer is shown

  const ask = () => fill(results, (signal) => answer(space, params, signal, ask));
  const greet = () => refill(results, (signal) => welcome(space, params, signal));
  const arriveAt = (q) => go("ask", space.name, { q, ...narrowing.values() });

  function submit() {
    const { view, space: name, ...present } = here();
    const wanted = href("ask", name, { q: input.value, ...narrowing.values() });
    if (wanted === href("ask", name, present)) ask();
    else arriveAt(input.value);
  }

  function show(next) {
    const address = href("ask", space.name, next);
    // What is being typed stays when only a filter changes.
    if (next.q !== params.q) input.value = next.q ?? "";
    narrowing.show((params = next));
    if (!params.q && !narrowing.element.contains(document.activeElement)) input.focus();
    if (address === asked) return null;
    asked = address;
    return params.q?.trim() ? ask() : greet();
  }

  const element = h(
    "div",
    { class: "view" },
    form(
      { role: "search" },
      submit,
      h("div", { class: "bar" }, input, h("button", { class: "primary" }, "Ask")),
      narrowing.element,
    ),
    results,
  );
  space.addEventListener("progress", () => element.isConnected && !params.q && greet());
  return { element, show };
}

async function welcome(space, params, signal) {
  const status = await space.get([], {}, signal).catch(ifMissing(null));
  if (!status?.sources) return nothingYet(space);
  const [largest] = await space.get(["communities"], { limit: 1 }, signal);
  const ideas = [
    "What are the main themes?",
    ...(largest?.entities ?? []).slice(0, 2).map(({ name }) => `What is known about ${name}?`),
  ];
  const idea = (q) => h("li", {}, h("a", { href: href("ask", space.name, { ...params, q }) }, q));
  return empty(
    "Ask what this space knows",
    h(
      "p",
      {},
      "An answer may lie across several documents. You will see the chain that joins them, and every passage in its source.",
    ),
    largest && h("ul", { class: "chips" }, ideas.map(idea)),
  );
}

async function answer(space, { q, ...narrowed }, signal, again) {
  const stopping = new AbortController();
  const hasModel = service.models.length > 0;
  const response = await searchOptions(space, narrowed, signal)
    .then((options) => ({ ...options, query: q, stream: true, answer: hasModel }))
    .then((query) => space.post(["query"], query, AbortSignal.any([signal, stopping.signal])))
    .catch(ifMissing(null));
  if (!response) return nothingYet(space);
  const stream = events(response);
  const result = (await stream.next()).value.data;
  const gaps = gapsIn(space, result);
  if (!result.found) {
    const advice = Object.keys(narrowed).length
      ? "The filters may leave out what you are looking for."
      : "Try other words or a name, or pick another space.";
    return empty("Nothing here bears on that", gaps, h("p", {}, advice));
  }
  const cited = byNumber([...result.facts, ...result.communities, ...result.passages]);
  const lead = hasModel ? written(space, stream, cited, stopping, again) : withoutModel();
  return [result.missing.length ? [gaps, lead] : [lead, gaps], await evidence(space, result)];
}

/** What memory lacks, or what was done about that. */
function gapsIn(space, { notes, respelled }) {
  const { indexing } = space.work;
  const gaps = [
    ...notes,
    ...Object.entries(respelled).map(([typed, meant]) => `“${typed}” was read as “${meant}”.`),
    indexing > 0 && `Still being indexed, and so not yet searched: ${count(indexing, "item")}.`,
  ].filter(Boolean);
  const lines = gaps.map((gap) => h("li", {}, gap));
  return gaps.length > 0 && h("ul", { class: "gaps", "aria-label": "What memory lacks" }, lines);
}

const withoutModel = () =>
  h(
    "p",
    { class: "notice" },
    "No LLM is set, so this is the context that one would read. For written answers, start the service with ",
    h("code", {}, "GRAPHMEM_LLM_MODEL"),
    ".",
  );

/** The answer's card, which fills as the model writes. */
function written(space, stream, cited, stopping, again) {
  const draft = writing(space, () => stopping.abort());
  const card = h("div", { class: "card answer", "aria-live": "polite" }, draft.element);
  async function follow() {
    let text = "";
    for await (const { type, data } of stream) {
      if (type === "token") draft.show((text += data), cited);
      if (type === "done" && data.truncated) {
        card.append(h("p", { class: "notice" }, "The model reached its length limit here."));
      }
    }
  }
  const stopped = new Error("The answer was stopped.");
  follow()
    .catch((error) => card.append(failure(stopping.signal.aborted ? stopped : error, again)))
    .finally(draft.end);
  return section("Answer", card);
}
