"""What goes into the turn machine, and what comes out of it."""

from dataclasses import dataclass
from enum import StrEnum

from tmuxguard.core.events import Event
from tmuxguard.core.testimony import Look
from tmuxguard.core.turn import Turn
from tmuxguard.core.values import Hold, Status
from tmuxguard.core.witnesses import Mark, Signal


@dataclass(frozen=True)
class Send:
    turn: Turn


@dataclass(frozen=True)
class NotTyped:
    """The paste was refused, so the prompt certainly did not reach the agent."""

    hold: Hold | None = None


@dataclass(frozen=True)
class Stop:
    """End a turn: take it out of the queue, or interrupt it and give it this status."""

    turn: str
    status: Status


@dataclass(frozen=True)
class Answered:
    """We have chosen an option of the open dialog."""


@dataclass(frozen=True)
class Closing:
    """The agent is about to be stopped, so nothing more is typed."""


@dataclass(frozen=True)
class Gone:
    """The agent's process, its pane or its server is no more."""

    reason: str


@dataclass(frozen=True)
class Tick:
    """Only time has passed."""


Input = Look | Signal | Mark | Send | NotTyped | Stop | Answered | Closing | Gone | Tick


@dataclass(frozen=True)
class Store:
    """The turn has changed in a way that must outlast a crash."""

    turn: Turn


@dataclass(frozen=True)
class Paste:
    """Type the turn's prompt, once all that came before this is in the journal."""

    turn: Turn


class Press(StrEnum):
    ENTER = "enter"
    INTERRUPT = "interrupt"
    CLEAR = "clear"


Output = Event | Store | Paste | Press
