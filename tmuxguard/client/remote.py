"""Requests to the daemon on another machine, asked again when the connection drops."""

import os
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from tmuxguard.client.channel import Channel, Exchange
from tmuxguard.client.ssh import HostDownError, Ssh
from tmuxguard.client.transport import Connection, Transport
from tmuxguard.client.viewing import View
from tmuxguard.core.codec import Json, dumps
from tmuxguard.core.errors import UnsettledError, WaitTimeoutError
from tmuxguard.core.reports import AgentInfo
from tmuxguard.instance import Instance
from tmuxguard.operations.base import Effect
from tmuxguard.operations.declared import Place

PROGRAM_VARIABLE = "TMUXGUARD_REMOTE_PROGRAM"
# For how long a host that has dropped an operation is tried. Others report it as down at once.
_PATIENCE = frozendict(wait=600.0, events=600.0, send=60.0, run=60.0)
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 5.0


class RemoteChannel(Channel):
    """`choice` holds `socket_name`, `socket_path` and `home`, for the relay to resolve."""

    def __init__(self, transport: Transport, host: str, program: str | None, choice: Json) -> None:
        super().__init__(transport, Instance(), "")
        program = program or os.environ.get(PROGRAM_VARIABLE) or "tmuxguard"
        self._ssh = Ssh(host, program, transport)
        self._choice = {name: os.fspath(value or "") for name, value in choice.items()}
        self._peer, self._log = f"the connection to {host}", f"daemon.log on {host}"
        self._reached = False

    def place(self, cwd: str | os.PathLike[str] | None) -> Place:
        return {"cwd": os.fspath(cwd or "."), "env": {}, "umask": 0}  # the relay puts in its own

    def view(self, agent: AgentInfo) -> View:
        super().view(agent)  # refuses a headless run
        flags = {"-L": self._choice["socket_name"], "-S": self._choice["socket_path"]}
        words = [word for flag, value in flags.items() if value for word in (flag, value)]
        home = ["--home", self._choice["home"]] if self._choice["home"] else []
        argv = self._ssh.argv(["-t"], [*words, "attach", *home, "--", agent.id])
        return View(argv, self._ssh.env(), takes_terminal=True)

    def close(self) -> None:
        self._ssh.hang_up()

    async def daemon_gone(self) -> None:
        """The relay has waited for that."""

    async def _exchange(self, exchange: Exchange) -> AsyncGenerator[Json]:
        about = exchange.asked.about
        # The wait that follows a send is as much under way as one that has been asked for.
        following = about.effect is Effect.FOLLOWS and self._reached
        sent, lost_at, pause = -1, 0.0, _FIRST_PAUSE
        while True:
            try:
                async with aclosing(super()._exchange(exchange)) as replies:
                    async for reply in replies:
                        yield reply
                return
            except HostDownError as down:
                if not (exchange.sent or following):
                    raise
                if exchange.sent > sent:  # the host has been up since it was last lost
                    sent, lost_at, pause = exchange.sent, time.monotonic(), _FIRST_PAUSE
                if (left := exchange.args().get("timeout")) == 0:
                    raise WaitTimeoutError(f"the timeout passed, and {down}") from None
                if time.monotonic() >= lost_at + _PATIENCE.get(about.name, 0):
                    if exchange.leaves_doubt(down):
                        raise UnsettledError(f"{down}; {exchange.asked.doubt()}") from None
                    raise
            await self.transport.sleep(min(pause, left or pause))
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _request(self, op: str, args: Json, *, start: bool) -> bytes:
        return dumps({"op": op, "args": args, "start": start, **self._choice}).encode() + b"\n"

    async def _connect(self, *, start: bool) -> Connection:
        connection = await self._ssh.connect()
        self._reached = True
        return connection
