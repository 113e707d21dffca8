"""The lifecycle of every turn, in a pane or headless: its deadlines, and its moves as one table.

    Queued ──▶ Typed ──────▶ Running ──▶ Done       Glimpsed ──▶ Running    someone else's turn
               │ │ ▲         ▲   │                  Missing  ──▶ Running    after a restart
               │ ▼ │         │   ▼
               │ Behind ─────┘  Stopping ──▶ Overrun ──▶ Done
               │ │  └▶ Joined    ▲            ▲
               │ └───────────────│──────▶ Stray ──▶ Done
               └─────────▶ Recalled ──────┘

A dialog or a usage limit wraps the stage that it finds in Paused. Only `move` changes a stage, and
a cause that its row lacks changes nothing: witnesses repeat themselves, and come late.

Three things can be read off the table. A prompt is given to the agent only as it leaves Queued, or
on a run's Retry, and only Refused leads back there, so none is pasted twice. No move leaves the
`done` phase, so a turn completes once. And every open stage answers Cancel with one that is done,
or that has a fixed deadline which leads to one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from tmuxguard.core.stages import (
    Behind,
    Done,
    Glimpsed,
    Joined,
    Missing,
    Overrun,
    Paused,
    Queued,
    Recalled,
    Running,
    Stage,
    Stopping,
    Stray,
    Typed,
)
from tmuxguard.core.turn import Turn
from tmuxguard.core.values import Hold, Status
from tmuxguard.core.witnesses import End, Outcome

# A turn that has not stopped by then is reported as stopped anyway.
STOPS_WITHIN = 8.0
# Characters a second at which an agent on a loaded machine may still take in a long paste.
_SLOWEST_PASTE = 20_000


class Handed:
    """We give the agent the prompt, now."""


class Refused:
    """The prompt certainly did not reach the agent."""


class Accepted:
    """A witness has seen the agent work on it."""


class Overtaken:
    """The agent is taken up with something else."""


class WayClear:
    """The agent is free again."""


class TakenIn:
    """The prompt has shown in the middle of another turn."""


class Pause:
    """A dialog is open, or the agent waits for a usage limit to reset."""


class Resume:
    """Neither is so."""


class Retry:
    """A run's old process tree has gone, and it starts afresh."""


@dataclass(frozen=True)
class Ended:
    outcome: Outcome


@dataclass(frozen=True)
class Cancel:
    status: Status = Status.CANCELLED


@dataclass(frozen=True)
class Deadline:
    hold: Hold | None = None
    """Why the queue is held."""
    in_composer: bool = False
    """The prompt sits where we pasted it, and so was not accepted."""
    status = Status.TIMED_OUT


type Cause = (
    Handed | Refused | Accepted | Overtaken | WayClear | TakenIn | Pause | Resume | Retry
    | Ended | Cancel | Deadline
)  # fmt: skip


def move(turn: Turn, cause: Cause, now: float) -> bool:
    """Take the turn to its next stage. Returns whether this cause moves it."""
    if (rule := _rule(turn.stage, cause)) is None:
        return False
    turn.stage = rule(_Move(turn, turn.stage, cause, now)) if callable(rule) else rule
    return True


def deadline(turn: Turn, free_since: float, accepts_within: float) -> float:
    """When the turn's stage runs out. `free_since` is infinite while the agent is in a turn."""
    accepts_within += len(turn.prompt or "") / _SLOWEST_PASTE
    match turn.stage:
        case Queued():
            return max(turn.began, free_since) + turn.bounds.patience
        case Typed() | Missing():
            return min(turn.progress_at + accepts_within, turn.overdue_at)
        case Behind() | Running() | Joined():
            return turn.overdue_at
        case Recalled(since) | Stopping(since):
            return since + STOPS_WITHIN
        case Stray():
            return free_since + accepts_within
        case Glimpsed() | Paused() | Overrun() | Done():
            return math.inf  # it is a person's to end, or it has been reported


@dataclass(frozen=True)
class _Move[S, C]:
    turn: Turn
    stage: S
    cause: C
    now: float


type _Rule = Stage | Callable[[_Move[Any, Any]], Stage]
type _Stopped = Recalled | Stopping


def _rule(stage: Stage, cause: Cause) -> _Rule | None:
    rule = MOVES[type(stage)].get(type(cause))
    if rule is None and isinstance(stage, Paused) and not isinstance(cause, Pause):
        return _resume_and_move if _rule(stage.before, cause) else None
    return rule


def _hand_over(m: _Move[Queued, Handed]) -> Stage:
    m.turn.began = m.turn.progress_at = m.now
    return Typed()


def _start_afresh(m: _Move[Stopping, Retry]) -> Stage:
    m.turn.uncounted, m.turn.progress_at = m.now - m.turn.began, m.now
    return Typed()


def _await_again(m: _Move[Behind, WayClear]) -> Stage:
    m.turn.progress_at = m.now
    return Missing() if m.turn.announced else Typed()


def _pause(m: _Move[Stage, Pause]) -> Stage:
    return Paused(m.now, m.stage)


def _resume(m: _Move[Paused, Any]) -> Stage:
    m.turn.leave_uncounted(m.now - m.stage.since, m.now)
    return m.stage.before


def _resume_and_move(m: _Move[Paused, Cause]) -> Stage:
    m.turn.stage = _resume(m)
    move(m.turn, m.cause, m.now)
    return m.turn.stage


def _end(m: _Move[Stage, Ended]) -> Stage:
    return Done(m.cause.outcome)


