"""The handlers that queue, follow, explain and end turns."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator
from typing import Any

from tmuxguard.core.errors import NotFoundError, WaitTimeoutError
from tmuxguard.core.events import Blocked, Completion, Limited, TurnQueued
from tmuxguard.core.messages import Send
from tmuxguard.core.reports import AgentInfo, Explanation, TurnInfo
from tmuxguard.core.text import refusal
from tmuxguard.core.turn import Bounds
from tmuxguard.core.values import Origin, Phase, Status
from tmuxguard.daemon.agents import explain, starting
from tmuxguard.daemon.agents.agent import AnyAgent
from tmuxguard.daemon.agents.headless import Run
from tmuxguard.daemon.agents.place import Place
from tmuxguard.daemon.agents.roster import new_agent_id
from tmuxguard.daemon.journal.rows import AgentRecord
from tmuxguard.daemon.operations.call import TURN_ID, Call, before_acting
from tmuxguard.operations import declared as ops
from tmuxguard.providers import get_provider

# An idle agent is handed the prompt within this time, and one sync then serves for both steps.
_SHARES_SYNC = 0.005


@ops.Send.handler
async def send(call: Call, asked: ops.Send) -> TurnQueued:
    queued = await _queue_send(call, asked)
    await asyncio.sleep(_SHARES_SYNC)
    await call.journal.sync()
    return queued


@ops.Run.handler
async def run(call: Call, asked: ops.Run) -> TurnQueued:
    queued = _queue_run(call, asked)
    await call.journal.sync()
    return queued


async def _queue_send(call: Call, asked: ops.Send) -> TurnQueued:
    prompt, command, key = asked.text, asked.command, asked.idempotency_key
    try:
        found = await call.retained(asked.agent)
    except NotFoundError:
        if earlier := _repeated(call, asked):
            return earlier
        raise
    if earlier := _repeated(call, asked, agent=found.record.name):
        return earlier
    if not found.live or found.machine.gate.closed:
        raise refusal(f"{found.record.name} has exited")
    (found.provider.as_command if command else found.provider.defuse)(prompt)  # may refuse
    bounds = call.settings.bounds(asked.ceiling, asked.stall_after)
    with before_acting():
        return found.queue(Send(asked.turn, prompt, command, key, bounds))


def _queue_run(call: Call, asked: ops.Run) -> TurnQueued:
    kind, where = get_provider(asked.provider), Place(**asked.place)
    turn, provider, resume = asked.turn, kind.name, asked.resume
    if earlier := _repeated(call, asked, provider=provider):
        return earlier
    if resume is not None and not re.fullmatch(r"\w[\w.:-]*", resume):
        raise refusal(f"{resume!r} is not the id of a conversation")
    if writer := call.context.conversations.writer(resume):
        raise refusal(f"{writer} is in a turn of that conversation; wait for it")
    record = AgentRecord(new_agent_id(), f"run-{turn[2:8]}", provider, where.cwd, started=True)
    launch = kind.headless(asked.args, resume, where.env, where.cwd)
    orders = where.orders(kind, launch, record.id, pane=False)
    stall_after = asked.stall_after or call.settings.stall_after
    bounds = Bounds(stall_after, ceiling=asked.ceiling or call.settings.ceiling)
    with before_acting():
        call.journal.record(record, None)
        run = Run(call.context, record, kind, orders, retries=asked.retries, resume=resume)
        call.fleet.add_run(run)
        return run.queue(Send(turn, asked.text, key=asked.idempotency_key, bounds=bounds))


@ops.Turn.handler
async def one_turn(call: Call, asked: ops.Turn) -> TurnInfo:
    """For an agent: the last turn sent to it, else its latest."""
    where: dict[str, Any] = {"id": asked.turn}
    if not TURN_ID.fullmatch(asked.turn):
        where = await call.turns_of(asked.turn)
        if agent := call.fleet.agents.by_id.get(where.get("agent_id", "")):
            await starting.until_first_turn(agent)
    found = call.journal.turns(1, **where, origin=Origin.SENT) or call.journal.turns(1, **where)
    if not found:
        of = "" if "id" in where else "of "
        raise NotFoundError(f"the journal holds no turn {of}{asked.turn}")
    return found[0]


@ops.Wait.handler
async def wait(
    call: Call, asked: ops.Wait
) -> AsyncGenerator[AgentInfo | Completion | Blocked | Limited]:
    deadline = None if asked.timeout is None else time.monotonic() + asked.timeout
    owners = {turn: call.owner(turn) for turn in asked.turns}
    first, sent = asked.turns[0], None
    while True:
        changed = call.context.pulse.next()
        if event := _first_news(call, owners, asked):
            yield event
            return
        call.journal.check()
        if (agent := owners[first]) and agent.info != sent:
            yield (sent := agent.info)
        try:
            async with asyncio.timeout_at(deadline):
                await changed.wait()
        except TimeoutError:
            raise WaitTimeoutError(f"the timeout passed with {first} still open") from None


@ops.Explain.handler
async def explain_subject(call: Call, asked: ops.Explain) -> Explanation:
    if not TURN_ID.fullmatch(asked.subject):
        return (await call.find(asked.subject)).explain()
    if opened := call.open(asked.subject):
        agent, turn = opened
        return agent.explain(turn)
    return explain.explain_finished(_completion(call, asked.subject))


@ops.Interrupt.handler
async def interrupt(call: Call, asked: ops.Interrupt) -> Completion | None:
    agent = await call.find(asked.agent)
    turn = next((turn for turn in agent.machine.turns.open if turn.phase is not Phase.QUEUED), None)
    if turn is None:
        return None
    await agent.end_turn(turn, Status.INTERRUPTED)
    return _completion(call, turn.id)


@ops.Cancel.handler
async def cancel(call: Call, asked: ops.Cancel) -> Completion:
    if opened := call.open(asked.turn):
        agent, turn = opened
        await agent.end_turn(turn, Status.CANCELLED)
    return _completion(call, asked.turn)


@ops.Withdraw.handler
async def withdraw(call: Call, asked: ops.Withdraw) -> bool:
    agent = call.owner(asked.turn)
    return agent is not None and agent.withdraw(asked.turn)


def _repeated(call: Call, asked: ops.Send | ops.Run, **same: str) -> TurnQueued | None:
    """The event that queued this turn, if it has been asked for before."""
    turn, key = asked.turn, asked.idempotency_key
    if key is not None and (earlier := call.journal.keyed(key)):
        others = [f"the {n} {was}" for n in same if (was := getattr(earlier, n)) != same[n]]
        if earlier.prompt != asked.text or others:
            other = others[0] if others else "other text"
            raise refusal(f"the key {key!r} was used for {other}, in {earlier.id}")
        if earlier.id != turn and (opened := call.open(earlier.id)):
            opened[1].shared = True
        turn = earlier.id
    event = call.journal.event(turn, TurnQueued.type)
    return event if isinstance(event, TurnQueued) else None


def _first_news(
    call: Call, owners: dict[str, AnyAgent | None], asked: ops.Wait
) -> Completion | Blocked | Limited | None:
    if done := [event for turn in owners if (event := call.journal.completion(turn))]:
        first = min(done, key=lambda event: event.seq)
        if agent := owners[first.turn or ""]:
            agent.collected(first.turn)
        return first
    stops_at = {"dialogs": not asked.through_dialogs, "limits": not asked.through_limits}
    found = (agent.obstacle(turn, **stops_at) for turn, agent in owners.items() if agent)
    return next(filter(None, found), None)


def _completion(call: Call, turn: str) -> Completion:
    call.journal.check()
    if not (completion := call.journal.completion(turn)):
        raise NotFoundError(f"the journal holds no end of {turn}")
    return completion
