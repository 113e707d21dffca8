"""What a waiting command shows on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
lazy import threading

lazy from rich.console import Console
lazy from rich.text import Text

from tmuxguard.cli.common import note
from tmuxguard.core.reports import AgentInfo
from tmuxguard.core.text import format_duration
from tmuxguard.core.values import Hold

_HELD = frozendict(
    {
        Hold.DRAFT: "someone has a draft in the composer",
        Hold.PERSON: "someone is at the keyboard",
        Hold.COPY_MODE: "the pane is in copy mode",
        Hold.INPUT_OFF: "the pane's input is off",
        Hold.SUSPENDED: "the agent is suspended",
        Hold.UNKNOWN_SCREEN: "the screen shows no composer",
        Hold.SAME_CONVERSATION: "another agent is in a turn of the same conversation",
        Hold.LIMIT: "it has reached a usage limit",
        Hold.OTHER_CONVERSATION: "its pane shows a subagent or a side conversation",
        Hold.JOURNAL: "the disk cannot be written",
    }
)
# A turn that ends sooner shows nothing, and does not pay for importing rich.
_SHOW_AFTER = 0.3


@contextmanager
def progress() -> Iterator[Callable[[AgentInfo], None]]:
    """On a terminal, the state and the elapsed time. Elsewhere, only why a prompt is held."""
    if sys.stderr.isatty():
        with _status_line() as update:
            yield update
        return
    told: set[Hold | None] = {Hold.PERSON}

    def tell(agent: AgentInfo) -> None:
        if agent.waiting_on in _HELD and agent.waiting_on not in told:
            told.add(agent.waiting_on)
            note(f"tmuxguard: waiting for {agent.name}: {_HELD[agent.waiting_on]}")

    yield tell


@contextmanager
def _status_line() -> Iterator[Callable[[AgentInfo], None]]:
    began, done, latest = time.monotonic(), threading.Event(), ["waiting"]

    def update(agent: AgentInfo) -> None:
        held = f", waiting: {_HELD[agent.waiting_on]}" if agent.waiting_on in _HELD else ""
        latest[0] = f"{agent.name} is {'stalled' if agent.stalled else agent.state}{held}"

    def show() -> None:
        if done.wait(_SHOW_AFTER):
            return
        with Console(stderr=True).status("") as status:
            while not done.is_set():
                status.update(Text(f"{latest[0]} · {format_duration(time.monotonic() - began)}"))
                done.wait(0.1)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield update
    finally:
        done.set()
        thread.join()
