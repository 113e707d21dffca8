"""The handlers that list, start, stop, answer and look at agents."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from tmuxguard.core.codec import Json
from tmuxguard.core.errors import RefusedError, unsettling
from tmuxguard.core.pane_state import STARTUP
from tmuxguard.core.reports import AgentInfo
from tmuxguard.core.values import Dialog
from tmuxguard.daemon.agents import answering, preview, recorder, starting
from tmuxguard.daemon.agents.place import Place
from tmuxguard.daemon.operations import branches
from tmuxguard.daemon.operations.call import Call, before_acting
from tmuxguard.operations import declared as ops
from tmuxguard.providers import get_provider
from tmuxguard.tmux.link import tmux_version


@ops.Agents.handler
async def agents(call: Call, _: ops.Agents) -> list[AgentInfo]:
    await call.fleet.refresh(call.server)
    return [agent.info for agent in call.fleet.agents]


@ops.Watch.handler
async def watch(call: Call, _: ops.Watch) -> AsyncGenerator[list[AgentInfo]]:
    await call.fleet.refresh(call.server)
    sent = None
    while True:
        changed = call.context.pulse.next()
        if (listing := [agent.info for agent in call.fleet.agents]) != sent:
            yield (sent := listing)
        await changed.wait()


@ops.Branches.handler
def follow_branches(call: Call, _: ops.Branches) -> AsyncGenerator[dict[str, str]]:
    return branches.follow(call.fleet)


@ops.Agent.handler
async def one_agent(call: Call, asked: ops.Agent) -> AgentInfo:
    return (await call.find(asked.agent)).info


@ops.Start.handler
async def start(call: Call, asked: ops.Start) -> AgentInfo:
    name, reuse = asked.name, asked.reuse
    kind, where, starter = get_provider(asked.provider), Place(**asked.place), call.fleet.starter
    if name is not None:
        starting.check_name(name)
        await call.context.pulse.until(lambda: name not in starter.names)
        named = call.fleet.agents.named(name)
        mine = [agent for agent in call.fleet.panes if agent is named and agent.live]
        if named and not named.record.exited and not (reuse and mine and named.provider is kind):
            raise RefusedError(
                f"a {named.record.provider} agent is already named {name}; choose another name,"
                " stop it, or pass --reuse with its provider"
            )
    else:
        await call.context.pulse.until(lambda: not (reuse and starter.names))
        mine = [agent for agent in call.fleet.own.agents.values() if agent.live and reuse]
        mine = [agent for agent in mine if (agent.provider, agent.record.cwd) == (kind, where.cwd)]
    if mine:
        agent = mine[0]
        if agent.machine.turns.foreground:
            return agent.info
    else:
        with before_acting():
            tmux_version()
            call.journal.check()
        name = name or call.fleet.agents.unique_name(kind.name, starter.names)
        agent = await starter.launch(kind, name, asked.args, where)
    with unsettling(f"{agent.record.name} has been launched: see `tmuxguard ls`"):
        await starting.until_ready(agent, trust=asked.trust, timeout=asked.timeout)
    if asked.args and not mine:
        agent.prompted_by = time.monotonic() + STARTUP
    return agent.info


@ops.Stop.handler
async def stop(call: Call, asked: ops.Stop) -> None:
    agent = await call.find(asked.agent)
    if agent.info.foreground_turn.busy and not asked.force:
        raise RefusedError(f"{agent.record.name} is in a turn; pass --force to stop it anyway")
    await call.context.see_through(agent.stop())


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
    async with aclosing(
        recorder.record(await call.retained(asked.agent), asked.recording)
    ) as taken:
        async for entry in taken:
            yield entry


@ops.FinishRecording.handler
async def finish_recording(call: Call, asked: ops.FinishRecording) -> bool:
    async with asyncio.timeout(asked.timeout):
        found = await call.retained(asked.agent)
    return recorder.finish_recording(found, asked.recording)
