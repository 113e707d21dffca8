"""Brings the entries of an earlier format of recording up to today's."""

from typing import Any

from tmuxguard.core.clock import LONG_AGO
from tmuxguard.core.codec import Json
from tmuxguard.replay.snapshot import timer

_HEARD = (
    *("tied", "signalled", "seen_busy", "content_before", "steered", "delegating"),
    *("reply", "usage", "end", "marked_at"),
)


def from_format_1(entry: Json) -> Json:
    match entry:
        case {"entry": "Start", "snapshot": {"machine": machine, "turns": turns}}:
            return entry | {"snapshot": _snapshot(_plain(machine), _plain(turns))}
        case {"input": "Send", "fields": {"turn": turn}}:
            return entry | {"fields": turn | {"turn": turn["id"]}}
    return entry


def _plain(packed: Any) -> Any:
    """Format 1 wrote all but plain values as `[class name, content]`, and a turn as its id."""
    match packed:
        case dict():
            return {name: _plain(value) for name, value in packed.items()}
        case ["float", number]:
            return max(LONG_AGO, float(number))
        case [_, list(items)]:
            return [_plain(item) for item in items]
        case [_, content]:
            return _plain(content)
    return packed


def _snapshot(old: Json, turns: dict[str, Json]) -> Json:
    delivery, clock = old["delivery"], old["clock"]
    never_looked = {"looked_at": LONG_AGO} if old["pane"]["looked_at"] < 0 else {}
    leftover, until = delivery["leftover"] or (None, LONG_AGO)
    held = [old["running"], *old["_joined"], old["typed"], *delivery["queue"]]
    foreground = turns.get(old["running"] or old["typed"])
    pressed = {
        "key": "clear" if not foreground else "interrupt" if foreground["stopping"] else "enter",
        "turn": foreground["id"] if foreground else leftover,
        "count": old["_presses"],
        "at": old["_pressed_at"],
    }
    return {
        "state": old["state"],
        "bounds": old["_bounds"],
        "pane": old["pane"] | never_looked | {"was_ready": old["_was_ready"]},
        "gate": {
            "hold": delivery["hold"],
            "closed": old["closing"],
            "paused_for": delivery["_pause"][0],
            "paused_until": delivery["_pause"][1],
            "pressed": [pressed],
            "answered": delivery["answered"],
            "leftover_until": until,
        },
        "dialogs": {name.removeprefix("_"): value for name, value in old["dialogs"].items()},
        "conversation": old["conversation"],
        "turns": [_turn(turns[turn], old) for turn in held if turn],
        "leftover": leftover,
        "faults": {},
        "last_ended_at": delivery["free_since"],
        "reported_until": old["_reported_until"],
        "draft_gone_at": old["_draft_gone_at"],
        "now": clock["now"],
        **{name: timer(clock[name], clock["now"]) for name in ("wake_at", "look_at")},
    }


def _turn(turn: Json, old: Json) -> Json:
    stage: Json = {"name": _stage_name(turn, old)}
    if turn["stopping"]:
        outcome = {"end": {"status": turn["stopping"]}, "evidence": []}
        stage |= {"since": old["_stop_at"], "status": turn["stopping"], "outcome": outcome}
    elif turn.get("paused_after") is not None:
        stage = {"name": "Paused", "since": turn["began"] + turn["paused_after"], "before": stage}
    heard = {name: turn[name] for name in _HEARD if name in turn}
    return turn | {"stage": stage, "heard": heard, "uncounted": turn.get("paused", 0)}


def _stage_name(turn: Json, old: Json) -> str:
    if turn["id"] == old["running"]:
        if turn["stopping"]:
            return "Overrun" if turn["phase"] == "done" else "Stopping"
        return "Running" if turn["announced"] else "Glimpsed"
    if turn["id"] == old["typed"]:
        if turn["stopping"]:
            return "Recalled"
        return "Behind" if old["running"] else "Missing" if turn["announced"] else "Typed"
    return "Joined" if turn["id"] in old["_joined"] else "Queued"
