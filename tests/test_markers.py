"""Each text holds a marker word of its own. After any mix of operations, the markers that can be
found are those of the texts that should exist: none is lost, and none comes back.
"""

import re
from itertools import count, product
from pathlib import Path
from tempfile import mkdtemp

from fake_llm import text_of
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from graphmem import Memory

CHAT = "You are an assistant with a memory"
MARKER = re.compile(r"zq[bdfgk]{3}x")
MARKERS = [f"zq{''.join(letters)}x" for letters in product("bdfgk", repeat=3)]

NAMES = st.sampled_from(["a", "b"])
IDS = st.sampled_from(["1", "2", "3"])  # shared by all files, so that they clash
TEAMS = st.sampled_from(["sales", "hr"])
ROWS = st.dictionaries(IDS, TEAMS, min_size=1)
PICK = st.integers(0, 20)


def markers_in(text):
    return set(MARKER.findall(text))


class Mixed(RuleBasedStateMachine):
    def __init__(self, store, llm, folder):
        super().__init__()
        self.settings_ = store | {"llm_model": "fake", "openai_base_url": llm.url}
        self.settings_["snapshot_chunks"] = 1  # so that each restart goes through files
        self.memory, self.folder = Memory(**self.settings_), folder
        self.unused, self.numbers = iter(MARKERS), count()
        self.units = {}  # for each file, upload, note or message: the team of each of its markers
        self.deleted = set()
        self.chats = {"first"}
        self.memory.conversation("first").append("Hello.")

    def teardown(self):
        self.memory.close()

    def live(self, team=None):
        teams = {marker: of for unit in self.units.values() for marker, of in unit.items()}
        return {marker for marker, of in teams.items() if team in (None, of)}

    def table(self, unit, rows):
        """A new version of a file, in which each row has a new text."""
        marked = {id: next(self.unused) for id in rows}
        self.units[unit] = {marked[id]: team for id, team in rows.items()}
        lines = [f"{id},The parcel's code is {marked[id]}.,{team}" for id, team in rows.items()]
        return "\n".join(["id,text,team", *lines])

    def pick(self, number):
        return sorted(self.chats)[number % len(self.chats)]

    @rule(name=NAMES, rows=ROWS)
    def ingest(self, name, rows):
        path = self.folder / f"{name}.csv"
        path.write_text(self.table(("source", str(path)), rows))
        self.memory.ingest(path)

    @rule(name=NAMES, rows=ROWS)
    def upload(self, name, rows):
        self.memory.upload(f"{name}.csv", self.table(("source", f"{name}.csv"), rows).encode())

    @rule(team=TEAMS)
    def remember(self, team):
        id, marker = f"note-{next(self.numbers)}", next(self.unused)
        self.memory.remember(f"The crate's code is {marker}.", id=id, metadata={"team": team})
        self.units["source", id] = {marker: team}

    @rule(chat=PICK)
    def say(self, chat):
        marker = next(self.unused)
        said = self.memory.conversation(self.pick(chat)).append(f"My locker's code is {marker}.")
        self.units["message", said.source_id] = {marker: None}

    @rule(chat=PICK)
    def ask(self, chat):
        reply = self.memory.conversation(self.pick(chat)).ask("What are the codes?")
        assert not markers_in(reply.content) & self.deleted

    @rule(team=TEAMS)
    def ask_with_a_filter(self, team):
        self.chats.add(name := f"chat-{next(self.numbers)}")
        reply = self.memory.conversation(name).ask("What are the codes?", metadata={"team": team})
        others = self.live() - self.live(team)
        assert not markers_in(reply.content) & (others | self.deleted)

    @rule(chat=PICK)
    def fork(self, chat):
        self.memory.conversation(self.pick(chat)).fork(name := f"chat-{next(self.numbers)}")
        self.chats.add(name)

    @precondition(lambda self: self.units)
    @rule(unit=PICK)
    def delete(self, unit):
        _, name = key = list(self.units)[unit % len(self.units)]
        assert self.memory.delete(name)
        self.deleted |= self.units.pop(key).keys()

    @rule()
    def restart(self):
        self.memory.close()
        self.memory = Memory(**self.settings_)

    @invariant()
    def finds_what_should_exist(self):
        self.memory.wait()
        everything = {"top_k": 100, "max_tokens": 20_000}
        kinds = ["document", "note"]
        stored = {m for (kind, _), unit in self.units.items() if kind == "source" for m in unit}
        found = self.memory.query("code", kinds=kinds, **everything)
        assert markers_in(found.context) == stored
        found = self.memory.query("code", metadata={"team": "hr"}, kinds=kinds, **everything)
        assert markers_in(found.context) == self.live("hr")
        found = markers_in(self.memory.query("code", **everything).context)
        assert self.live() <= found and not found & self.deleted
        exported = markers_in(str(list(self.memory.export())))
        assert self.live() <= exported and not exported & self.deleted


def test_no_marker_is_lost_or_comes_back(new_store, llm, tmp_path):
    def repeats_all_markers(request):
        return f"They are {', '.join(sorted(markers_in(text_of(request))))}."

    llm.on(CHAT, repeats_all_markers)
    run_state_machine_as_test(
        lambda: Mixed(new_store(), llm, Path(mkdtemp(dir=tmp_path))),
        settings=settings(max_examples=4, stateful_step_count=20, phases=["generate"]),
    )
