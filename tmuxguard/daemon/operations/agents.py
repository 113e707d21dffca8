"""The handlers that list, start, stop, answer and look at agents."""

import asyncio
import time
from collections.abc import AsyncGenerator

from tmuxguard.core.codec import Json
from tmuxguard.core.errors import RefusedError, unsettling
from tmuxguard.core.reports import AgentInfo
from tmuxguard.core.testimony import STARTUP
from tmuxguard.core.values import Dialog, Status
from tmuxguard.daemon.agents import answering, preview, recorder, starting, stopping
from tmuxguard.daemon.agents.caller import Place
from tmuxguard.daemon.agents.supervisor import Supervisor
from tmuxguard.daemon.operations import branches
from tmuxguard.daemon.operations.call import Call, before_acting
from tmuxguard.daemon.operations.turns import stop_turn
from tmuxguard.operations import declared as ops
from tmuxguard.providers import get_provider
from tmuxguard.tmux.link import tmux_version


@ops.Agents.handler
async def agents(call: Call, _: ops.Agents) -> list[AgentInfo]:
    await call.fleet.refresh(call.server)
    return [worker.info for worker in call.fleet.workers]


@ops.Watch.handler
async def watch(call: Call, _: ops.Watch) -> AsyncGenerator[list[AgentInfo]]:
    await call.fleet.refresh(call.server)
    sent = None
    while True:
        changed = call.context.pulse.next()
        if (listing := [worker.info for worker in call.fleet.workers]) != sent:
            yield (sent := listing)
        await changed.wait()


@ops.Branches.handler
def follow_branches(call: Call, _: ops.Branches) -> AsyncGenerator[dict[str, str]]:
    return branches.follow(call.context)


@ops.Agent.handler
async def one_agent(call: Call, asked: ops.Agent) -> AgentInfo:
    return (await call.find(asked.agent)).info


@ops.Start.handler
async def start(call: Call, asked: ops.Start) -> AgentInfo:
    provider, name, reuse = asked.provider, asked.name, asked.reuse
    kind, where, starter = get_provider(provider), Place(**asked.place), call.fleet.starter
    if name is not None:
        starting.check_name(name)
        await call.context.pulse.until(lambda: name not in starter.names)
        alike = [worker] if (worker := call.fleet.live_named(name)) else []
        if alike and not (reuse and alike[0].record.provider == provider):
            raise RefusedError(
                f"a {alike[0].record.provider} agent is already named {name}; choose another"
                " name, stop it, or pass --reuse with its provider"
            )
    else:
        await call.context.pulse.until(lambda: not (reuse and starter.names))
        mine = (w for w in call.fleet.own.agents.values() if w.live and reuse)
        alike = [w for w in mine if (w.provider, w.record.cwd) == (kind, where.cwd)]
    if alike and isinstance(agent := alike[0], Supervisor):
        if agent.machine.turn:
            return agent.info
    else:
        with before_acting():
            tmux_version()
            call.journal.check()
        name = name or call.context.unique_name(provider, starter.names)
        agent = await starter.launch(kind, name, asked.args, where)
    with unsettling(f"{agent.record.name} has been launched: see `tmuxguard ls`"):
        await starting.until_ready(agent, trust=asked.trust, timeout=asked.timeout)
    if asked.args and not alike:
        agent.prompted_by = time.monotonic() + STARTUP
    return agent.info


@ops.Stop.handler
async def stop(call: Call, asked: ops.Stop) -> None:
    worker = await call.find(asked.agent)
    if isinstance(worker, Supervisor):
        await asyncio.shield(stopping.stop(worker, force=asked.force))
    elif not asked.force:
        raise RefusedError(f"{asked.agent} is in a turn; pass --force to stop it anyway")
    else:
        await stop_turn(call, worker, worker.open_turns[0], Status.CANCELLED)


@ops.Answer.handler
async def answer(call: Call, asked: ops.Answer) -> Dialog:
    found = await call.retained(asked.agent)
    return await answering.answer(found, str(asked.option), asked.dialog, as_text=asked.as_text)


@ops.Peek.handler
async def peek(call: Call, asked: ops.Peek) -> str:
    found = await call.retained(asked.agent)
    screen = await preview.screen_of(found)
    if asked.seen:
        found.mark_seen()
    return screen.capture if asked.styled else screen.text


@ops.Screens.handler
async def screens(call: Call, asked: ops.Screens) -> AsyncGenerator[str]:
    async for screen in preview.follow(await call.retained(asked.agent)):
        yield screen


@ops.Frame.handler
async def frame(call: Call, asked: ops.Frame) -> Json:
    return await recorder.current_frame(await call.retained(asked.agent))


@ops.Recording.handler
async def recording(call: Call, asked: ops.Recording) -> AsyncGenerator[Json]:
    with recorder.Recorder(await call.retained(asked.agent), asked.recording) as tap:
        async for entry in tap.entries():
            yield entry


@ops.FinishRecording.handler
async def finish_recording(call: Call, asked: ops.FinishRecording) -> bool:
    async with asyncio.timeout(asked.timeout):
        found = await call.retained(asked.agent)
    return recorder.finish_recording(found, asked.recording)