def _give_up_held(m: _Move[Queued, Deadline]) -> Stage:
    error = f"the queue was held for too long ({m.cause.hold})"
    return Done(Outcome.of(Status.UNDELIVERED, "not_typed", error))


def _give_up_unseen(m: _Move[Stage, Deadline]) -> Stage:
    if m.now >= m.turn.overdue_at:
        return Recalled(m.now, m.cause.status)
    if m.cause.in_composer and isinstance(m.stage, Typed):
        error = "the agent did not accept the prompt: check that its Enter key is bound to submit"
        return Done(Outcome.of(Status.UNDELIVERED, "screen", error))
    error = "the prompt was typed, but no witness saw its turn"
    return Done(Outcome.of(Status.UNCONFIRMED, "screen", error))


def _recall(m: _Move[Stage, Cancel]) -> Stage:
    return Recalled(m.now, m.cause.status)


def _interrupt(m: _Move[Stage, Cancel | Deadline]) -> Stage:
    return Stopping(m.now, m.cause.status)


def _interrupt_now(m: _Move[Recalled, Accepted]) -> Stage:
    return Stopping(m.stage.since, m.stage.status)


def _outrank_timeout(m: _Move[_Stopped, Cancel]) -> Stage:
    """So that a run which is cancelled as it times out is not tried again."""
    timed_out = m.stage.status is Status.TIMED_OUT
    return replace(m.stage, status=m.cause.status) if timed_out else m.stage


def _end_as_stopped(m: _Move[_Stopped, Ended]) -> Stage:
    """If the agent finished first, or failed, that is the truth."""
    outcome = m.cause.outcome
    if outcome.end.status in (Status.INTERRUPTED, Status.EXITED, Status.UNCONFIRMED):
        outcome = Outcome(_stopped(m.turn, m.stage.status, outcome.end.reply), outcome.evidence)
    return Done(outcome)


def _take_back(m: _Move[Typed, Refused]) -> Stage:
    """A run that cannot be launched again stays timed out: its first try did run."""
    if m.turn.announced:
        return Done(Outcome(_stopped(m.turn, Status.TIMED_OUT), ("ceiling",)))
    return Queued()


def _leave(stage: Callable[[Outcome], Stage]) -> _Rule:
    """The agent has the prompt, but its turn is someone else's, and not ours to interrupt."""
    return lambda m: stage(Outcome(_stopped(m.turn, m.cause.status), ("left_with_agent",)))


def _report(stage: Callable[[Outcome], Stage], evidence: str) -> _Rule:
    return lambda m: stage(Outcome(_stopped(m.turn, m.stage.status), (evidence,)))


def _go_on_as(stage: Callable[[Outcome], Stage]) -> _Rule:
    return lambda m: stage(m.stage.outcome)


def _stopped(turn: Turn, status: Status, reply: str | None = None) -> End:
    return End(status, reply, turn.bounds.passed if status is Status.TIMED_OUT else None)


_NEVER_TYPED = Done(Outcome.of(Status.CANCELLED, "not_typed"))
_NO_TURN = Done(Outcome.of(Status.UNCONFIRMED, "transcript"))

# fmt: off
MOVES: frozendict[type[Stage], dict[type[Cause], _Rule]] = frozendict({
    Queued: {
        Handed: _hand_over,
        Ended: _end, Cancel: _NEVER_TYPED, Deadline: _give_up_held,
    },
    Typed: {
        Accepted: Running(), Refused: _take_back, Overtaken: Behind(), Pause: _pause,
        Ended: _end, Cancel: _recall, Deadline: _give_up_unseen,
    },
    Behind: {
        Accepted: Running(), TakenIn: Joined(), WayClear: _await_again, Refused: Queued(),
        Pause: _pause, Ended: _end, Cancel: _leave(Stray), Deadline: _leave(Stray),
    },
    Missing: {
        Accepted: Running(), Overtaken: Behind(), Pause: _pause,
        Ended: _end, Cancel: _recall, Deadline: _give_up_unseen,
    },
    Glimpsed: {
        Accepted: Running(), Overtaken: _NO_TURN,
        Ended: _end, Cancel: _interrupt,
    },
    Running: {
        Overtaken: Behind(), Pause: _pause,
        Ended: _end, Cancel: _interrupt, Deadline: _interrupt,
    },
    Joined: {
        Pause: _pause,
        Ended: _end, Cancel: _leave(Done), Deadline: _leave(Done),
    },
    Paused: {
        Resume: _resume,  # and every move of the stage that it wraps
    },
    Recalled: {
        Accepted: _interrupt_now, Refused: _NEVER_TYPED,
        Overtaken: _report(Stray, "left_with_agent"),
        Ended: _end_as_stopped, Cancel: _outrank_timeout,
        Deadline: _report(Stray, "interrupt_unconfirmed"),
    },
    Stopping: {
        Overtaken: _report(Stray, "left_with_agent"), Retry: _start_afresh,
        Ended: _end_as_stopped, Cancel: _outrank_timeout,
        Deadline: _report(Overrun, "interrupt_unconfirmed"),
    },
    Stray: {
        Accepted: _go_on_as(Overrun), TakenIn: _go_on_as(Done),
        Ended: _go_on_as(Done), Deadline: _go_on_as(Done),
    },
    Overrun: {
        Overtaken: _go_on_as(Stray),
        Ended: _go_on_as(Done),
    },
    Done: {},
})
# fmt: on
