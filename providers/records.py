"""From an agent's records to marks. A field that cannot be read costs only that field."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from tmuxguard.core.codec import Json
from tmuxguard.core.values import Usage
from tmuxguard.core.witnesses import CommandDone, Conversation, Mark, Prompt, Spent, Steer

# One record may be odd. A parser that fails on this many, and reads none between, is broken.
_KEEPS_FAILING = 2
# What a record of an unexpected shape raises.
_ODD_SHAPE = (AttributeError, LookupError, TypeError, ValueError)


def value_at(value: Any, path: str) -> Any:
    """What lies at a dotted path of keys, or None."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: Any, path: str) -> str:
    return text if isinstance(text := value_at(value, path), str) else ""


def list_of[T](kind: type[T], value: Any) -> list[T]:
    return [item for item in value if isinstance(item, kind)] if isinstance(value, list) else []


def text_of(content: Any) -> str:
    """A message's text, whether it is a string or a list of blocks."""
    if isinstance(content, str):
        return content
    blocks = (block for block in list_of(dict, content) if text_at(block, "type").lower() == "text")
    return paragraphs(*(text_at(block, "text") for block in blocks))


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(text for text in texts if text and not text.isspace())


def reply_in(content: Any) -> str | None:
    """A message's text. None if it is blank, so that what was said before stands as the reply."""
    return paragraphs(text_of(content)) or None


@dataclass(frozen=True)
class Counts:
    """The paths of the numbers that add up to each figure of a `Usage`.

    A path that ends in `?` is one that the agent leaves out when it has nothing to count.
    """

    input: Sequence[str]
    cached: Sequence[str]
    output: Sequence[str]

    def read(self, counts: Any) -> Usage | None:
        """None unless every number can be read, since a zero in its place would be false."""
        figures = [
            [_count(counts, path) for path in paths]
            for paths in (self.input, self.cached, self.output)
        ]
        whole = all(type(count) is int for figure in figures for count in figure)
        return Usage(*map(sum, figures)) if whole else None


def _count(counts: Any, path: str) -> Any:
    count = value_at(counts, path.removesuffix("?"))
    return 0 if count is None and path.endswith("?") else count


class Parser:
    """Turns one conversation's records into marks. It may start at any prompt."""

    recent_failures: Sequence[str] = ()
    """What `marks` has lately raised, since it last read a whole record that gave marks."""

    def marks(self, record: Json) -> Iterable[Mark]:
        return ()

    def feed(self, record: Json) -> list[Mark]:
        """The record's marks, as far as its shape is one that `marks` knows."""
        marks = []
        try:
            for mark in self.marks(record):
                if sound := _sound_part(mark):
                    marks.append(sound)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            self.recent_failures = [*self.recent_failures, cause][-_KEEPS_FAILING:]
            if not isinstance(error, _ODD_SHAPE):
                raise
            _warn_once(f"{type(self).__module__} cannot read a record: {type(error).__name__}")
        else:
            if marks:
                self.recent_failures = ()
        return marks


class ParserError(Exception):
    """A parser fails on record after record."""


def lasting_failure(failures: Sequence[str]) -> str | None:
    """The last of a parser's failures, if they are too many to blame on an odd record."""
    return failures[-1] if len(failures) >= _KEEPS_FAILING else None


@lru_cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message, exc_info=True)


def _sound_part(mark: Mark) -> Mark | None:
    """The mark without any text that is no text, and None if it is nothing without it."""
    match mark:
        case Prompt(text) | Steer(text) | Conversation(text):
            return mark if isinstance(text, str) else None
        case Spent(usage):
            return mark if all(isinstance(count, int) for count in vars(usage).values()) else None
        case CommandDone(output) if not isinstance(output, str):
            mark = replace(mark, output="")
    for name in ("reply", "error"):
        if not isinstance(getattr(mark, name, None), str | None):
            mark = replace(mark, **{name: None})  # type: ignore[arg-type]
    return mark
