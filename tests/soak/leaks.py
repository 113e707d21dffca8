"""What a long run may leave behind: memory, descriptors, processes, pipes and buffers."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tmuxguard.instance import Instance

MB = 1 << 20
# The caches of screen rows and of SQLite's pages are bounded, but may still be filling.
MEMORY_SLACK = 5 * MB


@dataclass(frozen=True)
class Footprint:
    memory: int
    descriptors: list[str]

    @classmethod
    def of(cls, pid: int) -> Footprint:
        """The least of many looks: a listing holds descriptors, and the file watcher lingers."""
        looks = []
        for _ in range(60):
            looks.append(list(_held_by(pid)))
            time.sleep(0.1)
        return cls(memory_of(pid), min(looks, key=len))


def memory_of(pid: int) -> int:
    return psutil.Process(pid).memory_info().rss


def _held_by(pid: int) -> Iterator[str]:
    for descriptor in list(Path(f"/proc/{pid}/fd").iterdir()):
        with suppress(OSError):
            yield str(descriptor.readlink())


def processes_of(home: Path) -> list[psutil.Process]:
    """All that runs with a HOME in this folder, but for this process and what led to it."""
    ours = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            inside = Path(process.environ().get("HOME", "/")).is_relative_to(home)
            if inside and process.pid not in ours:
                found.append(process)
    return found


def left_behind(instance: Instance, daemon: int, users: Path, homes: Path) -> Iterator[str]:
    """Once every agent has been stopped. `users` is the user's server, `homes` the agents'."""
    children = psutil.Process(daemon).children(recursive=True)
    for process in {*processes_of(homes), *children}:
        with suppress(psutil.Error):
            argv = process.cmdline()
            if daemon != process.pid and not _is_ours(argv, instance):
                yield f"the process {process.pid} {argv}"
    for socket in (users, instance.tmux_socket):
        for buffer in _tmux(socket, "list-buffers", "-F#{buffer_name}"):
            yield f"the tmux buffer {buffer}"
    # Not #{pane_pipe}, which stays set after the pipe's command has died, until the next output.
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            words = [*process.cmdline(), str(Path(f"/proc/{process.pid}/fd/1").readlink())]
            if any(str(instance.run) in word and ".pipe" in word for word in words):
                yield f"a pane's pipe: {words}"
    for path in {*instance.run.iterdir()} - {instance.socket, instance.tmux_socket}:
        yield f"the file {path.name}"
    for target in _held_by(daemon):
        if "pidfd" in target or target.startswith((str(instance.run), str(homes))):
            yield f"a descriptor of {target}"


def _is_ours(argv: list[str], instance: Instance) -> bool:
    """tmuxguard's own server, its anchor and its control client stay as long as the daemon."""
    return argv == ["cat"] or str(instance.tmux_socket) in argv


def _tmux(socket: Path, *args: str) -> list[str]:
    argv = ["tmux", "-S", str(socket), *args]
    return subprocess.run(argv, capture_output=True, text=True, check=False).stdout.split()
