"""One process, told by its pid and start time from any that gets the pid later."""

import asyncio
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import psutil

from tmuxguard.process.terminals import device_of, is_raw, is_relay

UNREADABLE = (psutil.Error, OSError, SystemError)
"""What psutil raises for a process that has gone or is not ours, and on macOS as one ends."""

# A start time is derived from the boot time, which moves when the clock is set.
_START_SLACK = 2.0
# A launcher has spawned the real program by this age.
_SETTLED_AGE = 10.0
_LISTS_CHILDREN = Path("/proc/thread-self/children").exists()


class _Job(NamedTuple):
    state: bytes = b"Z"
    group: bytes = b""
    foreground: bytes = b""
    """The group that has its terminal, which psutil does not tell."""
    terminal: bytes = b""

    @property
    def detached(self) -> bool:
        return self.terminal in (b"", b"0", b"??")

    @property
    def reads_keys(self) -> bool:
        return not self.detached and is_raw(device_of(self.terminal))


def _job(pid: int) -> _Job:
    try:
        if sys.platform == "linux":
            stat = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            return _Job(stat[0], stat[2], stat[5], stat[4])
        ps = ["ps", "-o", "state=,pgid=,tpgid=,tty=", "-p", str(pid)]
        return _Job(*subprocess.check_output(ps).split())
    except OSError, IndexError, subprocess.CalledProcessError:
        return _Job()


class Process:
    """What is known of it stays known after it has gone."""

    def __init__(self, pid: int, started: float | None = None, cwd: str = "") -> None:
        self.pid, self.started, self.cwd = pid, started or time.time(), cwd
        self.env: Mapping[str, str] = {}
        self.handle: psutil.Process | None = None
        self.announces_exit = False
        self._group: list[psutil.Process] | None = None
        with suppress(*UNREADABLE, ValueError):
            handle = psutil.Process(pid)
            if started is None or abs(handle.create_time() - started) < _START_SLACK:
                self.handle, self.started = handle, handle.create_time()
                with suppress(*UNREADABLE):
                    self.env = _environment(handle)
                self.cwd = handle.cwd()

    @property
    def alive(self) -> bool:
        return self.handle is not None and is_alive(self.handle)

    @property
    def cpu_seconds(self) -> float:
        """Its own, and that of the children that it has collected."""
        with suppress(*UNREADABLE):
            return sum(self.handle.cpu_times()[:4]) if self.handle else 0.0
        return 0.0

    @property
    def terminal(self) -> bytes | None:
        """Something that stands for the terminal that its keys come from, through any relays.

        None if it has lost it, or has gone.
        """
        if (job := _job(self.pid)).detached:
            return None
        return self._relay.terminal if self._relay else job.terminal

    @property
    def has_terminal(self) -> bool:
        """Whether it is what reads that terminal: in the foreground, and not stopped."""
        job, relay = _job(self.pid), self._relay
        in_front = job.group == job.foreground and job.state[:1] not in b"TtZ"
        # A relay whose input is a pipe leaves our keys for the shell that comes after it.
        return in_front and (not relay or (relay.has_terminal and relay.reads_keys))

    @property
    def reads_keys(self) -> bool:
        """Whether its own terminal is set to pass on each key, and not whole lines."""
        return _job(self.pid).reads_keys

    @property
    def redirected(self) -> bool:
        """Whether its input or output is a pipe or a file. Only Linux tells."""
        streams = (Path(f"/proc/{self.pid}/fd/{fd}") for fd in (0, 1))
        return any(stream.is_fifo() or stream.is_file() for stream in streams)

    @cached_property
    def _relay(self) -> Process | None:
        """The wrapper, such as `script`, that made its terminal."""
        inner = _job(self.pid).terminal
        with suppress(*UNREADABLE):
            for parent in self.handle.parents() if self.handle else ():
                if _job(parent.pid).terminal != inner:
                    return Process(parent.pid) if is_relay(argv_of(parent)) else None
        return None

    def open_files(self) -> list[Path]:
        """Those that it writes, or that the program it launched does. macOS tells no modes."""
        files: list[Path] = []
        for member in self._members():
            with suppress(*UNREADABLE):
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
            with suppress(*UNREADABLE):
                group = os.getpgid(self.pid)
                children = [c for c in self.handle.children() if os.getpgid(c.pid) == group]
                self._group = [self.handle, *children]
        return self._group or []


def _environment(process: psutil.Process) -> dict[str, str]:
    """On macOS a program that sets its title hides this, and its parent's is the next best."""
    if (own := process.environ()) or not psutil.MACOS:
        return own
    for parent in process.parents():
        # Any further up, TMUX_PANE could name another pane, whose orphans `stop` would then end.
        if os.getsid(parent.pid) != os.getsid(process.pid):
            break
        if inherited := parent.environ():
            return inherited
    return {}


def is_alive(process: psutil.Process) -> bool:
    """A zombie is dead."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
    except UNREADABLE:  # the call failed, which is no proof that the process has ended
        return psutil.pid_exists(process.pid)


def argv_of(process: psutil.Process) -> list[str]:
    try:
        return [argument for argument in process.cmdline() if argument]
    except UNREADABLE:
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
            with suppress(*UNREADABLE):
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
