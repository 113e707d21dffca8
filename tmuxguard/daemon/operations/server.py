"""The daemon's socket. A connection carries one request and its answer, as lines of JSON.

→ {"op": NAME, "args": {...}, "server": SOCKET, "env": {...}, "installation": [...]}
← {"item": ...}                      any number, from an operation that streams
← {"result": ...}                    or {"error": CLASS, "message": TEXT}
← {"restarting": true}               instead of all that: nothing was done, so ask again

The first reply adds a "warning" if the settings have a mistake.
"""

import asyncio
import json
import logging
import os
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from functools import cache

from tmuxguard.core import errors
from tmuxguard.core.codec import Json, dumps
from tmuxguard.core.reports import DaemonInfo
from tmuxguard.daemon.agents.fleet import Fleet
from tmuxguard.daemon.operations import agents, journal, turns
from tmuxguard.daemon.operations.call import Call, NotBegunError
from tmuxguard.instance import installation
from tmuxguard.operations import declared as ops
from tmuxguard.operations.base import Declared, Encoded, Handler, Stream
from tmuxguard.operations.forms import Form, arguments
from tmuxguard.settings import read_settings
from tmuxguard.version import VERSION

MAX_REQUEST_BYTES = 16 << 20
_BEGAN = time.time()


@ops.Status.handler
async def _status(call: Call, _: ops.Status) -> DaemonInfo:
    home, listed = str(call.context.instance.home), len(list(call.fleet.agents))
    return DaemonInfo(os.getpid(), VERSION, _BEGAN, home, listed, call.journal.seq)


HANDLERS = frozendict(
    (found.kind.about.name, found)
    for found in (_status, *(v for job in (agents, journal, turns) for v in vars(job).values()))
    if isinstance(found, Handler)
)


class Service:
    def __init__(self, fleet: Fleet, leave: Callable[[], None]) -> None:
        self.clients = 0
        self.served_at = 0.0
        self._fleet, self._leave = fleet, leave
        self._installation = installation()
        # The daemon keeps the variables of the command that started it, and later ones lack them.
        mistake = read_settings(None, os.environ)[1]
        self._mistake = mistake and f"{mistake}; the daemon has it until `tmuxguard daemon stop`"

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            self._fleet.context.spawn(self._serve(reader, writer))
        except RuntimeError:  # the daemon is leaving
            writer.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.clients += 1
        try:
            with suppress(ConnectionError, ValueError):
                request = json.loads(await reader.readline())
                async with asyncio.TaskGroup() as tasks:
                    answering = tasks.create_task(self._answer(request, writer))
                    hanging_up = tasks.create_task(_hang_up(reader))
                    answering.add_done_callback(lambda _: hanging_up.cancel())
                    hanging_up.add_done_callback(lambda _: answering.cancel())
        finally:
            self.clients, self.served_at = self.clients - 1, time.monotonic()
            writer.close()

    async def _answer(self, request: Json, writer: asyncio.StreamWriter) -> None:
        reply: Json
        warning: Json = {}
        try:
            if request["op"] == ops.Shutdown.about.name:
                self._leave()
                reply = {"result": None}
            elif self._outdated(request):
                self._leave()
                reply = {"restarting": True}
            else:
                call = Call(self._fleet, request["server"], request["env"])
                if mistake := call.mistake or self._mistake:
                    warning["warning"] = str(mistake)
                reply = {"result": await self._perform(call, _asked(request), writer, warning)}
        except ConnectionError:
            return
        except Exception as failure:
            error = self._explained(failure)
            kind = next(k for k in type(error).__mro__ if k.__module__ == errors.__name__)
            reply = {"error": kind.__name__, "message": str(error)}
        writer.write(dumps(reply | warning).encode() + b"\n")

    async def _perform(
        self, call: Call, asked: Declared[object], writer: asyncio.StreamWriter, warning: Json
    ) -> object:
        work = HANDLERS[asked.about.name].perform(call, asked)
        try:
            if isinstance(asked, Stream):
                await _write_items(work, writer, warning)
                return None
            return await work
        except errors.RefusedError, NotBegunError:
            raise
        except Exception as failure:
            if asked.about.effect.acts:
                raise errors.unsettled(self._explained(failure), asked.doubt()) from None
            raise

    def _explained(self, error: Exception) -> errors.GuardError:
        if isinstance(error, errors.GuardError):
            return error
        logging.getLogger(__name__).error("a request failed", exc_info=error)
        log = self._fleet.context.instance.log
        return errors.UnavailableError(f"internal error ({error!r}); see {log}")

    def _outdated(self, request: Json) -> bool:
        """Whether the client is of a later install. An older one must not start a tug of war."""
        version, place, installed = request["installation"]
        ours, our_place, we_were_installed = self._installation
        replaced = installed > we_were_installed and (version != ours or place == our_place)
        return bool(replaced) and not self._fleet.has_runs  # a run would end with us


def _asked(request: Json) -> Declared[object]:
    if not (handler := HANDLERS.get(name := request["op"])):
        raise errors.RefusedError(f"this daemon has no operation {name!r}")
    return handler.kind(**_form(name).read(request["args"], f"cannot `{name}`"))


@cache
def _form(name: str) -> Form:
    kind = HANDLERS[name].kind
    return Form(name, arguments(kind), kind.about.wire)


async def _write_items(
    stream: AsyncGenerator[object], writer: asyncio.StreamWriter, warning: Json
) -> None:
    async with aclosing(stream):
        async for item in stream:
            lines = []
            for text in item.items if isinstance(item, Encoded) else [dumps(item)]:
                more = f', "warning": {dumps(warning.pop("warning"))}' if warning else ""
                lines.append(f'{{"item": {text}{more}}}\n')
            writer.write("".join(lines).encode())
            await writer.drain()


async def _hang_up(reader: asyncio.StreamReader) -> None:
    with suppress(ConnectionError):
        while await reader.read(4096):
            pass
