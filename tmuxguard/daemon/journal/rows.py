"""Agents and turns as the journal holds them: what it takes to go on after a restart."""

import json
import time
from dataclasses import dataclass

from tmuxguard.core.codec import decode, dumps
from tmuxguard.core.stages import Done, Missing, Paused, Queued, Recalled, Stage, Stopping, Typed
from tmuxguard.core.turn import Bounds, Heard, Turn
from tmuxguard.core.values import Origin, Phase, Status
from tmuxguard.core.witnesses import Conversation, Outcome


@dataclass(frozen=True)
class AgentRecord:
    id: str
    name: str
    provider: str
    cwd: str
    started: bool
    server: str | None = None
    pane: str | None = None
    root_pid: int = 0
    pid: int = 0
    born: float = 0.0
    exited: float | None = None


def wall_clock(moment: float) -> float:
    """The time of day at a moment of the monotonic clock, on which turn machines run."""
    return moment + time.time() - time.monotonic()


def monotonic(moment: float) -> float:
    return moment - time.time() + time.monotonic()


@dataclass(frozen=True)
class TurnState:
    """The `state` column. A finished turn keeps the last that it had while it was open."""

    command: bool
    bounds: Bounds
    announced: bool
    stopping: Status | None
    conversation: Conversation | None
    began: float
    """A time of day."""
    paused: float = 0.0
    paused_after: float | None = None
    """While a dialog is open: how long after `began` it opened."""


def state_of(turn: Turn) -> str:
    stage = turn.stage
    return dumps(
        TurnState(
            command=turn.command,
            bounds=turn.bounds,
            announced=turn.announced,
            stopping=stage.status if isinstance(stage, Recalled | Stopping) else None,
            conversation=turn.conversation,
            began=wall_clock(turn.began),
            paused=turn.uncounted,
            paused_after=stage.since - turn.began if isinstance(stage, Paused) else None,
        )
    )


def restored(
    turn_id: str, origin: str, phase: str, key: str | None, prompt: str | None, state: str
) -> Turn:
    kept, now = decode(TurnState, json.loads(state)), time.monotonic()
    return Turn(
        *(turn_id, Origin(origin), prompt, kept.command, key),
        bounds=kept.bounds,
        stage=_stage(Phase(phase), kept, now),
        heard=Heard(seen_busy=kept.announced),
        conversation=kept.conversation,
        began=monotonic(kept.began),
        progress_at=now,
        uncounted=kept.paused,
        announced=kept.announced,
    )


def _stage(phase: Phase, kept: TurnState, now: float) -> Stage:
    """None comes back as Running: the witnesses must show that it still does."""
    if phase is Phase.QUEUED:
        return Queued()
    if phase is Phase.DONE:
        return Done(Outcome.of(Status.INTERRUPTED, "restart"))
    if kept.stopping:
        return Recalled(now, kept.stopping)
    stage = Missing() if kept.announced else Typed()
    if kept.paused_after is None:
        return stage
    return Paused(monotonic(kept.began) + kept.paused_after, stage)
