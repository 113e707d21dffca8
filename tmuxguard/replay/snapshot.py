"""A pane's turn machine as JSON, so that a recording can begin in the middle of a turn.

The fields of `Snapshot`, and of the values in it, are the format. A test pins their names, so a
change to one takes a new `FORMAT` and a migration. People attach recordings to bug reports, so a
snapshot holds no text of a turn that has completed.
"""

import json
import math
from dataclasses import dataclass, field, replace
from typing import get_args

from tmuxguard.core.clock import Clock
from tmuxguard.core.codec import Json, decode, dumps, fields_of
from tmuxguard.core.delivery import Gate
from tmuxguard.core.dialogs import DialogTracker
from tmuxguard.core.limits import LimitTracker
from tmuxguard.core.pane_machine import PaneMachine
from tmuxguard.core.pane_state import PaneState
from tmuxguard.core.stages import Overrun, Paused, Stage, Stray
from tmuxguard.core.turn import Bounds, Turn
from tmuxguard.core.turns import Turns
from tmuxguard.core.values import State
from tmuxguard.core.witnesses import Conversation, End, Traits

_STAGES = frozendict({stage.__name__: stage for stage in get_args(Stage)})


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    state: State
    bounds: Bounds
    pane: PaneState
    gate: Gate
    dialogs: DialogTracker
    conversation: Conversation | None
    turns: list[Json]
    """The queued ones are in their order. A stage is an object with its `name`."""
    leftover: str | None
    """The id of a turn whose prompt is ours to clear."""
    faults: dict[str, str]
    last_ended_at: float
    reported_until: float
    draft_gone_at: float
    now: float
    wake_at: float | None
    look_at: float | None
    limits: LimitTracker = field(default_factory=LimitTracker)


def take_snapshot(machine: PaneMachine) -> Json:
    turns, clock, verdict = machine.turns, machine.clock, machine.pane.verdict
    leftover = machine.gate.leftover
    # The screen's ending is the last turn's, and a draft may be its prompt, put back.
    ended = (leftover, *(turn for turn in turns.begun if not turn.open and turn.phase))
    ours = any(turn and turn.is_draft_of(verdict) for turn in ended)
    verdict = replace(verdict, why="", ending=None, draft="…" if ours else verdict.draft)
    snapshot = Snapshot(
        state=machine.state,
        bounds=machine.bounds,
        pane=replace(machine.pane, verdict=verdict),
        gate=replace(machine.gate, leftover=None),
        dialogs=machine.dialogs,
        limits=machine.limits,
        conversation=machine.conversation,
        turns=[_pack(turn) for turn in (*turns.begun, *turns.queue)],
        leftover=leftover.id if leftover else None,
        faults=turns.faults,
        last_ended_at=turns.last_ended_at,
        reported_until=machine.reported_until,
        draft_gone_at=machine.draft_gone_at,
        now=clock.now,
        wake_at=timer(clock.wake_at, clock.now),
        look_at=timer(clock.look_at, clock.now),
    )
    return dict(json.loads(dumps(snapshot)))


def restore_snapshot(data: Json, traits: Traits) -> PaneMachine:
    """Traits belong to the provider, and a replay takes today's."""
    kept = decode(Snapshot, data)
    turns = Turns(traits.accepts_within, kept.last_ended_at, faults=kept.faults)
    for turn in kept.turns:
        turns.add(replace(decode(Turn, turn | {"stage": None}), stage=_stage(turn["stage"])))
    return PaneMachine(
        traits=traits,
        bounds=kept.bounds,
        clock=Clock(kept.now, kept.wake_at or math.inf, kept.look_at or math.inf),
        pane=kept.pane,
        turns=turns,
        reported_until=kept.reported_until,
        gate=replace(kept.gate, leftover=Turn(kept.leftover) if kept.leftover else None),
        dialogs=kept.dialogs,
        limits=kept.limits,
        state=kept.state,
        conversation=kept.conversation,
        draft_gone_at=kept.draft_gone_at,
    )


def timer(moment: float, now: float) -> float | None:
    """JSON has no infinity. A timer that is overdue is as good as one due now."""
    return None if moment == math.inf else max(moment, now)


def _pack(turn: Turn) -> Json:
    if isinstance(turn.stage, Overrun | Stray):
        end = turn.heard.end and End(turn.heard.end.status, firm=turn.heard.end.firm)
        turn = replace(turn, prompt=None, key=None, heard=replace(turn.heard, reply="", end=end))
    return fields_of(turn) | {"stage": _pack_stage(turn.stage)}


def _pack_stage(stage: Stage) -> Json:
    inner = {"before": _pack_stage(stage.before)} if isinstance(stage, Paused) else {}
    return {"name": type(stage).__name__} | fields_of(stage) | inner


def _stage(packed: Json) -> Stage:
    if packed["name"] == Paused.__name__:
        return Paused(packed["since"], _stage(packed["before"]))
    stage: Stage = decode(_STAGES[packed["name"]], packed)
    return stage
