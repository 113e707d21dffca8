"""What a retained agent types when a read of its transcript is slow, and things move meanwhile."""

import asyncio
import time
from contextlib import asynccontextmanager, closing
from unittest.mock import AsyncMock, Mock

from tests.test_conversations import Folder
from tests.virtual import ASKING, BUSY, idle
from tmuxguard.core.messages import Send, Stop
from tmuxguard.core.values import State, Status
from tmuxguard.daemon.agents.pane_agent import PaneAgent
from tmuxguard.daemon.context import Context
from tmuxguard.daemon.journal.rows import AgentRecord
from tmuxguard.daemon.journal.store import Journal
from tmuxguard.daemon.pulse import Pulse
from tmuxguard.process.identity import Process
from tmuxguard.settings import Settings


class Provider(Folder):
    def classify(self, screen):
        return screen.verdict


class Agent(PaneAgent):
    """On a pane that shows a verdict, with reads that the test can hold up."""

    def __init__(self, context, provider, name):
        self.shows, self.typed = idle(), []
        self.may_read, self.reading = asyncio.Event(), asyncio.Event()
        self.may_read.set()

        async def type_in(what, *_, **__):
            self.typed.append(what)
            return True

        async def capture():
            return Mock(screen=Mock(verdict=self.shows, lines=()), obstacle=None)

        link = AsyncMock(hears=lambda _: True)
        pane = Mock(link=link, capture=capture, paste=type_in, press=type_in)
        process = Process(-1, time.time() - 100, str(provider.path))
        process = Mock(wraps=process, **vars(process), alive=True, has_terminal=True, cpu_seconds=0)
        record = AgentRecord(name, name, "demo", str(provider.path), False, "server", name)
        super().__init__(context, record, provider, process, pane)
        read = self.reader.read

        async def held(search):
            if self.held_up(search):
                self.reading.set()
                await self.may_read.wait()
            return await read(search)

        self.reader.read, self.held_up = held, lambda _: False

    def hold_reads(self, *, of_looks):
        self.may_read.clear()
        self.held_up = lambda _: self.keyboard.lock.locked() == of_looks

    def show(self, verdict):
        self.shows = verdict
        self.output(b".")


@asynccontextmanager
async def agents(folder, count):
    provider, pulse = Provider(folder), Pulse()
    with closing(Journal(":memory:", pulse)) as journal:
        async with asyncio.timeout(60), asyncio.TaskGroup() as tasks:
            context = Context(None, Settings(), journal, pulse, tasks)
            made = [Agent(context, provider, f"%{n}") for n in range(count)]
            running = [tasks.create_task(agent.run()) for agent in made]
            await pulse.until(lambda: all(agent.info.state is State.IDLE for agent in made))
            yield provider, *made
            for task in running:
                task.cancel()


async def until(check):
    while not check():  # noqa: ASYNC110
        await asyncio.sleep(0.005)


def test_a_prompt_is_not_pasted_on_a_look_from_before_a_dialog(tmp_path):
    async def scene():
        async with agents(tmp_path, 1) as (_, agent):
            agent.hold_reads(of_looks=True)
            agent.queue(Send("t-1", "go"))
            await agent.reading.wait()
            agent.show(ASKING)
            agent.may_read.set()
            await until(lambda: agent.info.dialog or agent.typed)
            assert agent.typed == []

    asyncio.run(scene())


def test_of_two_panes_on_a_conversation_that_look_at_once_only_one_is_typed_in(tmp_path):
    async def scene():
        async with agents(tmp_path, 2) as (_, *both):
            for n, agent in enumerate(both):
                agent.reader.follow("shared", time.time())
                agent.hold_reads(of_looks=True)
                agent.queue(Send(f"t-{n}", f"prompt {n}"))
                await agent.reading.wait()
            for agent in both:
                agent.may_read.set()
            await until(lambda: all(agent.typed or agent.info.waiting_on for agent in both))
            assert sorted(len(agent.typed) for agent in both) == [0, 1]

    asyncio.run(scene())


def test_the_same_text_is_held_back_however_often_the_first_pane_is_looked_at(
    tmp_path, monkeypatch
):
    async def scene():
        async with agents(tmp_path, 2) as (_, first, second):
            first.queue(Send("t-1", "go"))
            await until(lambda: first.typed)
            await first.look()
            second.queue(Send("t-2", "go"))
            await until(lambda: second.typed or second.info.waiting_on)
            assert (second.typed, second.info.waiting_on) == ([], "same_text")

    monkeypatch.setattr("tmuxguard.daemon.conversations.registry._TIES_WITHIN", 600)
    asyncio.run(scene())


def test_an_interrupt_is_dropped_if_a_persons_turn_has_begun_by_the_time_it_is_due(tmp_path):
    async def scene():
        async with agents(tmp_path, 1) as (provider, agent):
            agent.queue(Send("t-1", "go"))
            await until(lambda: agent.typed)
            provider.write("c", "prompt", text="go")
            agent.show(BUSY)
            await until(lambda: agent.machine.pane.verdict == BUSY and not agent.machine.untied)
            agent.hold_reads(of_looks=False)
            agent.tell(Stop("t-1", Status.CANCELLED))
            await agent.reading.wait()
            provider.write("c", "end", status="completed")
            provider.write("c", "prompt", text="theirs")
            agent.may_read.set()
            await until(lambda: agent.info.last_prompt == "theirs")
            await agent.look()
            assert agent.typed == ["go"]

    asyncio.run(scene())
