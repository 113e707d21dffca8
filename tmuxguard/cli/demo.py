"""`demo`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from tmuxguard.cli.common import emit, example
from tmuxguard.cli.dash import on_terminal
from tmuxguard.client.blocking import Agent, Guard
from tmuxguard.client.guard import AsyncGuard
from tmuxguard.client.scratch import scratch_guard
from tmuxguard.core.errors import BlockedError
from tmuxguard.core.events import Blocked, Completion, Event, StateChanged
lazy from tmuxguard.cli.stand_ins import play
lazy from tmuxguard.dashboard.running import show


@click.command(epilog=example("demo"))
def demo() -> None:
    """Take a tour that needs no account: a stand-in agent, in real tmux, under the real daemon.

    On a terminal it ends in the dashboard, with several at work; q leaves. It uses an instance of
    its own, and leaves nothing behind.
    """
    signals = _Signals()
    with _stage(signals) as guard:
        _Tour(guard).play()
    if on_terminal():
        with _stage(signals) as guard:
            raise SystemExit(_show_team(guard))


@contextmanager
def _stage(signals: _Signals) -> Iterator[Guard]:
    with scratch_guard() as guard:
        guard.agents()  # a daemon that is half started could not be stopped
        with signals.obeyed():
            yield guard


def _show_team(guard: Guard) -> int:
    team = AsyncGuard(guard.channel.server, home=guard.channel.instance.home)
    status = show([team], beside=lambda: play(team))
    if not status:
        emit("\nThat was `tmuxguard dash`. For an agent of your own: tmuxguard start claude")
    return status


class _Signals:
    """A signal ends the tour, but waits while the instance is being made or removed."""

    def __init__(self) -> None:
        self._obeyed = self._heard = False
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            signal.signal(number, self._hear)

    @contextmanager
    def obeyed(self) -> Iterator[None]:
        self._obeyed = True
        try:
            if self._heard:
                raise KeyboardInterrupt
            yield
        finally:
            self._obeyed = False

    def _hear(self, *_: object) -> None:
        self._heard = True
        if self._obeyed:
            self._obeyed = False
            raise KeyboardInterrupt


class _Tour:
    def __init__(self, guard: Guard) -> None:
        self._guard, self._seq = guard, 0

    def play(self) -> None:
        self._typed("start demo --name worker")
        agent = self._guard.start("demo", name="worker")
        self._send(agent, "say Hello from a live pane.")
        self._send(agent, "work 1")
        self._send(agent, "fail The API refused the request.")
        self._send(agent, "ask make deploy")
        self._typed("answer worker yes && tmuxguard wait worker")
        agent.answer("yes")
        self._guard.turn(agent.name).wait()
        self._print_events()
        info = agent.refresh()
        emit(f"\nEach turn ended once. The pane is {info.state} and {info.process_state}.")
        self._typed("stop worker")
        agent.stop()
        self._print_events()

    def _send(self, agent: Agent, text: str) -> None:
        self._typed(f'send {agent.name} "{text}"')
        with suppress(BlockedError):
            agent.send(text).wait(progress=lambda _: self._print_events())

    def _typed(self, command: str) -> None:
        self._print_events()
        emit(f"\n$ tmuxguard {command}" if self._seq else f"$ tmuxguard {command}")

    def _print_events(self) -> None:
        for event in self._guard.events(self._seq):
            self._seq = event.seq
            emit(f"  {event.type:20}{_gist(event)}".rstrip())


def _gist(event: Event) -> str:
    match event:
        case StateChanged():
            return event.state
        case Blocked(dialog=dialog):
            return f"{dialog.question} ({dialog.detail})"
        case Completion():
            return f"{event.status} in {event.duration:.2f} s: {event.error or event.reply}"
    return event.turn or ""
