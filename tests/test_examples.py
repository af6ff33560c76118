"""The scripts in examples/ do what they say."""

import runpy
import subprocess
import sys

from servers import ROOT

TWO_AGENTS = ROOT / "examples" / "two_agents.py"


def check_two_agents(output):
    assert "Changed: blades" in output
    assert "14 March" in output and "40,000 euros" in output
    assert "short of cash" not in output
    assert "Task: {'state': 'ordered', 'supplier': 'Norrland'}" in output


def test_two_agents_share_only_through_the_shared_space(memory, capsys):
    runpy.run_path(TWO_AGENTS)["main"](memory)
    check_two_agents(capsys.readouterr().out)


def test_two_agents_runs_as_a_script_and_leaves_nothing(tmp_path):
    done = subprocess.run(
        [sys.executable, TWO_AGENTS], capture_output=True, text=True, cwd=tmp_path
    )
    assert (done.returncode, done.stderr) == (0, "")
    check_two_agents(done.stdout)
    assert not list(tmp_path.iterdir())
