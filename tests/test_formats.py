"""What an earlier release stored still opens, whole."""

import shutil

import pytest
from servers import ROOT
from snapshots import check_hierarchy

from graphmem import Memory


@pytest.mark.parametrize(
    "file", sorted((ROOT / "tests/data").glob("format-*.db")), ids=lambda f: f.stem
)
def test_a_stored_space_can_be_read_moved_and_changed(file, tmp_path, memory):
    shutil.copy(file, tmp_path / "graphmem.db")
    with Memory(tmp_path) as old:
        memory.restore(old.export())
        for each in (old, memory):
            facts = each.query("Where does Mira Olsen live?").facts
            assert {f.object: f.superseded for f in facts if f.slot} == {
                "Oslo": True,
                "Rome": False,
            }
            assert [
                p.source_id for p in each.query("Olsen", metadata={"team": "red"}).passages
            ] == ["oslo"]
            assert each.entity("Big Blue").name == "IBM"
            assert [message.content for message in each.conversation("chat").messages()] == [
                "I keep bees."
            ]
            assert "4711" in each.query("What is the gate code?").context
            assert each.record("plans", "trip").value == {"to": "Lima"}
            assert (
                each.add("Mira Olsen moved to Rome.", id="rome", timestamp="2023-01-01").unchanged
                == 1
            )
            assert each.delete("rome") == ["rome"]
            check_hierarchy(each)
