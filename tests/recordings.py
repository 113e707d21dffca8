"""Recording with the real command, and comparing a replay with the live run."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

from tests.rig import eventually


@contextmanager
def recording(argv, agent, path, ending=signal.SIGINT):
    """`argv` runs tmuxguard. With no `ending`, the recording must end by itself."""
    command = [*argv, "record", agent, str(path)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as recorder:
        try:
            assert "holds the screen's text" in recorder.stderr.readline()
            eventually(lambda: '"o"' in path.read_text())
            yield recorder
            if ending:
                recorder.send_signal(ending)
            assert recorder.wait(60) == (-ending if ending == signal.SIGKILL else 0)
        finally:
            recorder.kill()


def replayed(path):
    """With no tmux to be found, and no folder for a daemon."""
    argv = [sys.executable, "-m", "tmuxguard", "replay", "--json", str(path)]
    output = subprocess.check_output(argv, env={"PATH": "", "TMUXGUARD_HOME": "/dev/null/none"})
    return [json.loads(line) for line in output.splitlines()]


def assert_replays_as_live(path, journal):
    """Every field but `time` must match. Returns the replayed completions."""
    events = replayed(path)
    _, start, *_ = path.read_text().splitlines()
    since = json.loads(json.loads(start)[2])["seq"]
    live = [event for event in journal if event["seq"] > since]
    assert [{**event, "time": 0} for event in events] == [{**event, "time": 0} for event in live]
    return [event for event in events if event["type"] == "unified_completion"]
