"""The real agents' raw output, played into a real pane. With no transcript, the screen and any
OSC 7501 in the output must end each turn: once, rightly, and not before the model's last byte."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.rig import eventually
from tests.test_turns import completions

CASTS = Path(__file__).parents[1] / "fixtures/casts"
ENDINGS = {
    "claude/inline": ["completed"],
    "claude/statusline": ["completed"],
    "claude/subagent": ["completed"],
    "codex/approval_yes_then_no": ["completed", "interrupted"],
    "codex/animations_off_with_bell": ["completed"],
    "codex/retry_stall_error_interrupt": ["completed", "completed", "failed", "interrupted"],
    "pi/status-approval": ["completed", "completed"],
}


@pytest.mark.parametrize("name", ENDINGS)
def test_each_recorded_turn_ends_once_and_not_early(guard, tmux, tmp_path, name):
    cast, log = CASTS / f"{name}.cast", tmp_path / "markers"
    header = json.loads(cast.read_text().partition("\n")[0])
    agent = shutil.copy(Path(__file__).with_name("cast_player.py"), tmp_path / cast.parent.name)
    command = shlex.join(
        map(str, ["env", "-i", f"HOME={tmp_path}", sys.executable, agent, cast, log])
    )
    pane = tmux.open(command, f"-x{header['width']}", f"-y{header['height']}")
    eventually(lambda: guard.agents() and tmux("display", "-p", "#{pane_pipe}") == "1\n")
    tmux("send-keys", "-t", pane, "Enter")
    eventually(log.with_suffix(".over").exists, 120)

    ended = completions(guard)
    assert [event.status for event in ended] == ENDINGS[name]
    markers = [json.loads(line) for line in log.read_text().splitlines()]
    submits = [moment for marker, moment in markers if marker == "submit"]
    for event, begun, over in zip(ended, submits, [*submits[1:], float("inf")], strict=True):
        assert max(moment for _, moment in markers if begun <= moment < over) < event.time
        assert "transcript" not in event.evidence
