"""A turn machine's state as JSON, so that a recording can begin in the middle of a turn.

No field is named here. The state is laid over a new machine, so a field that has since been added
keeps its first value, and one that has since gone is passed over.
"""

import dataclasses
import math
import sys
from collections import deque
from contextlib import suppress
from enum import Enum
from functools import cache
from typing import Any

from tmuxguard.core.codec import Json, fields_of
from tmuxguard.core.machine import TurnMachine
from tmuxguard.core.turn import Turn
from tmuxguard.core.witnesses import Traits

_CORE = "tmuxguard.core."
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, deque, set, frozenset)}


class _RetiredError(Exception):
    """The value is of a class that the core no longer has."""


def take_snapshot(machine: TurnMachine) -> Json:
    """All but plain values become `[class name, content]`."""
    turns: dict[str, Json] = {}

    def members(value: Any) -> Json:
        named = fields_of(value) if dataclasses.is_dataclass(value) else vars(value)
        # Traits belong to the provider, and a replay takes today's.
        kept = {k: v for k, v in named.items() if not (callable(v) or isinstance(v, Traits))}
        return {name: pack(member) for name, member in kept.items()}

    def pack(value: Any) -> Any:
        kind = type(value).__name__
        if isinstance(value, Enum):
            return [kind, value.value]
        if isinstance(value, float) and not math.isfinite(value):
            return [kind, str(value)]
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, Turn):  # one turn can be held in several places
            turns[value.id] = members(value)
            return [kind, value.id]
        if isinstance(value, dict):
            return [kind, [pack(pair) for pair in value.items()]]
        return [kind, [pack(item) for item in value] if kind in _COLLECTIONS else members(value)]

    return {"machine": members(machine), "turns": turns}


def restore_snapshot(machine: TurnMachine, snapshot: Json) -> None:
    @cache
    def turn(turn_id: str) -> object:
        return build(Turn, snapshot["turns"][turn_id])

    def build(kind: Any, members: Json) -> object:
        known = (field.name for field in dataclasses.fields(kind) if field.init)
        return kind(**{name: unpack(members[name]) for name in known if name in members})

    def unpack(packed: Any, current: object = None) -> Any:
        if not isinstance(packed, list):
            return packed
        name, content = packed
        if name == "float":
            return float(content)
        if name in _COLLECTIONS or name == "dict":
            return _COLLECTIONS.get(name, dict)(map(unpack, content))
        if (kind := _core_classes().get(name)) is None:
            raise _RetiredError
        if issubclass(kind, Enum):
            return kind(content)
        if kind is Turn:
            return turn(content)
        if dataclasses.is_dataclass(kind):
            return build(kind, content)
        return overlay(current, content)

    def overlay(target: object, members: Json) -> object:
        for name, current in list(vars(target).items()):
            with suppress(_RetiredError):
                if name in members:
                    setattr(target, name, unpack(members[name], current))
        return target

    overlay(machine, snapshot["machine"])


@cache
def _core_classes() -> dict[str, type]:
    """The only classes that a file can have built."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(_CORE)]
    classes = (v for module in modules for v in vars(module).values() if isinstance(v, type))
    return {kind.__name__: kind for kind in classes if kind.__module__.startswith(_CORE)}
