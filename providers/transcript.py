"""An agent's transcript: how it is tied to a pane, and read into marks.

A file is tied by process or by prompt, never for being the newest.
"""

import logging
import math
import re
import time
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from tmuxguard.core.codec import Json
from tmuxguard.core.text import squash
from tmuxguard.core.witnesses import (
    CommandDone,
    Conversation,
    End,
    Mark,
    Progress,
    Prompt,
    Spent,
    Steer,
)
from tmuxguard.providers.jsonl import RewrittenError, Tail, backwards

# A prompt shows in the file that the pane is tied to within this long, so look elsewhere only then.
_SEARCH_AFTER = 0.1
_SEARCH_EVERY = 0.01
# A turn that ended longer ago than this is not the one that the pane is showing.
JUST_ENDED = 3.0
# A pane that has moved on is still tied to its old conversation, so a tie yields after this long.
_TIE_YIELDS = 3.0


class AgentProcess(Protocol):
    @property
    def pid(self) -> int: ...
    @property
    def started(self) -> float: ...
    @property
    def cwd(self) -> str: ...
    @property
    def env(self) -> Mapping[str, str]: ...
    def open_files(self) -> list[Path]: ...


def config_folder(env: Mapping[str, str], cwd: str, variable: str, default: str) -> Path:
    """A folder that the agent's own environment names, or `default` under its home."""
    home, named = env.get("HOME") or str(Path.home()), env.get(variable)
    if not named:
        return Path(home, default)
    return Path(home, named[2:]) if named.startswith("~/") else Path(cwd, named)


def text_of(content: Any) -> str:
    """A message's text, whether it is a string or a list of blocks."""
    if isinstance(content, str):
        return content
    return "".join(block["text"] for block in content if block.get("type", "").lower() == "text")


class Parser:
    """Turns one conversation's records into marks. It may start at any prompt."""

    def marks(self, record: Json) -> Iterable[Mark]:
        return ()

    def feed(self, record: Json) -> list[Mark]:
        """The record's marks. A record of a shape that is not known gives none."""
        try:
            return [mark for mark in self.marks(record) if _is_sound(mark)]
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            logging.getLogger(__name__).debug("skipped a record: %r", error)
            return []


def _is_sound(mark: Mark) -> bool:
    """Whether its text is text and its counts are numbers, whatever the record held."""
    match mark:
        case Prompt(text) | Steer(text) | Conversation(text) | CommandDone(text, None):
            return isinstance(text, str)
        case Spent(usage):
            return all(isinstance(count, int) for count in vars(usage).values())
    texts = (getattr(mark, name, None) for name in ("reply", "output", "error"))
    return all(isinstance(text, str | None) for text in texts)


@dataclass(frozen=True)
class Search:
    """An untied turn, to be found."""

    since: float
    text: str | None
    """Its prompt, if that is known."""
    path: str | None
    """Where it was last being written."""
    screen: Sequence[str]
    taken: Container[str]
    """The conversations that other panes are tied to."""

    def may_take(self, conversation: str, path: str) -> bool:
        """Whether to look in a conversation: another pane may have been sent the same text."""
        waited = time.time() > self.since + _TIE_YIELDS and self.text is not None
        return waited or path == self.path or conversation not in self.taken

    def shows(self, text: str) -> bool:
        """Whether the screen shows this text, as a line or, if it is long, by one of its ends."""
        wanted, lines = _letters(text[:400]), [_letters(line) for line in self.screen]
        if len(wanted) < 16:
            return bool(wanted) and wanted in lines
        return any(end in "".join(lines) for end in (wanted[:40], _letters(text[-400:])[-40:]))


class Transcript:
    """One agent's transcript over time. This base class is an agent that writes none."""

    tied_by_text = False
    """Whether two panes that get the same text at once could be taken for each other."""

    def __init__(self, process: AgentProcess) -> None:
        self.process = process
        self.conversation: Conversation | None = None
        self.floor = time.time()
        """Records older than this are history, and give no marks."""
        self.following: str | None = None
        """The id of a headless run's conversation, once its stream has named it."""

    def read(self, search: Search | None) -> list[Mark]:
        """The new marks, after a Conversation if they come from another one than before."""
        return []

    def files(self) -> set[Path]:
        """The files whose change is a reason to read."""
        return set()

    def close(self) -> None:
        """The agent has gone: let go of whatever is held open."""


class _Turn(NamedTuple):
    offset: int
    time: float
    prompt: str
    reply: str
    over: bool


