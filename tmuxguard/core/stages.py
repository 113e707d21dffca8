"""The stages of a turn. It is in exactly one, and `lifecycle.py` has every move between them.

Each names its `phase`, which is all that clients are told of it.
"""

from dataclasses import dataclass

from tmuxguard.core.values import Phase, Status
from tmuxguard.core.witnesses import Outcome


@dataclass(frozen=True)
class Queued:
    """The agent has not been given the prompt."""

    phase = Phase.QUEUED


@dataclass(frozen=True)
class Typed:
    """The prompt is pasted, or the run is being launched, and no witness has seen it accepted."""

    phase = Phase.TYPED


@dataclass(frozen=True)
class Behind:
    """The prompt is typed, but the agent is not free: it is in another turn, or suspended."""

    phase = Phase.TYPED


@dataclass(frozen=True)
class Missing:
    """It was seen to start, but must be found again: the screen may show a later turn by now."""

    phase = Phase.RUNNING


@dataclass(frozen=True)
class Glimpsed:
    """Activity with no prompt behind it, such as a slash command. It is a turn only if it lasts."""

    phase = None


@dataclass(frozen=True)
class Running:
    """The agent works on it."""

    phase = Phase.RUNNING


@dataclass(frozen=True)
class Joined:
    """The agent took the prompt into someone else's turn. Both end with the one reply."""

    phase = Phase.RUNNING


@dataclass(frozen=True)
class Paused:
    """A dialog is open, or the agent waits out a usage limit. This time counts against no bound."""

    since: float
    before: Stage

    @property
    def phase(self) -> Phase | None:
        return self.before.phase


@dataclass(frozen=True)
class Recalled:
    """We are ending it, but the agent has not begun on it, so there is nothing to interrupt yet."""

    since: float
    status: Status
    phase = Phase.TYPED


@dataclass(frozen=True)
class Stopping:
    """We are interrupting it, and will report it with this status."""

    since: float
    status: Status
    phase = Phase.RUNNING


@dataclass(frozen=True)
class Stray:
    """Reported as stopped, but the agent may still hold the prompt, and begin on it."""

    outcome: Outcome
    phase = Phase.DONE


@dataclass(frozen=True)
class Overrun:
    """Reported as stopped, but the agent works on. Nobody is told of its real end."""

    outcome: Outcome
    phase = Phase.DONE


@dataclass(frozen=True)
class Done:
    """Nothing is left of it."""

    outcome: Outcome
    phase = Phase.DONE


Waiting = Typed | Behind | Missing | Recalled | Stray
"""The agent has the prompt, and is not known to be working on it."""
AtWork = Glimpsed | Running | Stopping | Overrun
"""It is what the agent is working on."""
Unwanted = Recalled | Stopping | Stray | Overrun
"""tmuxguard has decided to end it."""
Stage = Queued | Waiting | AtWork | Joined | Paused | Done
