"""Requests to the daemon: starting it when none runs, and asking again when it goes away."""

import fcntl
import json
import os
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, closing, suppress
from typing import TYPE_CHECKING, Any

from tmuxguard.client.transport import Connection, Transport, setting_variables, start_daemon
from tmuxguard.core import errors
from tmuxguard.core.codec import Json, dumps
from tmuxguard.instance import Instance, installation

if TYPE_CHECKING:
    from tmuxguard.client.viewing import View
    from tmuxguard.core.reports import AgentInfo

# A daemon that goes away this many times running, each time at once, will not stay.
_TRIES = 5
_AT_ONCE = 1.0
# A killed daemon's socket still takes connections for a moment, and each would count as a try.
_DIES_WITHIN = 0.05
# How much longer than a request's own timeout the daemon may take to say that it has passed.
_GRACE = 3.0
# A request that has no timeout of its own, and waits for no turn, takes far less than this.
_ANSWERS_WITHIN = 60.0
_INSTALLATION = installation()


class NotRunningError(errors.UnavailableError):
    pass


class Channel:
    def __init__(self, transport: Transport, instance: Instance, server: str) -> None:
        self.transport, self.instance, self.server = transport, instance, server
        self._peer, self._log = "the daemon", str(instance.log)

    async def call(self, op: str, *, once: bool = False, start: bool = True, **args: object) -> Any:
        """`once` is for a request that must not be repeated if its answer is lost."""
        exchange = self._exchange(op, lambda: args, once=once, start=start, within=_ANSWERS_WITHIN)
        async with aclosing(exchange) as replies:
            return (await anext(replies))["result"]

    async def stream(self, op: str, args: Callable[[], Json]) -> AsyncGenerator[Any]:
        """`args` is asked again at each reconnection, and so can say where to resume."""
        async with aclosing(self._exchange(op, args, once=False, start=True)) as replies:
            async for reply in replies:
                if "item" in reply:
                    yield reply["item"]

    def place(self, cwd: str | os.PathLike[str] | None) -> Json:
        """Where and as whom the daemon should launch an agent."""
        try:
            folder = os.path.realpath(os.path.expanduser(cwd or "."))  # noqa: PTH111
        except FileNotFoundError:
            raise errors.RefusedError("the current directory no longer exists") from None
        except ValueError:
            raise errors.RefusedError(f"{cwd!r} cannot name a directory") from None
        os.umask(umask := os.umask(0o077))
        return {"cwd": folder, "env": dict(os.environ), "umask": umask}

    def view(self, agent: AgentInfo) -> View:
        """The command that takes a person from here to the agent's pane."""
        from tmuxguard.client.viewing import view_command

        return view_command(agent)

    def close(self) -> None:
        """Drop what is kept between requests. The channel stays usable."""

    async def daemon_gone(self) -> None:
        """Return when no daemon holds the instance's lock."""

        def wait() -> None:
            deadline = time.monotonic() + 10
            with suppress(FileNotFoundError), self.instance.lock.open() as lock:
                while time.monotonic() < deadline and not self.instance.socket.exists():
                    with suppress(BlockingIOError):
                        return fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    time.sleep(0.005)
            return None

        await self.transport.offload(wait)

    async def _exchange(
        self,
        op: str,
        args: Callable[[], Json],
        *,
        once: bool,
        start: bool,
        within: float | None = None,
    ) -> AsyncGenerator[Json]:
        tries = 0
        while tries < _TRIES:
            with closing(await self._connect(start=start)) as connection:
                began, given, reply = time.monotonic(), args(), {}
                timeout = given.get("timeout", within)
                with suppress(ConnectionError):
                    await connection.send(self._request(op, given, start=start))
                    while reply := await _receive(connection, timeout):
                        if "restarting" in reply:
                            break
                        yield reply
                        if "result" in reply:
                            return
            if once and "restarting" not in reply:
                raise errors.UnsettledError(
                    f"{self._peer} went away during `{op}`; see `tmuxguard ls`"
                )
            tries = tries + 1 if time.monotonic() < began + _AT_ONCE else 0
            await self.transport.sleep(_DIES_WITHIN)
        raise errors.UnavailableError(f"{self._peer} keeps going away; see {self._log}")

    def _request(self, op: str, args: Json, *, start: bool) -> bytes:
        about = {"server": self.server, "env": setting_variables()}
        # A request that will start no daemon must not make one step down.
        about_us = {"installation": _INSTALLATION if start else ["", "", 0]}
        return dumps({"op": op, "args": args, **about, **about_us}).encode() + b"\n"

    async def _connect(self, *, start: bool) -> Connection:
        path = str(self.instance.socket)
        for _ in range(_TRIES):
            try:
                if self.instance.run.lstat().st_uid != os.getuid():
                    self.instance.prepare()  # refuses, and says why
                return await self.transport.connect(path)
            except FileNotFoundError, NotADirectoryError, ConnectionError:
                if not start:
                    raise NotRunningError("the daemon is not running") from None
            except OSError as error:
                raise errors.UnavailableError(f"cannot reach {path}: {error.strerror}") from error
            await self.transport.offload(lambda: start_daemon(self.instance))
        raise errors.UnavailableError(f"the daemon does not start; see {self._log}")


async def _receive(connection: Connection, timeout: float | None) -> Json:
    """The next reply; empty if the daemon has gone."""
    try:
        line = await connection.receive(None if timeout is None else timeout + _GRACE)
    except TimeoutError:
        raise errors.WaitTimeoutError("the daemon does not answer; it may be suspended") from None
    reply: Json = json.loads(line) if line.endswith(b"\n") else {}
    if reply.get("error") == NotRunningError.__name__:  # from a relay
        raise NotRunningError(reply["message"])
    if "error" in reply:
        raise getattr(errors, reply["error"], errors.GuardError)(reply["message"])
    return reply
