"""The keyless layer: mentions and statements from one source's own text."""

import re
from itertools import pairwise

from graphmem.extraction.keys import name_key
from graphmem.rows import Chunk, Mention, Source, Statement
from graphmem.text.sentences import sentence_spans

_NAME = re.compile(r"\b[A-Z]\w+(?: (?:of |the )*[A-Z]\w+)*")
_COMMON = frozenset("the he she it they we in on at this that his her after when but".split())


def annotate(source: Source, chunks: list[Chunk]) -> None:
    """Fill each chunk's mentions and statements."""
    for chunk in chunks:
        chunk.mentions, chunk.statements = [], []
        subject = name_key(source.title)
        for start, end in sentence_spans(chunk.text):
            found = [
                Mention(name.start(), name.end(), name[0], key, subject=key == subject)
                for name in _NAME.finditer(chunk.text, start, end)
                if (key := name_key(name[0])) not in _COMMON
            ]
            chunk.mentions += found
            chunk.statements += [
                Statement(start, end, left.key, "mentioned with", right.key)
                for left, right in pairwise(found)
                if left.key != right.key
            ]
        if subject and not any(mention.subject for mention in chunk.mentions):
            chunk.mentions.append(Mention(0, 0, source.title, subject, subject=True))
