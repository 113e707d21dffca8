"""Reads JSON Lines that are still being written: forwards from an offset, or back from the end."""

import json
import os
import re
from collections.abc import Iterator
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
    """The file no longer begins with what was read from it."""


class Tail:
    def __init__(self, path: Path, offset: int) -> None:
        self.path = path
        self._offset = offset
        self._last = b""
        self._stamp: tuple[int, int, int] | None = None
        self._lines = Lines()

    def read(self) -> Iterator[Json]:
        """The whole records written since the last read. A missing file has none."""
        try:
            stat = self.path.stat()
            if (stamp := (stat.st_ino, stat.st_size, stat.st_mtime_ns)) == self._stamp:
                return
            with self.path.open("rb") as file:
                file.seek(self._offset - len(self._last))
                if stat.st_size < self._offset or file.read(len(self._last)) != self._last:
                    raise RewrittenError
                self._stamp = stamp
                while data := file.read(_CHUNK):
                    self._offset += len(data)
                    self._last = (self._last + data)[-_OVERLAP:]
                    yield from self._lines.feed(data)
        except OSError:
            return


def backwards(path: Path) -> Iterator[tuple[int, Json]]:
    """Each line's offset and record, last first. The first is where a line is yet to be ended.

    That one, and a line that is no JSON object, give an empty record.
    """
    try:
        with path.open("rb") as file:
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
    except OSError:
        return
