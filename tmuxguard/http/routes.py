"""The routes. Each is one operation of the client, and its docstring goes into /openapi.json."""

from typing import Annotated

from fastapi import APIRouter, Depends, Header, Path, Query, Request

from tmuxguard.client.guard import AsyncGuard, AsyncTurn
from tmuxguard.core.errors import BlockedError, RefusedError, WaitTimeoutError
from tmuxguard.core.events import Blocked, Completion, TurnQueued
from tmuxguard.core.reports import AgentInfo, TurnInfo
from tmuxguard.core.text import MAX_PROMPT_BYTES
from tmuxguard.core.values import Dialog
from tmuxguard.http.bodies import (
    LONGEST_NAME,
    NAME_PATTERN,
    Answer,
    JsonResponse,
    Pending,
    Send,
    Target,
    Waiting,
)
from tmuxguard.http.problems import problem
from tmuxguard.http.stream import EventStream

_LAST_SEQ = 2**63 - 1

router = APIRouter(prefix="/api", generate_unique_id_function=lambda route: route.name)


async def _guard(request: Request) -> AsyncGuard:
    guard: AsyncGuard = request.app.state.guard
    return guard


_Guard = Annotated[AsyncGuard, Depends(_guard)]
_Subject = Annotated[
    str,
    Path(
        pattern=NAME_PATTERN,
        max_length=LONGEST_NAME,
        description="A turn's id; or an agent, for the last turn sent to it, else its open turn.",
    ),
]


@router.get("/sessions/active", response_model=list[AgentInfo])
async def list_agents(guard: _Guard) -> JsonResponse:
    """Every agent and headless run: the array of `tmuxguard ls --json`."""
    return JsonResponse(await guard.agents())


@router.post("/send", status_code=202, response_model=TurnQueued)
async def send(guard: _Guard, body: Send) -> JsonResponse:
    """Queue a turn, and return at once."""
    try:
        turn = await guard.send(**body.model_dump())
    except RefusedError as error:
        if len(body.text.encode(errors="replace")) > MAX_PROMPT_BYTES:
            return problem(413, str(error))
        raise
    return JsonResponse(turn.queued, 202, {"Location": f"{router.prefix}/turns/{turn.id}"})


@router.post("/answer", response_model=Dialog)
async def answer(guard: _Guard, body: Answer) -> JsonResponse:
    """Answer the agent's dialog, and return it once it has closed."""
    agent = await guard.agent(body.agent)
    return JsonResponse(await agent.answer(body.option, dialog=body.dialog, as_text=body.as_text))


@router.post("/interrupt", response_model=Completion | None)
async def interrupt(guard: _Guard, body: Target) -> JsonResponse:
    """End the agent's running turn, and give its completion; null if it was in no turn."""
    return JsonResponse(await (await guard.agent(body.agent)).interrupt())


@router.get("/turns/{turn}", response_model=TurnInfo)
async def get_turn(guard: _Guard, turn: _Subject) -> JsonResponse:
    """A turn as it stands, with its completion if it has ended."""
    return JsonResponse(await AsyncTurn(guard, turn).refresh())


@router.get(
    "/turns/{turn}/wait",
    response_model=Completion | Blocked,
    responses={202: {"model": Pending, "description": Pending.__doc__}},
)
async def wait(guard: _Guard, turn: _Subject, how: Annotated[Waiting, Query()]) -> JsonResponse:
    """Wait for the turn's completion, whatever its status, or for a dialog that holds it up."""
    found = await guard.turn(turn)
    try:
        limit = how.timeout and round(how.timeout, 3)
        return JsonResponse(await found.wait(limit, through_dialogs=how.through_dialogs))
    except BlockedError as blocked:
        return JsonResponse(blocked.event)
    except WaitTimeoutError:
        return JsonResponse(Pending(found.id), 202)


@router.post("/turns/{turn}/cancel", response_model=Completion)
async def cancel(guard: _Guard, turn: _Subject) -> JsonResponse:
    """Take the turn out of the queue, or interrupt it. One that has ended stays as it ended."""
    return JsonResponse(await (await guard.turn(turn)).cancel())


@router.get("/events")
async def events(
    guard: _Guard,
    since: Annotated[int, Query(ge=0, le=_LAST_SEQ, description="Only later events.")] = 0,
    follow: Annotated[bool, Query(description="Go on with events as they happen.")] = True,
    last_event_id: Annotated[
        int | None, Header(ge=0, le=_LAST_SEQ, description="Takes the place of `since`.")
    ] = None,
) -> EventStream:
    """The journal, as server-sent events. An event's `id` is its `seq`, and its name its `type`."""
    after = since if last_event_id is None else last_event_id
    return EventStream(guard.event_records(after, follow=follow))
