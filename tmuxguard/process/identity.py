"""One process, told by its pid and start time from any that gets the pid later."""

import asyncio
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

# A start time is derived from the boot time, which moves when the clock is set.
_START_SLACK = 2.0
# A launcher has spawned the real program by this age.
_SETTLED_AGE = 10.0
_LISTS_CHILDREN = Path("/proc/thread-self/children").exists()


class Process:
    """What is known of it stays known after it has gone."""

    def __init__(self, pid: int, started: float | None = None, cwd: str = "") -> None:
        self.pid, self.started, self.cwd = pid, started or time.time(), cwd
        self.env: Mapping[str, str] = {}
        self.handle: psutil.Process | None = None
        self.announces_exit = False
        self._group: list[psutil.Process] | None = None
        with suppress(psutil.Error, ValueError):
            handle = psutil.Process(pid)
            if started is None or abs(handle.create_time() - started) < _START_SLACK:
                self.handle, self.started = handle, handle.create_time()
                self.env = handle.environ()
                self.cwd = handle.cwd()

    @property
    def alive(self) -> bool:
        return self.handle is not None and is_alive(self.handle)

    @property
    def cpu_seconds(self) -> float:
        """Its own, and that of the children that it has collected."""
        with suppress(psutil.Error):
            return sum(self.handle.cpu_times()[:4]) if self.handle else 0.0
        return 0.0

    @property
    def terminal(self) -> bytes | None:
        """Something that stands for its terminal. None if it has lost it, or has gone."""
        terminal = self._job()[3]
        return None if terminal in (b"", b"0", b"??") else terminal

    @property
    def has_terminal(self) -> bool:
        """Whether it is what reads its terminal: in the foreground, and not stopped."""
        state, group, foreground, _ = self._job()
        return group == foreground and state[:1] not in b"TtZ"

    def _job(self) -> list[bytes]:
        """Its state, its group, the foreground group and its terminal. psutil lacks the third."""
        try:
            if sys.platform == "linux":
                stat = Path(f"/proc/{self.pid}/stat").read_bytes().rpartition(b")")[2].split()
                return [stat[0], stat[2], stat[5], stat[4]]
            ps = ["ps", "-o", "state=,pgid=,tpgid=,tty=", "-p", str(self.pid)]
            return subprocess.check_output(ps).split()
        except OSError, IndexError, subprocess.CalledProcessError:
            return [b"Z", b"", b"", b""]

    def open_files(self) -> list[Path]:
        """Those that it writes, or that the program it launched does. macOS tells no modes."""
        files: list[Path] = []
        for member in self._members():
            with suppress(psutil.Error):
                held = member.open_files()
                files += [Path(file.path) for file in held if getattr(file, "mode", "") != "r"]
        return files

    @contextmanager
    def on_exit(self, callback: Callable[[], None]) -> Iterator[None]:
        """Call back the moment that it exits. Only Linux can: see `announces_exit`."""
        try:
            fd = os.pidfd_open(self.pid)
        except AttributeError, OSError:
            yield
            return
        loop = asyncio.get_running_loop()

        def exited() -> None:
            loop.remove_reader(fd)
            self.announces_exit = False
            callback()

        loop.add_reader(fd, exited)
        self.announces_exit = True
        try:
            yield
        finally:
            loop.remove_reader(fd)
            os.close(fd)

    def _members(self) -> list[psutil.Process]:
        if self.handle and (self._group is None or time.time() < self.started + _SETTLED_AGE):
            with suppress(psutil.Error, OSError):
                group = os.getpgid(self.pid)
                children = [c for c in self.handle.children() if os.getpgid(c.pid) == group]
                self._group = [self.handle, *children]
        return self._group or []


def is_alive(process: psutil.Process) -> bool:
    """A zombie is dead."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def argv_of(process: psutil.Process) -> list[str]:
    try:
        return [argument for argument in process.cmdline() if argument]
    except psutil.Error:
        return []


def _trees(roots: Iterable[int]) -> set[int]:
    found, unread = set[int](), set(roots)
    while unread:
        found.add(pid := unread.pop())
        with suppress(OSError):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                with suppress(OSError):
                    unread |= set(map(int, (thread / "children").read_bytes().split())) - found
    return found


class ProcessTable:
    """Who is whose child, at one moment. Reading it costs a pass over every process.

    With `under`, Linux reads only those trees. That can miss a child while another one exits, so it
    is for searches and reports, and never for ending a tree.
    """

    def __init__(self, under: Iterable[int] | None = None) -> None:
        self.all: dict[int, psutil.Process] = {}
        self._children: dict[int, list[psutil.Process]] = defaultdict(list)
        for pid in _trees(under) if under is not None and _LISTS_CHILDREN else psutil.pids():
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                self._children[process.ppid()].append(process)
                self.all[pid] = process

    def walk(
        self, pid: int, skip: Callable[[psutil.Process], bool] = lambda _: False, depth: int = 0
    ) -> Iterator[tuple[int, psutil.Process]]:
        """The process and its descendants with their depths, less the subtrees to `skip`."""
        stack = [(depth, self.all[pid])] if pid in self.all else []
        while stack:
            depth, process = stack.pop()
            if not skip(process):
                yield depth, process
                children = self._children[process.pid]
                stack += [(depth + 1, c) for c in reversed(children) if c.pid != process.pid]
