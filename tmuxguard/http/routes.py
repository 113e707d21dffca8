"""A route for each operation that declares one. Only a few have behaviour of their own."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from starlette.requests import Request
from starlette.responses import Response

from tmuxguard.client.guard import AsyncGuard
from tmuxguard.core.codec import Json
from tmuxguard.core.errors import GuardError, RefusedError, WaitTimeoutError
from tmuxguard.core.events import Blocked, Completion, Limited
from tmuxguard.core.text import MAX_PROMPT_BYTES
from tmuxguard.http.problems import JsonResponse, problem, problem_of
from tmuxguard.http.stream import EventStream
from tmuxguard.operations import declared as ops
from tmuxguard.operations.forms import KINDS, Form, InvalidError, Kind, build, public_arguments

_NAME = re.compile(r"[^\x00-\x1f\x7f\ud800-\udfff]{1,256}")


@dataclass(frozen=True)
class Pending:
    """The wait's timeout passed. The turn goes on."""

    turn: str
    type: Literal["pending"] = "pending"


class Route:
    """A POST takes its arguments as a JSON body, and a GET in the query."""

    drops_unknown_parameters = True

    def __init__(self, kind: Kind, guard: AsyncGuard) -> None:
        self.kind, self._guard = kind, guard
        self.method, self.path = str(kind.about.route).split()
        self.in_path = re.findall(r"{(\w+)}", self.path)
        self.form = Form(kind.__name__, public_arguments(kind, [*self.in_path, "turns"]))
        self.has_body = self.method == "POST" and bool(self.form.fields)

    def results(self) -> dict[int, Any]:
        return {200: self.kind.result}

    async def serve(self, request: Request) -> Response:
        try:
            given = await self._read(request) | request.path_params
            for name in ("agent", "turn"):
                if given.get(name) is not None and not _NAME.fullmatch(given[name]):
                    raise InvalidError(
                        f"{name}: it is empty, is too long or holds a control character"
                        " (in a path, write % as %25)"
                    )
            if "turn" in given and self.kind is not ops.Turn:  # it may name an agent
                given["turn"] = (await self._guard.turn(given["turn"])).id
            return await self._answer(given)
        except GuardError as error:
            return problem_of(error)

    async def _read(self, request: Request) -> Json:
        if not self.has_body:
            query = dict(request.query_params)
            if self.drops_unknown_parameters:
                query = {name: query[name] for name in query if name in self.form.fields}
            return self.form.read(query, "the query", strict=False)
        try:
            body = json.loads((await request.body()).decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise InvalidError(f"the body is not JSON: {error}") from None
        return self.form.read(body, "the body")

    async def _answer(self, given: Json) -> Response:
        asked = build(self.kind, given, self._guard.channel.place)
        return JsonResponse(await self._guard.call(asked))


class _Send(Route):
    def results(self) -> dict[int, Any]:
        return {202: self.kind.result}

    async def _answer(self, given: Json) -> Response:
        try:
            queued = await self._guard.call(ops.Send(**given))
        except RefusedError as error:
            if len(given["text"].encode(errors="replace")) > MAX_PROMPT_BYTES:
                return problem(413, str(error))
            raise
        return JsonResponse(queued, 202, {"Location": f"/api/turns/{queued.turn}"})


class _Wait(Route):
    """Wait for the turn's completion, whatever its status, or for a dialog or a limit."""

    drops_unknown_parameters = False  # a misspelt `timeout` would be a wait without end

    def results(self) -> dict[int, Any]:
        return {200: Completion | Blocked | Limited, 202: Pending}

    async def _answer(self, given: Json) -> Response:
        turn = given.pop("turn")
        try:
            async for item in self._guard.stream(ops.Wait(turns=[turn], **given)):
                last = item
        except WaitTimeoutError:
            return JsonResponse(Pending(turn), 202)
        return JsonResponse(last)


class _Events(Route):
    """The journal, as server-sent events. An event's `id` is its `seq`, and its name its `type`."""

    async def _read(self, request: Request) -> Json:
        given = await super()._read(request)
        if (last := request.headers.get("Last-Event-ID")) is None:
            return given
        return self.form.read(given | {"since": last}, "Last-Event-ID", strict=False)

    async def _answer(self, given: Json) -> Response:
        return EventStream(self._guard.event_records(**given))


_OWN: frozendict[Kind, type[Route]] = frozendict(
    {ops.Send: _Send, ops.Wait: _Wait, ops.Events: _Events}
)


def all_routes(guard: AsyncGuard) -> list[Route]:
    return [_OWN.get(kind, Route)(kind, guard) for kind in KINDS if kind.about.route]
