"""Fixtures for the tests that need no real agent. `guard` comes from tmuxguard's own plugin."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig import eventually
from tests.terminal import terminal  # noqa: F401
from tmuxguard.providers import get_provider


def pytest_configure():
    # `make test &` and `nohup` ignore these, and so would every command that a test sends them to.
    defaults = {signal.SIGINT: signal.default_int_handler}
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, defaults.get(number, signal.SIG_DFL))


class Tmux:
    """The user's server of a test's own instance."""

    def __init__(self, guard):
        self.guard, self.socket = guard, guard.channel.server

    def __call__(self, *args, socket=None):
        argv = ["tmux", "-u", "-f", os.devnull, "-S", socket or self.socket, *args]
        return subprocess.run(argv, capture_output=True, text=True, check=True).stdout

    def open(self, command=None, *flags):
        """A pane that runs the demo agent, as a person would open it."""
        command = command or shlex.join(get_provider("demo").launch([]).argv)
        new = ("new-session", "-dP", "-F#{pane_id}", "-x100", "-y30", *flags)
        return self(*new, command).strip()

    def adopt(self, *args):
        return self.found(self.open(*args))

    def found(self, pane):
        def ready():
            rows = [row for row in self.guard.agents() if (row.pane, row.state) == (pane, "idle")]
            return [row for row in rows if not row.started]

        return self.guard.agent(eventually(ready)[0].id)

    def on(self, agent, verb, *args):
        return self(verb, "-t", agent.pane, *args, socket=agent.info.server)


@pytest.fixture
def tmux(guard):
    return Tmux(guard)


@pytest.fixture(params=["started", "adopted"])
def either(request, guard, tmux):
    """The demo agent, of each kind."""
    return guard.start("demo") if request.param == "started" else tmux.adopt()


class Command:
    """The `tmuxguard` command, on a test's own instance."""

    def __init__(self, guard):
        self.argv = [str(Path(sys.executable).with_name("tmuxguard")), "-S", guard.channel.server]
        self.env = {**os.environ, "TMUXGUARD_HOME": str(guard.channel.instance.home)}
        self.spawned = []

    def __call__(self, *args, stdin=b"", **env):
        done = subprocess.run(
            [*self.argv, *args], input=stdin, env=self.env | env, capture_output=True, timeout=90
        )
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    def spawn(self, *args):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.spawned.append(subprocess.Popen([*self.argv, *args], env=self.env, **pipes))
        return self.spawned[-1]


@pytest.fixture
def cli(guard):
    yield (command := Command(guard))
    # One that a failed test left would start another daemon, and its warnings fail a later test.
    for process in command.spawned:
        with process:
            process.kill()
