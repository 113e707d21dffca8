"""Settings: one TOML file, with TMUXGUARD_* variables over it."""

import difflib
import math
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from tmuxguard.core.errors import RefusedError
from tmuxguard.core.text import did_you_mean, parse_duration, spelt
from tmuxguard.core.turn import Bounds

PREFIX = "TMUXGUARD_"


def _setting(default: object, parse: Callable[[Any], object]) -> Any:
    return field(default=default, metadata={"parse": parse})


def _one_of(*choices: str) -> Callable[[object], object]:
    def parse(value: object) -> object:
        if choice := spelt(str(value), choices):
            return choice
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{value!r} is not one of {listed}{did_you_mean(str(value), choices)}")

    return parse


def _command(value: object) -> object:
    if not isinstance(value, str) or "\0" in value:
        raise ValueError(f"{value!r} is not a shell command, written as one string")
    return value.strip()


def _key(written: str) -> str:
    """With a hyphen, it is spelt as the flag of the same name is."""
    return written.lower().replace("-", "_")


@dataclass(frozen=True)
class Settings:
    ceiling: float = _setting(Bounds.patience, parse_duration)
    stall_after: float = _setting(Bounds.stall_after, parse_duration)
    retention: float = _setting(30 * 86400, parse_duration)
    idle_exit: float = _setting(10 * 60, parse_duration)
    link: str = _setting("pipe", _one_of("pipe", "control"))
    notify: str = _setting("", _command)

    def bounds(self, ceiling: float | None = None, stall_after: float | None = None) -> Bounds:
        """A retained turn's bounds, given its own flags."""
        return Bounds(stall_after or self.stall_after, self.ceiling, ceiling)


def load_settings(path: Path, env: Mapping[str, str]) -> Settings:
    settings, mistake = read_settings(path, env)
    if mistake:
        raise mistake
    return settings


def read_settings(
    path: Path | None, env: Mapping[str, str], last: Settings | None = None
) -> tuple[Settings, RefusedError | None]:
    """The settings and their first mistake. Given one, `last` stands in for what is unreadable."""
    parsers = {setting.name: setting.metadata["parse"] for setting in fields(Settings)}
    given, mistakes = [], []
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path else {}
        given = [(_key(key), value, f"{key} in {path}") for key, value in written.items()]
        keys = [key for key, _, _ in given]
        mistakes += [f"{key} is set twice in {path}" for key in parsers if keys.count(key) > 1]
    except FileNotFoundError:
        pass
    except (OSError, ValueError) as error:
        mistakes.append(f"cannot read the settings in {path}: {error}")
    for variable, value in env.items():
        key = _key(variable.removeprefix(PREFIX))
        # Other variables share the prefix, so only a near miss is taken for a mistake.
        if (
            variable.startswith(PREFIX)
            and value
            and difflib.get_close_matches(key, parsers, 1, 0.8)
        ):
            given.append((key, value, variable))

    values = {}
    for key, value, source in given:
        if key not in parsers:
            choices = f"the settings are {', '.join(parsers)}{did_you_mean(key, parsers)}"
            mistakes.append(f"unknown setting {source}; {choices}")
            continue
        try:
            values[key] = parsers[key](value)
        except ValueError as error:
            mistakes.append(f"bad value for {source}: {error}")
    if not mistakes:
        return Settings(**values), None
    # The mistake may hide a longer retention, and a turn that was dropped cannot be brought back.
    values["retention"] = math.inf
    return replace(last or Settings(), **values), RefusedError(mistakes[0])
