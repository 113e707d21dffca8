import re
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.rig import alive, eventually
from tests.terminal import TMUXGUARD


def test_without_a_terminal_it_plays_the_tour_and_ends(guard):
    tour = subprocess.run(
        [TMUXGUARD, "demo"], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
    )
    ends = re.findall(r"unified_completion +(\w+)", tour.stdout)
    assert (tour.returncode, ends) == (0, ["completed", "completed", "failed", "completed"])
    assert guard.daemon_status() is None


def test_on_a_terminal_stand_ins_work_ask_and_finish(terminal):
    person = terminal(TMUXGUARD, "demo")
    for row in ("web .*busy", r">\* api .*blocked", "docs .*finished", "tests .*failed"):
        person.shows(row)
    person.press("a")
    person.shows(r"> 1\. Yes")
    person.press("1")
    person.shows("reply +Approved")
    person.press("C-c")
    person.shows("ended with 0")


@pytest.mark.parametrize("way_out", ["q", "SIGTERM", "SIGQUIT", "closing the terminal"])
def test_it_leaves_nothing_behind(terminal, way_out):
    person = terminal(TMUXGUARD, "demo")
    home = Path(person.shows(r"in +(/tmp/tmuxguard-\w+)/api")[1])
    person.shows("review +demo +idle")
    (demo,) = psutil.Process(person.shell).children()
    ask = [TMUXGUARD, "daemon", "status"]
    daemon = subprocess.check_output(ask, env={"TMUXGUARD_HOME": str(home)}, text=True)
    ask = ["tmux", "-S", str(home / "run" / "tmux.sock"), "display", "-p", "#{pid}"]
    server = psutil.Process(int(subprocess.check_output(ask)))
    theirs = [p.pid for p in (demo, server, *server.children(recursive=True))]
    theirs.append(re.search(r"pid (\d+)", daemon)[1])

    if way_out == "q":
        person.press("q")
    elif way_out.startswith("SIG"):
        demo.send_signal(signal.Signals[way_out])
    else:
        person.close()
    eventually(lambda: not any(map(alive, theirs)), 60)
    assert not home.exists()
