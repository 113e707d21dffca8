"""Requests to the daemon: starting it when none runs, and asking again when it goes away."""

import json
import os
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, closing, suppress
from typing import Any
lazy import fcntl
lazy import logging

from tmuxguard.client.transport import Connection, Transport, setting_variables, start_daemon
from tmuxguard.core import errors
from tmuxguard.core.codec import Json, dumps
from tmuxguard.instance import Instance, installation
from tmuxguard.operations.base import Declared, Effect, Operation, Stream
lazy from tmuxguard.client.viewing import View, view_command
lazy from tmuxguard.core.reports import AgentInfo
lazy from tmuxguard.core.text import printable
lazy from tmuxguard.operations.declared import Place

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


class Exchange:
    """One request, over as many connections as it takes."""

    def __init__(self, asked: Declared[Any], *, start: bool) -> None:
        self.asked, self.start = asked, start
        """`start` is whether it may start a daemon."""
        self.sent = 0
        self.unanswered = False
        """Whether a daemon may have acted on it without saying so."""
        self.last_item: Any = None
        self._began = time.monotonic()

    def args(self) -> Json:
        return self.asked.resumed(self.last_item, time.monotonic() - self._began).on_the_wire()

    def leaves_doubt(self, error: errors.GuardError) -> bool:
        if self.asked.about.effect is Effect.FOLLOWS:
            return isinstance(error, errors.UnavailableError)
        return self.asked.about.effect.acts and self.unanswered


class Channel:
    def __init__(self, transport: Transport, instance: Instance, server: str) -> None:
        self.transport, self.instance, self.server = transport, instance, server
        self.warn: Callable[[str], object] = _log_warning
        """Is told of a mistake in the settings, once."""
        self._warning: str | None = None
        self._peer, self._log = "the daemon", str(instance.log)

    async def call[R](self, asked: Operation[R], *, start: bool = True) -> R:
        async with aclosing(self._replies(Exchange(asked, start=start))) as replies:
            return asked.decode((await anext(replies))["result"])

    def stream[R](self, asked: Stream[R]) -> AsyncGenerator[R]:
        return self.items(asked, asked.decode)

    async def items[T](self, asked: Stream[Any], decode: Callable[[Any], T]) -> AsyncGenerator[T]:
        exchange = Exchange(asked, start=True)
        async with aclosing(self._replies(exchange)) as replies:
            async for reply in replies:
                if "item" in reply:
                    exchange.last_item = reply["item"]
                    yield decode(reply["item"])

    def place(self, cwd: str | os.PathLike[str] | None) -> Place:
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

    async def _replies(self, exchange: Exchange) -> AsyncGenerator[Json]:
        try:
            async with aclosing(self._exchange(exchange)) as replies:
                async for reply in replies:
                    yield reply
        except errors.GuardError as error:
            if exchange.leaves_doubt(error):
                raise errors.unsettled(error, exchange.asked.doubt()) from None
            raise

    async def _exchange(self, exchange: Exchange) -> AsyncGenerator[Json]:
        about, start, tries = exchange.asked.about, exchange.start, 0
        within = None if isinstance(exchange.asked, Stream) else _ANSWERS_WITHIN
        while tries < _TRIES:
            with closing(await self._connect(start=start)) as connection:
                began, args, reply = time.monotonic(), exchange.args(), {}
                exchange.sent += 1
                with suppress(ConnectionError):
                    await connection.send(self._request(about.name, args, start=start))
                    while reply := await self._receive(connection, args.get("timeout", within)):
                        if "restarting" in reply:
                            break
                        yield reply
                        if "result" in reply:
                            return
            exchange.unanswered |= "restarting" not in reply
            if exchange.unanswered and about.effect is Effect.ONCE:
                raise errors.UnsettledError(f"{self._peer} went away; {exchange.asked.doubt()}")
            tries = tries + 1 if time.monotonic() < began + _AT_ONCE else 0
            await self.transport.sleep(_DIES_WITHIN)
        raise errors.UnavailableError(f"{self._peer} keeps going away; see {self._log}")

    async def _receive(self, connection: Connection, timeout: float | None) -> Json:
        """The next reply; empty if the daemon has gone."""
        try:
            line = await connection.receive(None if timeout is None else timeout + _GRACE)
        except TimeoutError:
            cause = "the daemon does not answer; it may be suspended"
            raise errors.WaitTimeoutError(cause) from None
        reply: Json = json.loads(line) if line.endswith(b"\n") else {}
        if (warning := reply.get("warning")) not in (None, self._warning, reply.get("message")):
            self._warning = warning
            self.warn(reply["warning"])
        if reply.get("error") == NotRunningError.__name__:  # from a relay
            raise NotRunningError(reply["message"])
        if "error" in reply:
            raise getattr(errors, reply["error"], errors.GuardError)(reply["message"])
        return reply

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


def _log_warning(text: str) -> None:
    """In a program that has not set up logging, such as the command, this goes to stderr."""
    logging.getLogger("tmuxguard").warning("tmuxguard: warning: %s", printable(text))
