"""The daemon's socket. A connection carries one request and its answer, as lines of JSON.

→ {"op": NAME, "args": {...}, "server": SOCKET, "env": {...}, "installation": [...]}
← {"item": ...}                      any number, from an operation that streams
← {"result": ...}                    or {"error": CLASS, "message": TEXT}
← {"restarting": true}               instead of all that: nothing was done, so ask again
"""

import asyncio
import inspect
import json
import logging
import time
from collections.abc import Callable
from contextlib import aclosing, suppress

from tmuxguard.core import errors
from tmuxguard.core.codec import Json, dumps
from tmuxguard.daemon.agents.caller import Caller
from tmuxguard.daemon.agents.fleet import Fleet
from tmuxguard.daemon.operations.handlers import Encoded, Operations
from tmuxguard.instance import installation
from tmuxguard.settings import Settings, load_settings

MAX_REQUEST_BYTES = 16 << 20


class Service:
    def __init__(self, fleet: Fleet, leave: Callable[[], None]) -> None:
        self.clients = 0
        self.served_at = 0.0
        self._fleet, self._leave = fleet, leave
        self._installation = installation()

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
        try:
            if request["op"] == "shutdown" or self._outdated(request):
                self._leave()
                reply = {"result": None} if request["op"] == "shutdown" else {"restarting": True}
            else:
                reply = {"result": await self._perform(request, writer)}
        except ConnectionError:
            return
        except errors.GuardError as error:
            kind = next(k for k in type(error).__mro__ if k.__module__ == errors.__name__)
            reply = {"error": kind.__name__, "message": str(error)}
        except Exception as error:
            logging.getLogger(__name__).exception("%s failed", request.get("op"))
            message = f"internal error ({error!r}); see {self._fleet.context.instance.log}"
            reply = {"error": errors.UnavailableError.__name__, "message": message}
        writer.write(dumps(reply).encode() + b"\n")

    async def _perform(self, request: Json, writer: asyncio.StreamWriter) -> object:
        name, config = request["op"], self._fleet.context.instance.config
        if name.startswith("_") or not hasattr(Operations, name):
            raise errors.RefusedError(f"this daemon has no operation {name!r}")
        settings = Settings() if name == "status" else load_settings(config, request["env"])
        operations = Operations(self._fleet, Caller(request["server"], settings))
        work = getattr(operations, name)(**request["args"])
        if not inspect.isasyncgen(work):
            return await work
        async with aclosing(work) as stream:
            async for item in stream:
                items = item.items if isinstance(item, Encoded) else [dumps(item)]
                writer.write("".join(f'{{"item": {item}}}\n' for item in items).encode())
                await writer.drain()
        return None

    def _outdated(self, request: Json) -> bool:
        """Whether the client is of a later install. An older one must not start a tug of war."""
        version, place, installed = request["installation"]
        ours, our_place, we_were_installed = self._installation
        replaced = installed > we_were_installed and (version != ours or place == our_place)
        return bool(replaced) and not self._fleet.context.runs  # a run would end with us


async def _hang_up(reader: asyncio.StreamReader) -> None:
    with suppress(ConnectionError):
        while await reader.read(4096):
            pass
