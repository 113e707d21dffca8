"""A person's terminal: a pane on a tmux server that tmuxguard is never shown."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from tests.rig import eventually

TMUXGUARD = str(Path(sys.executable).with_name("tmuxguard"))


class Terminal:
    def __init__(self, socket, argv, columns):
        self._tmux = ["tmux", "-u", "-f", os.devnull, "-S", socket]
        command = shlex.join(["env", "-u", "TMUX", "-u", "TMUX_PANE", "LC_ALL=C.UTF-8", *argv])
        script = f'{command}; echo "ended with $?"; exec cat'
        new = ("new-session", "-dP", "-F#{pane_pid}", f"-x{columns}", "-y24", "sh", "-c", script)
        self.shell = int(self.tmux(*new))

    def tmux(self, *args):
        return subprocess.check_output([*self._tmux, *args], text=True, stderr=subprocess.STDOUT)

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def shows(self, pattern):
        try:
            return eventually(lambda: re.search(pattern, self.screen(), re.M), 60)
        except AssertionError:
            pytest.fail(f"no {pattern!r} in:\n{self.screen()}")

    def close(self):
        with suppress(subprocess.CalledProcessError):
            self.tmux("kill-server")


@pytest.fixture
def terminal():
    """Opens terminals, each running a command."""
    opened = []

    def open_one(*argv, columns=80):
        opened.append(Terminal(f"{folder}/{len(opened)}", argv, columns))
        return opened[-1]

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield open_one
        for one in opened:
            one.close()
