"""A recording on disk: an asciicast v2, of which players show the frames and skip the rest.

{"version": 2, "width": 120, "height": 36, "tmuxguard": {"format": 2, ...}}
[0.01, "o", FRAME]      a capture that differs from the last, drawn over the whole screen
[0.01, "t", ENTRY]      an entry, as JSON in a string. A look's text is the last FRAME
"""

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from tmuxguard.core.codec import Json, dumps
from tmuxguard.core.errors import RefusedError
from tmuxguard.replay.entries import Entry, Frame, Start, Step, decode_entry, encode_entry
from tmuxguard.replay.migration import from_format_1
from tmuxguard.version import VERSION

FORMAT = 2
"""Raised by any change that an earlier tmuxguard would misread."""
_FROM = frozendict({1: from_format_1})
"""By format, what brings an entry to the next."""

_OUTPUT, _RESIZE, _ENTRY = "o", "r", "t"
# A capture shifts out for line drawing, which takes that set in G1.
_BEFORE_TEXT = "\x1b)0\x0f\x1b[m\x1b[H\x1b[2J"
_AFTER_TEXT = "\x0f\x1b[m"


class CastWriter:
    """Turns entries into the lines of a file."""

    def __init__(self, start: Start) -> None:
        self._start, self._size, self._drawn = start, (start.cols, start.rows), ""

    def header(self) -> str:
        start = self._start
        header = {
            "version": 2,
            "width": start.cols,
            "height": start.rows,
            "timestamp": int(start.time),
            "title": f"{start.agent} ({start.provider})",
            "tmuxguard": {"format": FORMAT, "version": VERSION},
        }
        return dumps(header) + "\n"

    def lines(self, entry: Entry) -> str:
        events = []
        if isinstance(entry, Step) and (frame := entry.frame):
            if (size := (frame.cols, frame.rows)) != self._size:
                events.append((_RESIZE, f"{frame.cols}x{frame.rows}"))
            if (drawn := _draw(frame)) != self._drawn:
                events.append((_OUTPUT, drawn))
            self._size, self._drawn = size, drawn
            entry = replace(entry, frame=replace(frame, text=""))
        events.append((_ENTRY, dumps(encode_entry(entry))))
        offset = round(entry.at - self._start.at, 6)
        return "".join(dumps([offset, *event]) + "\n" for event in events)


def is_cast(path: Path, text: str) -> bool:
    return path.suffix == ".cast" or _header(text) is not None


def read_cast(path: Path, text: str) -> Iterator[tuple[int, Entry]]:
    """Each entry, with the number of its line. A last line that was cut short is left out."""
    written_in = _format(path, _header(text))
    lines, shown = text.strip().split("\n"), ""
    for number, line in enumerate(lines[1:], 2):
        if not line.strip():
            continue
        event = _parse(line)
        if event is None and number == len(lines):
            return
        match event:
            case [_, "o", str(drawn)]:
                shown = _text_of(drawn)
            case [_, "t", str(data)]:
                yield number, _entry(path, number, data, shown, written_in)
            case [_, str(), _]:
                pass
            case _:
                raise damaged(path, number, "it is not an asciicast event")


def damaged(path: Path, line: int, cause: str) -> RefusedError:
    return RefusedError(f"{path} is damaged at line {line}: {cause}")


def _entry(path: Path, number: int, data: str, shown: str, written_in: int) -> Entry:
    try:
        fields = json.loads(data)
        for version in range(written_in, FORMAT):
            fields = _FROM[version](fields)
        entry = decode_entry(fields)
        if not math.isfinite(entry.at):
            raise ValueError(entry.at)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise damaged(path, number, f"its entry cannot be read ({error!r})") from None
    if isinstance(entry, Step) and entry.frame:
        return replace(entry, frame=replace(entry.frame, text=shown))
    return entry


def _draw(frame: Frame) -> str:
    x, y = frame.cursor or (0, 0)
    cursor = f"\x1b[{y + 1};{x + 1}H\x1b[?25{'h' if frame.cursor_visible else 'l'}"
    text = frame.text.removesuffix("\n").replace("\n", "\r\n")
    return _BEFORE_TEXT + text + _AFTER_TEXT + cursor


def _text_of(drawn: str) -> str:
    return drawn.removeprefix(_BEFORE_TEXT).rpartition(_AFTER_TEXT)[0].replace("\r\n", "\n") + "\n"


def _parse(line: str) -> Any:
    try:
        return json.loads(line)
    except ValueError, RecursionError:
        return None


def _header(text: str) -> Json | None:
    header = _parse(text.lstrip().partition("\n")[0])
    sized = isinstance(header, dict) and not header.keys().isdisjoint({"width", "term"})
    return header if sized and "version" in header else None


def _format(path: Path, header: Json | None) -> int:
    match header:
        case None:
            raise RefusedError(f"{path} is not a recording: it begins with no asciicast header")
        case {"tmuxguard": {"format": int(found)}} if found > FORMAT:
            raise RefusedError(
                f"{path} has format {found}, from a later tmuxguard; this one reads up to"
                f" {FORMAT}. Upgrade to replay it"
            )
        case {"tmuxguard": {"format": int(found)}} if found > 0:
            return found
        case {"tmuxguard": _}:
            raise damaged(path, 1, "its header has no format number")
    raise RefusedError(
        f"{path} is a plain asciicast: it holds raw output, and none of the captures, signals and"
        " transcript marks that a replay needs. Make one with `tmuxguard record`"
    )
