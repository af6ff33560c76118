"""Which sources a reply or a tool's result drew on, so that it can be withdrawn with them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from graphmem.analysis.languages.english.lexicon import is_ordinary
from graphmem.analysis.terms import content_terms, is_stop_word, stem, words
from graphmem.conversations.messages import HERE, Message, as_message
from graphmem.conversations.providers import all_texts
from graphmem.errors import NotFound
from graphmem.ingest.commit import replace_chunks
from graphmem.ingest.removal import finish_removal
from graphmem.ingest.withdrawal import withdraw_messages
from graphmem.results import Fact, Passage
from graphmem.retrieval.citations import cited_claims
from graphmem.retrieval.provenance import Cited, Evidence, evidence_of, quoted_chunks
from graphmem.rows import Source
from graphmem.spaces import Space
from graphmem.state.conversations import Backlink
from graphmem.stores.protocol import Reader
from graphmem.text.ids import digest, make_id


class Shown(NamedTuple):
    """A part of a prompt."""

    text: str
    evidence: Evidence
    message: str = ""  # its source id, if it is a message of the conversation


def shown_message(space: str, message: Message) -> Shown:
    by_space = message.evidence.items()
    evidence = {(space if name == HERE else name, id) for name, ids in by_space for id in ids}
    return Shown(message.content, evidence, message.source_id)


def shown_item(spaces: Sequence[Space], item: Cited) -> Shown:
    """A numbered part of a context."""
    evidence = evidence_of([item], [space.name for space in spaces])
    if isinstance(item, Passage):
        if item.kind in ("insight", "digest"):
            evidence |= _beneath(spaces[0].spaces[item.space], item.source_id)
        beside = [each.text for each in (item.before, item.after) if each]
        return Shown("\n".join([item.title, item.text, *beside]), evidence)
    return Shown(str(item) if isinstance(item, Fact) else f"{item.title}\n{item.report}", evidence)


def by_space(space: str, parts: Iterable[Shown]) -> dict[str, list[str]]:
    """The ids of the sources that the parts show. A message knows its own evidence."""
    found = defaultdict(set)
    for part in parts:
        for name, id in [(space, part.message)] if part.message else part.evidence:
            found[name].add(id)
    return {name: sorted(ids) for name, ids in found.items()}


def drawn_on(
    reply: Message, cited: list[Shown], question: Shown, others: list[Shown]
) -> list[Shown]:
    """What a reply cites, and whatever else it alone can have taken some of its words from."""
    text = "\n".join([reply.content, *all_texts([reply.tool_calls, reply.raw])])
    unexplained = distinctive_words(text).difference(
        *(distinctive_words(each.text) for each in cited)
    )
    asked = distinctive_words(question.text)
    borrowed = [each for each in others if (unexplained - asked) & distinctive_words(each.text)]
    return [*cited, *[question] * bool(unexplained & asked), *borrowed]


def with_evidence(message: Message, space: str, parts: Iterable[Shown]) -> Message:
    evidence, follows = defaultdict(set), set()
    for part in parts:
        follows |= {part.message} - {""}
        for name, id in part.evidence:
            evidence[HERE if name == space else name].add(id)
    by_space = {name: sorted(ids) for name, ids in evidence.items()}
    return replace(message, evidence=by_space, follows=sorted(follows))


def still_stored(space: Space, parts: Sequence[Shown]) -> list[Shown]:
    """With only the evidence that exists as the prompt is made."""
    wanted = {pair for part in parts for pair in part.evidence}
    stored = {
        (name, id)
        for name in {name for name, _ in wanted}
        for id in space.spaces[name].rows.ids(Source, (digest(id) for n, id in wanted if n == name))
    }
    return [part._replace(evidence=part.evidence & stored) for part in parts]


def _beneath(space: Space, source_id: str) -> Evidence:
    """All that an insight or a digest rests on. An edit there removes it without withdrawing a
    reply, which a later deletion must still reach."""
    found, level = set[str](), {source_id}
    while level:
        sources = space.rows.get(Source, level).values()
        level = {id for each in sources if each.kind != "message" for id in each.evidence} - found
        found |= level
    return {(space.name, id) for id in found}


def quoted_in(result: str, conversation: str | None, spaces: Sequence[Space]) -> Evidence:
    """The evidence of a result from a caller's tool: what it quotes of the spaces.

    Other tools' results are not counted, which may well say the same without being its source.
    """
    quoted: Evidence = set()
    for space in spaces:
        with suppress(NotFound):
            for chunk in quoted_chunks(space.snapshot(), result):
                is_own = space is spaces[0] and chunk.conversation == conversation
                if chunk.role != "tool" and not is_own:
                    quoted.add((space.name, chunk.source_id))
    return quoted


def written_from(
    reply: Message, space: Space, conversation: str, shown: Mapping[Space, list[str]]
) -> Message:
    """A caller's reply, with those of the sources it was `shown` that it took words from."""
    parts = []
    for other, ids in shown.items():
        if len(other.rows.ids(Source, map(digest, set(ids)))) < len(set(ids)):
            return reply.withdrawn()  # nothing can tell what it took from the one that is gone
        visible = other.sources(ids)
        for id in ids:
            # What the key may not read must not be compared, so it counts without that.
            part = Shown(visible[id].text if id in visible else reply.content, {(other.name, id)})
            if (
                other.name == space.name
                and id in visible
                and visible[id].conversation == conversation
            ):
                part = shown_message(space.name, as_message(visible[id]))._replace(text=part.text)
            parts.append(part)
    borrowed = drawn_on(reply, [], Shown("", set()), parts)
    return with_evidence(reply, space.name, [*borrowed, *_likely_cited(reply.content, parts)])


def _likely_cited(reply: str, parts: Sequence[Shown]) -> Iterator[Shown]:
    """What its numbers stood for is not known, so each is taken for the parts that share the most
    words with the claim before it, however ordinary."""
    cited = cited_claims(reply)
    held = [set(content_terms(part.text)) for part in parts] if cited else []
    for claim in cited:
        said = set(content_terms(claim))
        shared = [len(said & terms) for terms in held]
        most = max(shared, default=0)
        yield from (part for part, count in zip(parts, shared, strict=True) if count == most > 0)


def is_supported(rows: Reader, message: Message) -> bool:
    """Whether none of its evidence in its own space has been deleted."""
    ids = {*message.evidence.get(HERE, ()), *message.follows}
    return len(rows.ids(Source, map(digest, ids))) == len(ids)


def link_elsewhere(space: Space, messages: Iterable[Message]) -> None:
    """Tell the other spaces that stored messages drew on, or withdraw those that come too late."""
    late = set()
    for message in messages:
        for name in message.evidence.keys() - {HERE}:
            if not _link(space.spaces[name], space.name, message.source_id, message.evidence[name]):
                late.add(message.source_id)
    if late:
        with space.writing(indexed=True) as edit:
            replace_chunks(edit, withdraw_messages(edit, late), [])
        finish_removal(space)


def _link(other: Space, space: str, message: str, ids: list[str]) -> bool:
    with suppress(NotFound), other.writing() as edit:
        if len(edit.rows.ids(Source, map(digest, ids))) == len(ids):
            id = make_id(space, message)
            edit.set(Backlink(id=id, other_space=space, message=message, evidence=ids))
            return True
    return False


def distinctive_words(text: str) -> set[str]:
    """What two texts seldom share by chance: an unusual word, or two words in a row."""
    content = [word for word in words(text) if not is_stop_word(word)]
    rare = {stem(word) for word in content if not is_ordinary(word)}
    return rare | set(map(" ".join, pairwise(map(stem, content))))
