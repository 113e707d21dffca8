"""Where an agent's conversations are, and how to read one from a position.

The daemon's registry decides which of them is a process's, and calls whatever is slow in a thread.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

from tmuxguard.core.codec import Json
from tmuxguard.core.witnesses import Conversation, End, Mark, Progress, Prompt
from tmuxguard.providers.jsonl import RewrittenError, Tail, backwards
from tmuxguard.providers.records import Parser as Parser
from tmuxguard.providers.records import ParserError, lasting_failure

# A file's time is coarser than a record's.
_FILE_TIME_SLACK = 1.0
# What a `Transcript` of tmuxguard 0.1 could override, and what does that work now.
_REPLACED = frozendict(
    read="`recent`, `turns`, `open` and `Feed.read`",
    files="`Feed.files`",
    named_file="`named` and `file_of`",
)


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


def files_in(folder: Path, pattern: str) -> list[Path]:
    """Unlike `glob`, this raises for a folder that is there but cannot be read."""
    with suppress(FileNotFoundError):
        return sorted(path for path in folder.iterdir() if path.match(pattern))
    return []


@dataclass(frozen=True)
class Search:
    """An untied turn, to be found."""

    since: float
    """The time of day. Its prompt was recorded no earlier."""
    text: str | None
    """None if a person typed it."""
    path: str | None
    """Where it was being written before a restart."""
    screen: Sequence[str] = ()


@dataclass(frozen=True)
class Candidate:
    """A conversation that may hold the turn that is sought."""

    conversation: Conversation
    version: object
    """Changes whenever the conversation does."""
    own: bool = False
    """Whether the process is known to be the one that writes it."""
    elsewhere: bool = False
    """Whether it was begun in another folder than the process's."""


@dataclass(frozen=True)
class RecordedTurn:
    position: Any
    """Where it begins, in whatever form `Transcript.open` takes."""
    time: float
    prompt: str
    reply: str = ""
    ended: float | None = None
    exact: bool = True
    """As in `Prompt`."""


class Feed(ABC):
    """One conversation, read on from a position. What cannot be read raises."""

    missing = False
    """Whether nothing has been found yet where the conversation should be."""

    def __init__(self, parser: Parser, since: float) -> None:
        self.parser = parser
        self.since = since
        """Records older than this time of day are history, and give no marks."""
        self._latest = since
        self._prompted_at = -math.inf

    @abstractmethod
    def backlog(self) -> float:
        """Cheaply, how many bytes wait to be read. Infinite if reading may be slow."""

    @abstractmethod
    def read(self) -> Iterator[Mark]:
        """The marks of what has been written since the last call."""

    @abstractmethod
    def files(self) -> set[Path]:
        """The files whose change is a reason to read."""

    def has_given(self, turn: RecordedTurn) -> bool:
        """Whether this turn's prompt, or a later one, has been among its marks."""
        return turn.time <= self._prompted_at

    def will_reach(self, turn: RecordedTurn) -> bool:
        """Whether this turn is recorded, but waits behind one that is not finished."""
        return False

    def marks_of(self, record: Json, moment: float | None) -> list[Mark]:
        self._latest = max(self._latest, moment or 0)
        marks = self.parser.feed(record) if moment is None or moment >= self.since else []
        if any(isinstance(mark, Prompt) for mark in marks):
            self._prompted_at = self._latest
        return marks


class Transcript:
    """The conversations that one process may write. This base class is an agent with none."""

    tied_by_text = False
    """Whether two panes that get the same text at once could be taken for each other."""
    headless = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for old, new in _REPLACED.items():
            if hasattr(cls, old):
                raise TypeError(
                    f"{cls.__name__}.{old} would never be called: replace it with {new}, as"
                    ' "Upgrade from 0.1" in docs/writing-a-provider.md shows'
                )

    def __init__(self, process: AgentProcess) -> None:
        self.process = process

    def named(self) -> str | None:
        """Cheaply, the id of the conversation that the process itself says it is in."""
        return None

    def locate(self, conversation: str) -> Conversation | None:
        return None

    def recent(self, search: Search) -> Iterable[Candidate]:
        """The conversations that have been written to since `search.since`."""
        return ()

    def turns(self, conversation: Conversation, since: float) -> Iterable[RecordedTurn]:
        """Those that began no earlier than `since`, last first."""
        return ()

    def open(self, conversation: Conversation, since: float, position: Any = None) -> Feed:
        """Read on from a turn's position or, given none, from a time of day."""
        raise NotImplementedError

    def close(self) -> None:
        """The agent has gone: let go of whatever is held open."""


