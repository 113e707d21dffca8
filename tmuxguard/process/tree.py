"""An agent's whole process tree, and how to end it.

Agents put each tool in a session of its own, so a process group is not the tree. Under a keeper on
Linux, every orphan stays a descendant. Elsewhere orphans are known only by what they inherited in
their environment, or from having been seen earlier.
"""

import os
import re
import signal
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

import psutil

from tmuxguard.process.identity import UNREADABLE, ProcessTable, argv_of, is_alive
from tmuxguard.process.ladder import AT_ONCE

_POLL = 0.02
_OUR_DAEMON = r" -m tmuxguard\.daemon\b"


class Tree:
    def __init__(
        self,
        root: psutil.Process | None,
        shared: Iterable[str],
        inherited: Mapping[str, str],
        eligible: Callable[[psutil.Process], bool] = lambda _: True,
    ) -> None:
        """`shared` holds patterns for the command lines of what others use too.

        A process outside the root's tree belongs if it has all of `inherited` and is `eligible`.
        """
        self._known = {root} if root else set()
        self._shared = re.compile("|".join([_OUR_DAEMON, *shared]))
        self._inherited, self._eligible = inherited, eligible
        self._strangers: set[psutil.Process] = set()

    def members(self) -> set[psutil.Process]:
        table = ProcessTable()
        roots = {p for p in self._known if is_alive(p)}
        for process in set(table.all.values()) - self._known - self._strangers:
            (roots if self._is_heir(process) else self._strangers).add(process)
        found = {root for root in roots if root.pid not in table.all}  # unreadable for now
        for root in roots:
            if root not in found and not self._under_shared(root):
                found.update(process for _, process in table.walk(root.pid, self._is_shared))
        self._known = found
        return {process for process in found if process.pid != os.getpid() and is_alive(process)}

    def signal(self, number: int, members: Iterable[psutil.Process] | None = None) -> None:
        for process in self.members() if members is None else members:
            with suppress(*UNREADABLE):  # psutil refuses a pid that has been reused
                process.send_signal(number)
                process.send_signal(signal.SIGCONT)

    def end(self) -> list[int]:
        """SIGTERM, then SIGKILL, in bounded time. Returns the survivors. This blocks."""
        members = self.members()
        for number, grace in AT_ONCE:
            deadline = time.monotonic() + grace
            signalled: set[psutil.Process] = set()
            while members and time.monotonic() < deadline:
                self.signal(number, members - signalled)
                signalled |= members
                time.sleep(_POLL)
                members = self.members()
        return sorted(process.pid for process in members)

    def _is_heir(self, process: psutil.Process) -> bool:
        try:
            inherits = self._inherited and self._inherited.items() <= process.environ().items()
            return bool(inherits) and self._eligible(process)
        except UNREADABLE:
            return False

    def _is_shared(self, process: psutil.Process) -> bool:
        with suppress(*UNREADABLE):
            name = process.name()
            # On macOS a tmux server keeps the name of the client that it forked from.
            if name == "tmux: server" or (name == "tmux" and process.ppid() == 1):
                return True
        # The start is enough, and keeps out a shell whose script merely mentions such a program.
        argv = argv_of(process)[:4]
        return "-c" not in argv[:3] and self._shared.search(" ".join(argv)) is not None

    def _under_shared(self, process: psutil.Process) -> bool:
        """Whether it is a shared helper's child that has our marks only by inheritance."""
        if process in self._known:
            return False
        with suppress(*UNREADABLE):
            return any(self._is_shared(up) and self._is_heir(up) for up in process.parents())
        return False
