"""The scripted model, a user's tmux server and an instance of tmuxguard, under a new HOME."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import psutil

from tests.rig import Bench, eventually, scratch_home
from tmuxguard import Agent, Guard
from tmuxguard.providers import get_provider
from tmuxguard.tmux.own import COLUMNS, ROWS


@dataclass(frozen=True)
class Stage:
    provider: str
    argv: list[str]
    bench: Bench
    guard: Guard
    cleanup: ExitStack

    def command(self, *args: str) -> list[str]:
        return ["tmuxguard", "-S", str(self.bench.socket), *args]

    def run(self, *args: str) -> str:
        return output(self.command(*args))

    def start(self) -> Agent:
        return self.guard.start(self.provider, cwd=self.bench.project)

    def open(self, socket: Path) -> str:
        """Launch the agent as a person would, in a pane as large as a started agent's."""
        new = ("new-session", "-dP", "-F#{pane_id}", f"-x{COLUMNS}", f"-y{ROWS}")
        return tmux(socket, *new, "-c", str(self.bench.project), "env", *self.argv).strip()

    def adopt(self) -> Agent:
        pane = self.open(self.bench.socket)

        def found() -> list[str]:
            rows = (row for row in self.guard.agents() if not row.started)
            return [row.id for row in rows if (row.pane, row.state) == (pane, "idle")]

        return self.guard.agent(eventually(found, 60)[0])

    def daemon(self) -> psutil.Process:
        status = self.guard.daemon_status()
        assert status
        return psutil.Process(status.pid)


@contextmanager
def stage(provider: str) -> Iterator[Stage]:
    """For one provider, with default settings. All that is started on it ends with the block."""
    with scratch_home() as home, Bench() as bench, ExitStack() as cleanup:
        bench.project.mkdir()
        if provider == "demo":
            argv, env = list(get_provider("demo").launch([]).argv), {}
        else:
            argv, env = bench.prepare(provider, bench.project)
        cleanup.enter_context(mock.patch.dict(os.environ, env, TMUX_TMPDIR=str(home)))
        yield Stage(provider, argv, bench, cleanup.enter_context(Guard(bench.socket)), cleanup)


def output(argv: Sequence[str], stdin: str = "", cwd: Path | None = None) -> str:
    # No timeout: with one, subprocess polls for the exit, which adds milliseconds.
    done = subprocess.run(argv, input=stdin, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode:
        raise ChildProcessError(f"{argv[0]} exited with {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def tmux(socket: Path | str, *args: str) -> str:
    return output(["tmux", "-u", "-f", os.devnull, "-S", str(socket), *args])
