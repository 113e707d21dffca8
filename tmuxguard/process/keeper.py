"""The keeper: runs one agent, adopts every orphan of its tree, and leaves nothing behind.

    python -m tmuxguard.process.keeper SOCKET

It gets its orders from SOCKET (a size, then JSON), so that the agent's environment shows in no
command line. It answers with lines of JSON: `pid` or `error`, then `exit`, then `survivors`.

In a pane, the agent outlives the daemon. For a headless run the socket is a lifeline: a newline
on it starts the ladder that follows a turn, and its end, however the daemon went, ends the tree.

One runs for each agent, so it imports as little as it can until there is something to end.
"""

import ctypes
import json
import os
import select
import signal
import socket
import sys
import time
from contextlib import suppress
lazy from typing import Any

lazy import psutil

from tmuxguard.process.ladder import AFTER_TURN
lazy from tmuxguard.process.identity import UNREADABLE
lazy from tmuxguard.process.tree import Tree

MARK = "TMUXGUARD_AGENT"
"""The variable that holds the agent's id, for all that it starts to inherit."""

_SUBREAPER = 36  # PR_SET_CHILD_SUBREAPER
_FROM_THE_PANE = ("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION")
# Where orphans cannot be adopted, they are remembered from a look this often.
_SNAPSHOT_EVERY = 1.0


def _adopt_orphans() -> bool:
    return sys.platform == "linux" and not ctypes.CDLL(None).prctl(_SUBREAPER, 1, 0, 0, 0)


class Keeper:
    def __init__(self, line: socket.socket, orders: dict[str, Any]) -> None:
        self._line, self._orders = line, orders
        self._adopts = _adopt_orphans()
        self._tree: Tree | None = None
        self._pid = 0
        self._exit: int | None = None
        self._signals, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        for number in (signal.SIGCHLD, signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)

    def run(self) -> int:
        if self._adopts and not self._orders["terminal"]:
            if keeper := os.fork():
                return self._stand_by(keeper)
            _adopt_orphans()
        if error := self._spawn():
            self._tell(error=error)
            return 127
        self._tell(pid=self._pid)
        self._watch()
        survivors = self.tree.end() if self._reap() or not self._adopts else []
        self._reap()
        self._tell(survivors=survivors)
        return 1 if self._exit is None else self._exit if self._exit >= 0 else 128 - self._exit

    @property
    def tree(self) -> Tree:
        if self._tree is None:
            inherited = {} if self._adopts else {MARK: self._orders["env"][MARK]}
            self._tree = Tree(psutil.Process(), self._orders["shared"], inherited)
        return self._tree

    def _stand_by(self, keeper: int) -> int:
        """Inherit the tree if the keeper is killed, and end it. Either of the two may die."""
        if os.WIFSIGNALED(os.waitpid(keeper, 0)[1]):
            self._tell(survivors=self.tree.end())
            self._reap()
        return 0

    def _spawn(self) -> str:
        """Start the agent. Returns why that failed, if it did."""
        argv, env = self._orders["argv"], self._orders["env"]
        errors, report = os.pipe()
        if (pid := os.fork()) == 0:
            try:
                os.chdir(self._orders["cwd"])
                os.setpgid(0, 0)
                if self._orders["terminal"]:
                    env |= {name: os.environ[name] for name in _FROM_THE_PANE if name in os.environ}
                    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
                    os.tcsetpgrp(0, os.getpid())
                for number in (signal.SIGTTOU, signal.SIGPIPE, signal.SIGXFSZ):
                    signal.signal(number, signal.SIG_DFL)
                os.umask(self._orders["umask"])
                os.execve(self._orders["program"], argv, env)
            except (OSError, ValueError) as error:
                os.write(report, f"cannot run {argv[0]}: {error}".encode(errors="replace"))
            finally:
                os._exit(127)
        self._pid = pid
        os.close(report)
        with os.fdopen(errors) as reported:
            return reported.read()

    def _watch(self) -> None:
        """Return when the agent has exited, or when the tree must end at once."""
        watched = [self._signals] + ([] if self._orders["terminal"] else [self._line.fileno()])
        rungs, due = iter(AFTER_TURN), None
        while self._exit is None:
            wait = None if due is None else max(0.0, due - time.monotonic())
            if not self._adopts:
                with suppress(*UNREADABLE):  # a look that fails must not end the agent
                    self.tree.members()
                wait = min(wait or _SNAPSHOT_EVERY, _SNAPSHOT_EVERY)
            for ready in select.select(watched, [], [], wait)[0]:
                try:
                    heard = os.read(ready, 256)
                except OSError:
                    return
                if not heard or (ready == self._signals and set(heard) != {signal.SIGCHLD}):
                    return
                if ready != self._signals and due is None:
                    due = 0.0
            self._reap()
            if self._exit is None and due is not None and time.monotonic() >= due:
                if (rung := next(rungs, None)) is None:
                    return
                if rung[0]:
                    self.tree.signal(rung[0])
                due = time.monotonic() + rung[1]

    def _reap(self) -> bool:
        """Collect the children that have exited. Returns whether any are left."""
        try:
            while (child := os.waitpid(-1, os.WNOHANG | os.WUNTRACED))[0]:
                pid, status = child
                if pid == self._pid and not os.WIFSTOPPED(status):
                    self._exit = os.waitstatus_to_exitcode(status)
                    self._tell(exit=self._exit)
                elif pid == self._pid and os.WSTOPSIG(status) == signal.SIGTSTP:
                    os.killpg(pid, signal.SIGCONT)  # Ctrl-Z, with no shell to say `fg` at
        except ChildProcessError:
            return False
        return True

    def _tell(self, **news: object) -> None:
        with suppress(OSError):
            self._line.sendall(json.dumps(news).encode() + b"\n")


def main(path: str) -> int:
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(path)
        with line.makefile("rb", buffering=0) as stream:
            size = int(stream.readline() or 0)
        if not size:
            return 1
        return Keeper(line, json.loads(line.recv(size, socket.MSG_WAITALL))).run()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
