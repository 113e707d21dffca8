"""Runs someone else's short command, which may hang, flood its output or never read its input."""

import asyncio
import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

_KEPT_BYTES = 4096
# Past this it is no longer read, and so waits for its time to run out.
_READ_BYTES = 1 << 20


@dataclass(frozen=True)
class Ran:
    status: int | None
    """None if its time ran out."""
    stdout: str
    stderr: str


async def run_bounded(argv: Sequence[str], seconds: float, stdin: bytes = b"") -> Ran:
    """Wait until it has exited and closed its output, or kill its process group. Raises OSError."""
    loop = asyncio.get_running_loop()
    transport, reader = await loop.subprocess_exec(_Reader, *argv, start_new_session=True)
    pipe = transport.get_pipe_transport(0)
    assert isinstance(pipe, asyncio.WriteTransport)
    status = None
    try:
        pipe.write(stdin)
        pipe.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(reader.done.wait(), seconds)
            status = transport.get_returncode()
    finally:
        if status is None:
            with suppress(OSError):
                os.killpg(transport.get_pid(), signal.SIGKILL)
            with suppress(TimeoutError):  # or closing would race the loop to collect it
                await asyncio.wait_for(reader.exited.wait(), 1)
        if pipe.get_write_buffer_size():
            pipe.abort()
        transport.close()
    return Ran(status, *(kept.decode(errors="replace") for kept in reader.kept.values()))


class _Reader(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.kept = {1: b"", 2: b""}
        self.exited, self.done = asyncio.Event(), asyncio.Event()
        self._read = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport = transport

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.kept[fd] = (self.kept[fd] + data)[-_KEPT_BYTES:]
        self._read += len(data)
        pipe = self._transport.get_pipe_transport(fd)
        if self._read > _READ_BYTES and isinstance(pipe, asyncio.ReadTransport):
            pipe.pause_reading()

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.done.set()
