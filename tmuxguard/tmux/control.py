"""The control-mode protocol, with no I/O: bytes in, messages out.

A reply is the lines between `%begin` and the `%end` or `%error` with the same time, number and
flags. tmux does not escape a capture, and those values can be guessed, so screen text could close
a reply early. A request that captures therefore first prints a secret token and the pane's height.
The reply after that one is then taken by count, whatever its lines look like.
"""

import codecs
from typing import NamedTuple


class Output(NamedTuple):
    pane: str
    data: bytes


class Reply(NamedTuple):
    """What one of our commands printed."""

    lines: list[bytes]
    failed: bool


class Paused(NamedTuple):
    """tmux sends no more of this pane's output until it is told to go on."""

    pane: str


class Exit(NamedTuple):
    reason: str


type Message = Output | Reply | Paused | Exit


class ControlParser:
    def __init__(self, token: str) -> None:
        self._token = token.encode() + b" "
        self._partial = b""
        self._guard: bytes | None = None
        self._lines: list[bytes] = []
        self._announced = self._verbatim = 0

    def feed(self, data: bytes) -> list[Message]:
        *lines, self._partial = (self._partial + data).split(b"\n")
        messages = (self._inside(line) if self._guard else self._outside(line) for line in lines)
        return [message for message in messages if message]

    def _outside(self, line: bytes) -> Message | None:
        kind, _, rest = line.partition(b" ")
        if kind in (b"%output", b"%extended-output"):
            pane, _, data = rest.partition(b" ")
            data = data if kind == b"%output" else data.partition(b": ")[2]
            return Output(pane.decode("latin-1"), _unescape(data))
        if kind == b"%begin" and rest:
            self._guard, self._lines = rest, []
            if _is_ours(rest):
                self._verbatim, self._announced = self._announced, 0
        elif kind == b"%pause":
            return Paused(rest.decode("latin-1"))
        elif kind == b"%exit":
            return Exit(rest.decode(errors="replace"))
        return None  # other notifications, and the stray text of a failed `load-buffer`

    def _inside(self, line: bytes) -> Reply | None:
        kind, _, rest = line.partition(b" ")
        if self._verbatim or rest != self._guard or kind not in (b"%end", b"%error"):
            if not self._verbatim and line.startswith(self._token):
                height = rest.partition(b" ")[0]
                self._announced = int(height) if height.isdigit() else 0
            self._verbatim = max(0, self._verbatim - 1)
            self._lines.append(line)
            return None
        self._guard = None
        return Reply(self._lines, failed=kind == b"%error") if _is_ours(rest) else None


def _is_ours(guard: bytes) -> bool:
    """The attach itself and a user's hooks print blocks too, with the flags 0."""
    return not guard.endswith(b" 0")


def _unescape(data: bytes) -> bytes:
    """tmux writes control bytes and backslashes as three octal digits, as Python does."""
    try:
        return codecs.escape_decode(data)[0]
    except ValueError:
        return data
