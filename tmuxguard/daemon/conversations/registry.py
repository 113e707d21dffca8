"""Every process's side of its conversation, and what keeps them from taking each other's turns."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple

from tmuxguard.core.text import squash
from tmuxguard.core.values import Hold
from tmuxguard.core.witnesses import CommandDone, Conversation, Mark, Prompt
from tmuxguard.daemon.conversations.filewatch import FileWatch
from tmuxguard.daemon.conversations.tie import SlowWork, Tie
from tmuxguard.providers.base import Provider
from tmuxguard.providers.transcript import AgentProcess, Search

# How long a prompt that is not yet tied to a transcript keeps the same text from other panes.
_TIES_WITHIN = 3.0
# How long a read waits for its thread. After that the agent's other witnesses go on without it.
_PATIENCE = 5.0


class Registry:
    def __init__(self) -> None:
        self.readers: set[Reader] = set()
        self.files = FileWatch()

    async def run(self) -> None:
        await self.files.run()

    def reader(
        self, provider: Provider, process: AgentProcess, name: str, wake: Callable[[], None]
    ) -> Reader:
        self.readers.add(reader := Reader(self, provider, process, name, wake))
        return reader

    def writer(self, conversation: str | None) -> str | None:
        """The name of the agent that is in a turn of this conversation."""
        return next((reader.name for reader in self.sharing(conversation) if reader.turn), None)

    def sharing(self, conversation: str | None) -> list[Reader]:
        """The readers whose processes all write to this conversation's one transcript."""
        return [reader for reader in self.readers if conversation and reader.id == conversation]


class _OpenTurn(NamedTuple):
    untied: str | None
    began: float


class _Job(NamedTuple):
    done: asyncio.Future[None]
    deadline: float


class Reader:
    """One process's side. A retained agent has one, and a run has one for each launch."""

    def __init__(
        self,
        registry: Registry,
        provider: Provider,
        process: AgentProcess,
        name: str,
        wake: Callable[[], None],
    ) -> None:
        self.name = name
        self.conversation: Conversation | None = None
        self.turn: _OpenTurn | None = None
        self._registry, self._provider, self._wake = registry, provider, wake
        self._tie = Tie(name, lambda: provider.transcript(process))
        self._prompts = 0
        self._reading = asyncio.Lock()
        self._job: _Job | None = None

    @property
    def id(self) -> str | None:
        """Its conversation's, which a headless run knows before there is a transcript."""
        return self._tie.followed or (self.conversation.id if self.conversation else None)

    @property
    def fault(self) -> str | None:
        """The cause, while reading keeps failing."""
        if self._job and not self._job.done.done() and time.monotonic() >= self._job.deadline:
            return f"reading its conversations has taken over {_PATIENCE:g} s"
        return self._tie.fault

    async def read(self, search: Search | None) -> list[Mark]:
        """The new marks, after a Conversation if that has changed. It never raises."""
        prompts = self._prompts
        async with self._reading:
            if self in self._registry.readers and await self._is_free():
                # A read that was ahead of this one may have found the turn already.
                await self._update(search if prompts == self._prompts else None)
            marks = [self._tie.marks.popleft() for _ in range(len(self._tie.marks))]
        for mark in marks:
            if isinstance(mark, Conversation):
                self.conversation = mark
            elif isinstance(mark, Prompt | CommandDone):
                self._prompts += 1
                self.turn = self.turn and self.turn._replace(untied=None)
        return marks

    def follow(self, conversation: str, since: float) -> None:
        """Give the records of a headless run's conversation, from this time of day."""
        self._tie.followed, self._tie.read_at = conversation, since

    def in_turn(self, untied: str | None) -> None:
        """A turn is open. `untied` is its prompt, for as long as no transcript has shown it."""
        self.turn = _OpenTurn(untied, self.turn.began if self.turn else time.monotonic())

    def turn_over(self) -> None:
        """Keep the other processes on the conversation from taking this turn for their own."""
        for other in self._registry.sharing(self.id) if self.turn else ():
            if not other.turn:
                other.skip_until(time.time())
        self.turn = None

    def skip_until(self, moment: float) -> None:
        """Records older than this time of day are no new turn."""
        if feed := self._tie.feed:
            feed.since = max(feed.since, moment)

    def hold(self, prompt: str) -> Hold | None:
        """Why this prompt's turn could not be told from another process's, if it began now."""
        if any(other.turn for other in self._registry.sharing(self.id) if other is not self):
            return Hold.SAME_CONVERSATION
        if self._tie.transcript and self._tie.transcript.tied_by_text:
            recently = time.monotonic() - _TIES_WITHIN
            turns = (peer.turn for peer in self._peers() if peer.turn)
            untied = [turn.untied for turn in turns if turn.untied and turn.began > recently]
            if untied and squash(prompt) in map(squash, untied):
                return Hold.SAME_TEXT
        return None

    def watch(self, more: set[Path]) -> None:
        """Wake when its files or these change, for the next few seconds."""
        feed = self._tie.feed
        self._registry.files.want(more | feed.files() if feed else more, self._wake)

    def close(self) -> None:
        self.turn_over()
        self._registry.readers.discard(self)
        if self._job and not self._job.done.done():
            self._job.done.add_done_callback(lambda _: self._tie.close())
        else:
            self._tie.close()

    def _peers(self) -> list[Reader]:
        others = self._registry.readers - {self}
        return [other for other in others if other._provider is self._provider]

    async def _update(self, search: Search | None) -> None:
        if not (search or self.turn) and self._registry.writer(self.id):
            self.skip_until(time.time())
        taken = {peer.id for peer in self._peers()} if search else ()
        for work in self._tie.update(search, taken):
            self._job = _Job(_in_thread(work), time.monotonic() + _PATIENCE)
            if not await self._is_free() or self not in self._registry.readers:
                return

    async def _is_free(self) -> bool:
        """Wait for the thread, which has the tie to itself until it is done."""
        if job := self._job:
            if not job.done.done() and (patience := job.deadline - time.monotonic()) > 0:
                await asyncio.wait([job.done], timeout=patience)
                if not job.done.done():
                    job.done.add_done_callback(lambda _: self._wake())
            self._job = None if job.done.done() else job
        return not self._job


def _in_thread(work: SlowWork) -> asyncio.Future[None]:
    """Not in the loop's pool: a read that hangs would use that up, and keep the daemon alive."""
    done: Future[None] = Future()

    def run() -> None:
        try:
            work()
        finally:
            done.set_result(None)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(done)