class JsonlTranscript(Transcript):
    """A transcript in JSON Lines. A subclass says where the files are and how to parse them."""

    parser: type[Parser]

    def __init__(self, process: AgentProcess) -> None:
        super().__init__(process)
        self._tail: Tail | None = None
        self._parser = self.parser()
        self._read_at = self._latest = self.floor
        self._searched_at = 0.0
        self._scans: dict[Path, tuple[object, _Turn | None]] = {}

    def conversation_of(self, path: Path) -> str:
        return path.stem

    def file_of(self, conversation: str) -> Path | None:
        return None

    def named_file(self) -> Path | None:
        """The file that the process itself says it writes."""
        if not self.following:
            return None
        return self._tail.path if self._tail else self.file_of(self.following)

    def candidates(self) -> tuple[Iterable[Path], bool]:
        """The files that may hold the pane's turn, and whether they are all this process's own."""
        return (), False

    def time_of(self, record: Json) -> float | None:
        with suppress(KeyError, TypeError, ValueError):
            return datetime.fromisoformat(record["timestamp"]).timestamp()
        return None

    def files(self) -> set[Path]:
        return {self._tail.path} if self._tail else set()

    def read(self, search: Search | None) -> list[Mark]:
        now = time.time()
        marks = list(self._drain())
        named = self.named_file()
        if named and not (self._tail and self._tail.path == named):
            marks += self._attach(named, self.floor if self.following else self._read_at)
        self._read_at = now
        if search and not any(isinstance(mark, Prompt | CommandDone) for mark in marks):
            waited = not self._tail or now > search.since + _SEARCH_AFTER
            if waited and abs(now - self._searched_at) > _SEARCH_EVERY:
                self._searched_at = now
                if found := self._search(search):
                    marks += self._attach(found[0], found[1].time, found[1].offset)
        return marks

    def _attach(self, path: Path, floor: float, offset: int | None = None) -> list[Mark]:
        self.floor = self._latest = floor
        self._tail = Tail(path, self._offset_of(path, floor) if offset is None else offset)
        self._parser = self.parser()
        self._scans.clear()
        self.conversation = Conversation(self.conversation_of(path), str(path))
        return [self.conversation, *self._drain()]

    def _drain(self) -> Iterator[Mark]:
        if not self._tail:
            return
        try:
            for record in self._tail.read():
                moment = self.time_of(record)
                if moment is None or moment >= self.floor:
                    self._latest = max(self._latest, moment or 0)
                    yield from self._parser.feed(record)
        except RewrittenError:
            self.floor = math.nextafter(self._latest, math.inf)
            self._tail = Tail(self._tail.path, self._offset_of(self._tail.path, self.floor))
            yield from self._drain()

    def _offset_of(self, path: Path, floor: float) -> int:
        """Where the records that are no older than `floor` begin."""
        start = None
        for offset, record in backwards(path):
            moment = self.time_of(record)
            if moment is not None and moment < floor:
                break
            if start is None or moment is not None:
                start = offset
        return start or 0

    def _search(self, search: Search) -> tuple[Path, _Turn] | None:
        paths, own = self.candidates()
        known = [Path(search.path)] if search.path else []
        found = [
            (path, turn)
            for path in dict.fromkeys([*known, *paths])
            if (turn := self._find(path, search))
            and (own or search.may_take(self.conversation_of(path), str(path)))
            and (search.text or path in known or self._is_showing(path, turn, search, own=own))
        ]
        if own:
            return max(found, key=lambda pair: pair[1].time, default=None)
        return found[0] if len(found) == 1 else None

    def _is_showing(self, path: Path, turn: _Turn, search: Search, *, own: bool) -> bool:
        if turn.over and time.time() - _modified(path) > JUST_ENDED:
            return False
        replied = len(turn.reply) > 40 and search.shows(turn.reply)
        return own or replied or search.shows(turn.prompt)

    def _find(self, path: Path, search: Search) -> _Turn | None:
        """The first turn since `search.since` with its text; the last turn if it has no text."""
        modified = _modified(path)
        if modified < search.since - 1:  # a file's time is coarser than a record's
            return None
        key = (modified, _size(path), search.since, search.text)
        if self._scans.get(path, (None,))[0] != key:
            self._scans[path] = (key, self._scan(path, search))
        return self._scans[path][1]

    def _scan(self, path: Path, search: Search) -> _Turn | None:
        found, reply, over = None, "", False
        wanted = squash(search.text or "")
        for offset, record in backwards(path):
            moment = self.time_of(record)
            if moment is not None and moment < search.since:
                break
            for mark in self.parser().feed(record):
                if isinstance(mark, End | Progress):
                    reply, over = reply or mark.reply or "", over or isinstance(mark, End)
                elif isinstance(mark, Prompt) and (not wanted or squash(mark.text) == wanted):
                    found = _Turn(offset, moment or search.since, mark.text, reply, over)
            if found and not wanted:
                break
        return found


def _modified(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return -math.inf


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)
