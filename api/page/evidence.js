// What a question found: the chain, the passages and themes of its context, and the facts.

import { chainGraph } from "./chain.js";
import { h, section } from "./dom.js";
import { count, day, joined, passageTitle, preview } from "./format.js";
import { markdown } from "./markdown.js";
import { citation, factList, toCited } from "./parts.js";

const SHOWN_CHARACTERS = 1200; // of a card, which is cut off well before that

export async function evidence(space, result) {
  const [passages, communities, facts] = [result.passages, result.communities, result.facts].map(
    (items) => items.filter((item) => item.citation),
  );
  const cards = await Promise.all([
    ...passages.map((passage) => passageCard(space, passage)),
    ...communities.map((community) => communityCard(space, community)),
  ]);
  return [
    chainGraph(space, result, passages),
    section(
      joined("Context", count(result.context_tokens, "token")),
      h("ol", { class: "context" }, cards),
    ),
    facts.length > 0 && section("Facts", factList(space, facts)),
  ];
}

function passageCard(space, passage) {
  const title = passageTitle({ ...passage, section: [] });
  const heading = passage.section.at(-1);
  const details = joined(
    passage.location,
    day(passage.timestamp),
    passage.why.entity && `through ${passage.why.entity}`,
    heading !== title && heading,
  );
  return card(space, passage, title, details, preview(passage.text));
}

const communityCard = (space, community) =>
  card(space, community, community.title, "summary of a community", community.summary);

async function card(space, item, title, details, text) {
  const link = h("a", toCited(space, item), title);
  const onclick = (event) =>
    !event.target.closest("a") && getSelection().isCollapsed && link.click();
  return h(
    "li",
    { class: "card", onclick },
    h(
      "div",
      { class: "row" },
      citation(space, item),
      h("h3", { class: "line", dir: "auto" }, link),
      h("span", { class: "muted line", title: details }, details),
    ),
    h("div", { class: "excerpt" }, await markdown(text.slice(0, SHOWN_CHARACTERS))),
  );
}
