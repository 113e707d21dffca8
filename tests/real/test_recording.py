"""A recording of a real agent replays as it ran."""

import json
import time
from pathlib import Path

from tests.real import providers
from tests.recordings import assert_replays_as_live, recording
from tests.rig import Driver, eventually


@providers("claude", "codex")
def test_a_replay_gives_the_live_events(rig: Driver, provider: str, tmp_path: Path) -> None:
    agent, whole, late = rig.start(provider), tmp_path / "whole.cast", tmp_path / "late.cast"
    with recording(rig.argv, agent, whole):
        assert rig.send(agent, "<<words 60 3>>")["status"] == "completed"
        hung = rig.submit(agent, "<<say started | hang>>")
        eventually(lambda: len(rig.prompts()) == 2)
        queued = rig.submit(agent, "<<say queued>>")
        with recording(rig.argv, agent, late):
            rig.run("cancel", hung)
            assert rig.wait(queued)["reply"] == "queued"
            rig.tmux(agent, "send-keys", "-l", "<<say by hand>>")
            rig.until(agent, draft=True)
            time.sleep(0.5)  # Codex takes an Enter just behind a burst of keys for a newline
            rig.tmux(agent, "send-keys", "Enter")
            rig.until(agent, last_reply="by hand", state="idle")

    journal = [json.loads(line) for line in rig.run("events").stdout.splitlines()]
    ends = [("sent", "completed"), ("sent", "cancelled"), ("sent", "completed")]
    ends.append(("human", "completed"))
    for path, expected in [(whole, ends), (late, ends[1:])]:
        completions = assert_replays_as_live(path, journal)
        assert [(end["origin"], end["status"]) for end in completions] == expected
