"""The control-mode link: one long-lived client, with captures on the same connection."""

import asyncio
import os
import time
from collections import Counter, deque
from contextlib import suppress

from tmuxguard.tmux.control import ControlParser, Output, Paused, Reply
from tmuxguard.tmux.link import ANSWER_WITHIN, Link, LinkError, Listener, TmuxError, decode
from tmuxguard.tmux.syntax import command

# A pane that writes more than this in a second is paused for a second, and sampled meanwhile.
FLOOD_BYTES = 4 << 20
FLOOD_PAUSE = 1.0

# A client that outlives us with output queued freezes the panes. So it starts beside a watchdog
# that reads our lifeline (given as standard error) and ends it if that breaks without a goodbye.
_WITH_WATCHDOG = '(read _ <&2 || kill $$) >/dev/null & exec "$@" 2>/dev/null'


class _Connection(asyncio.SubprocessProtocol):
    def __init__(self, link: ControlLink, lifeline: int) -> None:
        self.open = True
        self.attached: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._link, self._lifeline = link, lifeline
        self._parser = ControlParser(link.token)
        self._sentinel = f"{link.token}."
        self._requests: deque[asyncio.Future[list[Reply]]] = deque()
        self._replies: list[Reply] = []

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        stdin = transport.get_pipe_transport(0)
        assert isinstance(stdin, asyncio.WriteTransport)
        self._transport, self._stdin = transport, stdin

    def request(self, commands: str) -> asyncio.Future[list[Reply]]:
        # A line of commands gives any number of replies, so a line of its own marks their end.
        self._requests.append(asyncio.get_running_loop().create_future())
        self._stdin.write(os.fsencode(f"{commands}\ndisplay-message -p {self._sentinel}\n"))
        return self._requests[-1]

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if not self.attached.done():
            self.attached.set_result(None)
        for message in self._parser.feed(data):
            match message:
                case Output(pane, output):
                    self._link.pass_on(pane, output)
                case Reply([line]) if line == self._sentinel.encode():
                    request, replies, self._replies = self._requests.popleft(), self._replies, []
                    if not request.done():
                        request.set_result(replies)
                case Reply():
                    self._replies.append(message)
                case Paused(pane):
                    self._link.paused(pane)
                case _:
                    self.close()

    def process_exited(self) -> None:
        self.close()
        with suppress(OSError):
            os.write(self._lifeline, b"\n")
        os.close(self._lifeline)
        self._transport.close()

    def close(self) -> None:
        if not self.open:
            return
        self.open = False
        if not self.attached.done():
            self.attached.set_result(None)
        for request in self._requests:
            if not request.done():
                request.set_result([])
        with suppress(ProcessLookupError):
            self._transport.terminate()  # never SIGKILL, which can crash the server
        self._link.lost()


class ControlLink(Link):
    """Hears the panes of one session. After a detach, the next command attaches again."""

    def __init__(self, socket: str, session: str) -> None:
        super().__init__(socket)
        self._session = session
        self._connection: _Connection | None = None
        self._attaching = asyncio.Lock()
        self._listeners: dict[str, Listener] = {}
        self._paused: set[str] = set()
        self._written: Counter[str] = Counter()
        self._second = 0

    async def run(self, commands: str) -> list[str]:
        try:
            async with asyncio.timeout(ANSWER_WITHIN):
                connection = await self._connect()
                replies = await connection.request(commands) if connection.open else []
        except TimeoutError:
            raise LinkError(f"the tmux server at {self.socket} does not answer") from None
        if not replies:
            raise LinkError(f"no connection to the tmux server at {self.socket}")
        lines = decode(b"".join(line + b"\n" for reply in replies for line in reply.lines))
        if any(reply.failed for reply in replies):
            raise TmuxError(f"tmux: {lines[-1] if lines else 'a command failed'}")
        return lines

    async def listen(self, pane: str, key: str, listener: Listener) -> None:
        self._listeners[pane] = listener
        await self._connect()

    async def unlisten(self, pane: str, listener: Listener) -> None:
        if self._listeners.get(pane) is listener:
            del self._listeners[pane]

    def hears(self, pane: str) -> bool:
        connected = self._connection is not None and self._connection.open
        return connected and pane in self._listeners and pane not in self._paused

    @property
    def unused(self) -> bool:
        return not self._listeners

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def pass_on(self, pane: str, output: bytes) -> None:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._written = second, Counter()
        self._written[pane] += len(output)
        if listener := self._listeners.get(pane):
            listener.output(output)
        if self._written[pane] > FLOOD_BYTES and pane not in self._paused:
            self._flow(pane, "pause")  # never `off`, which stalls the pane and can crash tmux
            self.paused(pane)

    def paused(self, pane: str) -> None:
        self._paused.add(pane)
        if listener := self._listeners.get(pane):
            listener.missed()
        asyncio.get_running_loop().call_later(FLOOD_PAUSE, self._go_on, pane)

    def lost(self) -> None:
        self._paused.clear()
        for listener in self._listeners.values():
            listener.missed()

    def _go_on(self, pane: str) -> None:
        self._paused.discard(pane)
        self._flow(pane, "continue")
        if listener := self._listeners.get(pane):
            listener.missed()

    def _flow(self, pane: str, state: str) -> None:
        if self._connection and self._connection.open:
            self._connection.request(command("refresh-client", "-A", f"{pane}:{state}"))

    async def _connect(self) -> _Connection:
        async with self._attaching:  # commands wait: one during the handshake can crash tmux
            if not (self._connection and self._connection.open):
                # -E: leave the session's environment alone.
                attach = ["-C", "attach", "-E", "-f", "ignore-size,pause-after=2"]
                watched, lifeline = os.pipe()
                try:
                    _, self._connection = await asyncio.get_running_loop().subprocess_exec(
                        lambda: _Connection(self, lifeline),
                        *("/bin/sh", "-c", _WITH_WATCHDOG, "sh"),
                        *(*self.client, *attach, "-t", self._session),
                        stderr=watched,
                    )
                finally:
                    os.close(watched)
            await asyncio.shield(self._connection.attached)
            return self._connection