class JsonlFeed(Feed):
    def __init__(
        self, transcript: JsonlTranscript, path: Path, since: float, offset: int | None
    ) -> None:
        super().__init__(transcript.parser(), since)
        self.transcript, self.path = transcript, path
        self._tail = None if offset is None else Tail(path, offset)
        self.missing = not path.exists()

    def files(self) -> set[Path]:
        return {self.path}

    def backlog(self) -> float:
        return self._tail.backlog() if self._tail else math.inf

    def read(self) -> Iterator[Mark]:
        self._tail = self._tail or Tail(self.path, self._first_new_offset())
        try:
            for record in self._tail.read():
                self.missing = False
                yield from self.marks_of(record, self.transcript.time_of(record))
        except RewrittenError:
            self._tail, self.since = None, max(self.since, math.nextafter(self._latest, math.inf))

    def _first_new_offset(self) -> int:
        start = None
        for offset, record in backwards(self.path):
            moment = self.transcript.time_of(record)
            if moment is not None and moment < self.since:
                break
            if start is None or moment is not None:
                start = offset
        return start or 0


class JsonlTranscript(Transcript):
    """Conversations in JSON Lines. A subclass says where the files are and how to parse them."""

    parser: type[Parser]
    feed = JsonlFeed

    def conversation_of(self, path: Path) -> str:
        return path.stem

    def file_of(self, conversation: str) -> Path | None:
        return None

    def candidates(self) -> tuple[Iterable[Path], bool]:
        """The files that may hold the pane's turn, and whether they are all this process's own."""
        return (), False

    def is_a_panes(self, path: Path) -> bool:
        """Whether a candidate is a person's conversation, and not, say, a subagent's."""
        return True

    def time_of(self, record: Json) -> float | None:
        with suppress(KeyError, TypeError, ValueError):
            return datetime.fromisoformat(record["timestamp"]).timestamp()
        return None

    def locate(self, conversation: str) -> Conversation | None:
        path = self.file_of(conversation)
        return Conversation(conversation, str(path)) if path else None

    def recent(self, search: Search) -> Iterator[Candidate]:
        paths, own = self.candidates()
        known = [Path(search.path)] if search.path else []
        for path in dict.fromkeys([*known, *paths]):
            with suppress(FileNotFoundError):
                stat = path.stat()
                written = stat.st_mtime >= search.since - _FILE_TIME_SLACK
                if written and (path in known or self.is_a_panes(path)):
                    conversation = Conversation(self.conversation_of(path), str(path))
                    yield Candidate(conversation, (stat.st_mtime_ns, stat.st_size), own)

    def turns(self, conversation: Conversation, since: float) -> Iterator[RecordedTurn]:
        path, reply, ended = file_in(conversation), "", None
        failures: list[str] = []
        understood = False
        for offset, record in backwards(path):
            moment = self.time_of(record)
            if moment is not None and moment < since:
                break
            parser = self.parser()
            for mark in parser.feed(record):
                understood = True
                if isinstance(mark, Prompt):
                    yield RecordedTurn(offset, moment or since, mark.text, reply, ended, mark.exact)
                elif isinstance(mark, End | Progress):
                    reply = reply or mark.reply or ""
                    ended = ended or (path.stat().st_mtime if isinstance(mark, End) else None)
            failures += parser.recent_failures
        if not understood and (cause := lasting_failure(failures)):
            raise ParserError(cause)

    def open(self, conversation: Conversation, since: float, position: Any = None) -> Feed:
        return self.feed(self, file_in(conversation), since, position)


def file_in(conversation: Conversation) -> Path:
    assert conversation.path
    return Path(conversation.path)
