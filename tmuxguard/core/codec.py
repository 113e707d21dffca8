"""Dataclasses to JSON and back, for the socket, the journal and recordings."""

import json
from enum import Enum
from functools import cache
from types import UnionType
from typing import Any, cast, get_args, get_origin, get_type_hints
lazy import dataclasses

type Json = dict[str, Any]


def dumps(value: object) -> str:
    """One line of JSON. It is ASCII, so that no agent's text can act on a terminal."""
    return json.dumps(value, default=fields_of)


def fields_of(value: Any) -> Json:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def decode[T](kind: type[T], data: Any) -> T:
    """Rebuild a dataclass from parsed JSON. Keys that it does not know are passed over."""
    return cast(T, _decode(kind, data))


def _decode(kind: Any, data: Any) -> Any:
    if data is None or kind in (str, int, float, bool):
        return data
    origin = get_origin(kind)
    if origin is UnionType:  # only ever `X | None`
        return _decode(get_args(kind)[0], data)
    if origin in (tuple, list):
        return origin(_decode(get_args(kind)[0], item) for item in data)
    if hasattr(kind, "__dataclass_fields__"):
        hints = _hints(kind)
        known = {name: _decode(hints[name], item) for name, item in data.items() if name in hints}
        return kind(**known)
    return kind(data) if isinstance(kind, type) and issubclass(kind, Enum) else data


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)
