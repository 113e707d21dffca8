"""The far end of an ssh connection: passes requests to this machine's daemon, as a local client."""

import asyncio
import json
import os
import sys
from contextlib import closing, suppress
from pathlib import Path

from tmuxguard.client import framing
from tmuxguard.client.channel import Channel
from tmuxguard.client.transport import MAX_LINE_BYTES, Awaiting
from tmuxguard.core.codec import Json, dumps
from tmuxguard.core.errors import GuardError
from tmuxguard.instance import Instance, user_server

# sshd can take hours to notice that a client has vanished.
_IDLE_EXIT = 300.0


async def serve() -> None:
    """Return when the client hangs up, or has long asked for nothing."""
    requests = _standard_input()
    try:
        async with asyncio.timeout(None) as idle, asyncio.TaskGroup() as tasks:
            beating = tasks.create_task(_beat())
            answering = tasks.create_task(_answer(framing.CANCEL, idle))
            while (line := await requests.readline()).endswith(b"\n"):
                answering.cancel()
                answering = tasks.create_task(_answer(line, idle))
            answering.cancel()
            beating.cancel()
    except* ConnectionError, TimeoutError:
        pass


def _standard_input() -> asyncio.StreamReader:
    # Not connect_read_pipe, which would make the output non-blocking too where they are one socket.
    reader, loop = asyncio.StreamReader(MAX_LINE_BYTES), asyncio.get_running_loop()

    def read() -> None:
        with suppress(ConnectionError):
            if data := os.read(0, 1 << 16):
                return reader.feed_data(data)
        loop.remove_reader(0)
        return reader.feed_eof()

    loop.add_reader(0, read)
    return reader


async def _beat() -> None:
    while True:
        _say(framing.BEAT)
        await asyncio.sleep(framing.BEAT_INTERVAL)


async def _answer(line: bytes, idle: asyncio.Timeout) -> None:
    idle.reschedule(None)
    if line == framing.PING:
        _say(framing.PONG)
    elif line != framing.CANCEL:
        try:
            last = await _Forwarder(json.loads(line)).forward()
        except GuardError as error:
            last = dumps({"error": type(error).__name__, "message": str(error)}).encode() + b"\n"
        _say(last)
    idle.reschedule(asyncio.get_running_loop().time() + _IDLE_EXIT)


class _Forwarder(Channel):
    def __init__(self, request: Json) -> None:
        path = request["socket_path"] and str(Path(request["socket_path"]).expanduser())
        server = user_server(request["socket_name"], path, os.environ)
        super().__init__(Awaiting(), Instance(request["home"]), server)
        self._op, self._args, self._start = request["op"], request["args"], request["start"]

    async def forward(self) -> bytes:
        """Pass on the items, and return the last reply. Only the client knows how to ask again."""
        if "place" in self._args:
            self._args["place"] = self.place(self._args["place"]["cwd"])
        line = b""
        with closing(await self._connect(start=self._start)) as daemon, suppress(ConnectionError):
            await daemon.send(self._request(self._op, self._args, start=self._start))
            while (line := await daemon.receive(None)).startswith(b'{"item"'):
                _say(line if line.endswith(b"\n") else framing.BEAT)
        if self._op == "shutdown":
            await self.daemon_gone()
        whole = line.endswith(b"\n") and not line.startswith(b'{"item"')
        return line if whole else framing.GONE


def _say(line: bytes) -> None:
    sys.stdout.buffer.write(framing.MARK + line)
    sys.stdout.buffer.flush()
