"""Reads JSON Lines that are still being written: forwards from an offset, or back from the end."""

import json
import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from tmuxguard.core.codec import Json

MAX_LINE_BYTES = 64 << 20
_CHUNK = 1 << 16
# This much of what was last read must still be in place, or the file has been rewritten.
_OVERLAP = 64


def parse_line(line: bytes | bytearray) -> Json | None:
    try:
        record = json.loads(line.decode(errors="replace"))
    except ValueError, RecursionError:
        return None
    return record if isinstance(record, dict) else None


def _after_a_cut(line: bytearray) -> Json | None:
    """The record that was appended to one whose writer died, or ran out of disk, in mid-line."""
    starts = (found.start() for found in re.finditer(rb'(?<![:\[,])(?<![:,] )\{"', line))
    return next(filter(None, (parse_line(line[at:]) for at in islice(starts, 1, 9))), None)


class Lines:
    """Splits bytes into records, in bounded memory. It counts the lines that it cannot read."""

    def __init__(self) -> None:
        self.broken = 0
        self.oversized = 0
        self._partial = bytearray()
        self._skipping = False

    def feed(self, data: bytes) -> Iterator[Json]:
        *whole, rest = data.split(b"\n")
        for piece in whole:
            line, self._partial = self._partial, bytearray()
            line += piece
            if self._skipping:
                self._skipping = False
            elif (record := parse_line(line)) is not None or (record := _after_a_cut(line)):
                yield record
            elif line.strip():
                self.broken += 1
        if not self._skipping:
            self._partial += rest
        if len(self._partial) > MAX_LINE_BYTES:
            self._partial, self._skipping = bytearray(), True
            self.oversized += 1


class RewrittenError(Exception):
    """The file no longer begins with what was read from it. The next read starts at its top."""


class Tail:
    """A file that is missing has no records. One that cannot be read raises."""

    def __init__(self, path: Path, offset: int = 0) -> None:
        self.path = path
        self._start_at(offset)

    def _start_at(self, offset: int) -> None:
        self._offset, self._last, self._lines = offset, b"", Lines()
        self._records: deque[Json] = deque()
        self._stamp: object = None

    def backlog(self) -> int:
        """How many bytes are unread, and at least one if the file has changed at all."""
        with suppress(FileNotFoundError):
            stat = self.path.stat()
            if _stamp(stat) != self._stamp:
                return max(1, stat.st_size - self._offset)
        return 0

    def read(self) -> Iterator[Json]:
        """The whole records written since the last read. Those not taken wait for the next."""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            stat = os.fstat(file.fileno())
            file.seek(self._offset - len(self._last))
            if stat.st_size < self._offset or file.read(len(self._last)) != self._last:
                self._start_at(0)
                raise RewrittenError
            while (data := file.read(_CHUNK)) or self._records:
                self._offset += len(data)
                self._last = (self._last + data)[-_OVERLAP:]
                self._records += self._lines.feed(data)
                while self._records:
                    yield self._records.popleft()
            self._stamp = _stamp(stat)


def _stamp(stat: os.stat_result) -> object:
    return stat.st_ino, stat.st_size, stat.st_mtime_ns


def first_record(path: Path) -> Json:
    """Empty if it is not whole yet."""
    with path.open("rb") as file:
        return parse_line(file.readline()) or {}


def backwards(path: Path) -> Iterator[tuple[int, Json]]:
    """Each line's offset and record, last first. The first is where a line is yet to be ended.

    That one, and a line that is no JSON object, give an empty record.
    """
    with suppress(FileNotFoundError), path.open("rb") as file:
        position = file.seek(0, os.SEEK_END)
        pieces: list[bytes] = []
        ended = False
        while position:
            size = min(_CHUNK, position)
            position = file.seek(position - size)
            chunk = file.read(size)
            while (newline := chunk.rfind(b"\n")) >= 0:
                line = b"".join([chunk[newline + 1 :], *reversed(pieces)])
                yield position + newline + 1, (ended and parse_line(line)) or {}
                chunk, pieces, ended = chunk[:newline], [], True
            pieces.append(chunk)
        yield 0, (ended and parse_line(b"".join(reversed(pieces)))) or {}
