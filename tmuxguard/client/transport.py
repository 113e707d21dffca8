"""How a client's bytes reach the daemon, with or without an event loop.

The client is written once, as coroutines. Over `Blocking` they never suspend, so `Guard` can run
them to their end with no loop, and without importing asyncio, which takes longer than most calls.
"""

import os
import socket
import sys
import time
from collections.abc import Callable, Coroutine
from typing import Any, Protocol
lazy import asyncio
lazy import select
lazy import subprocess

from tmuxguard.core.errors import UnavailableError
from tmuxguard.instance import Instance

# The daemon outlives whoever starts it and serves others, so it gets none of their secrets.
_DAEMON_VARIABLES = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TMUX_TMPDIR", "TZ", "LANG", "LC_ALL"),
    *("LC_CTYPE", "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "TERMINFO"),
    *("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"),
)
_NOT_SETTINGS = ("TMUXGUARD_TOKEN", "TMUXGUARD_AGENT", "TMUXGUARD_REMOTE_PROGRAM")
MAX_LINE_BYTES = 1 << 30


class Connection(Protocol):
    async def send(self, data: bytes) -> None: ...

    async def receive(self, timeout: float | None) -> bytes:
        """A line; less than a line if the daemon has gone. Raises TimeoutError."""

    def close(self) -> None: ...


class Transport(Protocol):
    async def connect(self, path: str) -> Connection: ...

    async def offload[T](self, work: Callable[[], T]) -> T:
        """Run something that blocks."""

    async def ready(self, sock: socket.socket, timeout: float, *, writing: bool = False) -> bool:
        """Whether the socket can be read, or written, before the timeout."""

    async def sleep(self, seconds: float) -> None: ...


class Blocking:
    async def connect(self, path: str) -> Connection:
        return _BlockingConnection(path)

    async def offload[T](self, work: Callable[[], T]) -> T:
        return work()

    async def ready(self, sock: socket.socket, timeout: float, *, writing: bool = False) -> bool:
        poller = select.poll()
        poller.register(sock, select.POLLOUT if writing else select.POLLIN)
        return bool(poller.poll(1000 * timeout))

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251


def finish[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that awaits only `Blocking`."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    raise AssertionError("a coroutine suspended on the blocking transport")


class _BlockingConnection:
    def __init__(self, path: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._lines = self._socket.makefile("rb")
        try:
            self._socket.connect(path)
        except OSError:
            self.close()
            raise

    async def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    async def receive(self, timeout: float | None) -> bytes:
        if timeout != self._socket.gettimeout():
            self._socket.settimeout(timeout)
        return self._lines.readline()

    def close(self) -> None:
        self._lines.close()
        self._socket.close()


class Awaiting:
    async def connect(self, path: str) -> Connection:
        return _AwaitingConnection(*await asyncio.open_unix_connection(path, limit=MAX_LINE_BYTES))

    async def offload[T](self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work)

    async def ready(self, sock: socket.socket, timeout: float, *, writing: bool = False) -> bool:
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        (loop.add_writer if writing else loop.add_reader)(sock, ready.set)
        try:
            async with asyncio.timeout(timeout):
                await ready.wait()
        except TimeoutError:
            pass
        finally:
            (loop.remove_writer if writing else loop.remove_reader)(sock)
        return ready.is_set()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


class _AwaitingConnection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def send(self, data: bytes) -> None:
        self._writer.write(data)
        await self._writer.drain()

    async def receive(self, timeout: float | None) -> bytes:
        async with asyncio.timeout(timeout):
            return await self._reader.readline()

    def close(self) -> None:
        self._writer.close()


def setting_variables() -> dict[str, str]:
    ours = (name for name in os.environ if name.startswith("TMUXGUARD_"))
    return {name: os.environ[name] for name in ours if name not in _NOT_SETTINGS}


def start_daemon(instance: Instance) -> None:
    """Return when a daemon answers, whether or not it is the one that this call started."""
    env = {k: v for k, v in os.environ.items() if k in _DAEMON_VARIABLES or k.startswith("XDG_")}
    env |= setting_variables() | ({"TMUXGUARD_HOME": str(instance.home)} if instance.chosen else {})
    complaint = subprocess.run(
        [sys.executable, "-P", "-m", "tmuxguard.daemon"],
        env=env,
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        check=False,
    ).stdout
    if complaint.strip() and not instance.socket.exists():
        raise UnavailableError(complaint.decode(errors="replace").strip().splitlines()[-1])
