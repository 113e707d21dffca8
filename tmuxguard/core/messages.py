"""What goes into a turn machine, and what comes out of it."""

from dataclasses import dataclass, field
from enum import StrEnum

from tmuxguard.core.events import Event
from tmuxguard.core.turn import Bounds, Turn
from tmuxguard.core.values import Hold, Status
from tmuxguard.core.witnesses import Mark, Signal, Verdict


class Press(StrEnum):
    ENTER = "enter"
    INTERRUPT = "interrupt"
    CLEAR = "clear"


@dataclass(frozen=True)
class Send:
    turn: str
    prompt: str
    command: bool = False
    key: str | None = None
    bounds: Bounds = field(default_factory=Bounds)


@dataclass(frozen=True)
class Stop:
    """End a turn: take it out of the queue, or interrupt it and give it this status."""

    turn: str
    status: Status


@dataclass(frozen=True)
class NotTyped:
    """The prompt, or this key, certainly did not reach the agent."""

    hold: Hold | None = None
    key: Press | None = None


@dataclass(frozen=True)
class Failing:
    """A witness keeps failing for this cause. With none, it works again."""

    witness: str
    cause: str | None


@dataclass(frozen=True)
class Gone:
    """The agent's process, its pane or its server is no more."""

    reason: str
    evidence: str = "process"


@dataclass(frozen=True)
class Tick:
    """Only time has passed."""


@dataclass(frozen=True)
class Look:
    """One capture, classified, with anything about the pane that forbids typing."""

    verdict: Verdict
    obstacle: Hold | None = None


@dataclass(frozen=True)
class Answered:
    """We have chosen an option of the open dialog."""


@dataclass(frozen=True)
class Reset:
    """The time of day has come at which the usage limit resets."""


@dataclass(frozen=True)
class Closing:
    """The agent is about to be stopped, so nothing more is typed."""


Common = Send | Stop | NotTyped | Failing | Gone | Tick
"""What the machines of a pane and of a headless run both take."""
PaneInput = Common | Mark | Look | Signal | Answered | Reset | Closing


@dataclass(frozen=True)
class Store:
    """The turn has changed in a way that must outlast a crash."""

    turn: Turn


@dataclass(frozen=True)
class Deliver:
    """Paste the turn's prompt, or launch its run."""

    turn: Turn


type Effect = Deliver | Press
"""Carried out only once the journal holds the step that decided it."""
type Output = Event | Store | Effect
