"""`projects/<folder>/agent-transcripts/<id>/<id>.jsonl`, or without the inner folder.

Its lines have no times, and it may be rewritten. So a place in it is a count of prompts and of
the lines since the last, and a prompt is new if it ends beyond where the file used to end.
"""

import glob
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

from tmuxguard.core.codec import Json
from tmuxguard.core.values import Status
from tmuxguard.core.witnesses import Conversation, End, Mark, Progress, Prompt
from tmuxguard.providers.jsonl import RewrittenError, Tail, backwards
from tmuxguard.providers.records import Parser, list_of, reply_in, text_of, value_at
from tmuxguard.providers.transcript import (
    AgentProcess,
    Candidate,
    Feed,
    JsonlTranscript,
    RecordedTurn,
    Search,
    config_folder,
    file_in,
)

# A file's time comes from a coarser clock than ours.
_CLOCK_SLACK = 0.02

type Place = tuple[int, int]


def _prompt_in(record: Json) -> str | None:
    if record.get("role") == "user" and (text := text_of(value_at(record, "message.content"))):
        _, wrapped, query = text.partition("<user_query>")
        return (query.rpartition("</user_query>")[0] if wrapped else text).strip()
    return None


class TranscriptParser(Parser):
    def marks(self, record: Json) -> Iterator[Mark]:
        match record:
            case {"role": "user"}:
                yield Progress() if (text := _prompt_in(record)) is None else Prompt(text)
            case {"role": "assistant", "message": {"content": content}}:
                text = reply_in(content)
                if text and not any(b.get("type") == "tool_use" for b in list_of(dict, content)):
                    yield End(Status.COMPLETED, text, firm=False)  # older versions mark no end
                else:
                    yield Progress(text)
            case {"type": "turn_ended", "status": "success"}:
                yield End(Status.COMPLETED)
            case {"type": "turn_ended", "status": status}:
                error = str(record.get("error") or status)
                aborted = "abort" in error.lower()
                yield End(Status.INTERRUPTED) if aborted else End(Status.FAILED, error=error)


class Chats(JsonlTranscript):
    parser = TranscriptParser
    tied_by_text = True

    def __init__(self, process: AgentProcess) -> None:
        super().__init__(process)
        slug = re.sub(r"[^A-Za-z0-9]+", "-", process.cwd).strip("-")
        home = config_folder(process.env, process.cwd, "CURSOR_DATA_DIR", ".cursor")
        self._projects = home / "projects"
        # How runs of punctuation come out is not known.
        self._pattern = f"*{slug.replace('-', '*-')}/agent-transcripts"
        self._before = self._sizes()
        """Each file's time and size, as they were before the turn that is sought."""
        self._open: Path | None = None

    def file_of(self, conversation: str) -> Path | None:
        return next(self._files(glob.escape(conversation)), None)

    def candidates(self) -> tuple[list[Path], bool]:
        # Without times, the file that is being read could not tell a new prompt from its last.
        return [path for path in self._files("*") if path != self._open], False

    def recent(self, search: Search) -> Iterator[Candidate]:
        sizes = self._sizes().items()
        self._before |= {path: was for path, was in sizes if was[0] < search.since - _CLOCK_SLACK}
        return super().recent(search)

    def turns(self, conversation: Conversation, since: float) -> Iterator[RecordedTurn]:
        """Only the last can be known to be new."""
        path = file_in(conversation)
        modified, size = self._before.get(path, (since, 0))
        old_end, end = size if modified < since - _CLOCK_SLACK else 0, path.stat().st_size
        for offset, record in backwards(path):
            if end <= old_end:
                return
            if (text := _prompt_in(record)) is not None:
                yield RecordedTurn(offset, since, text)
                return
            end = offset

    def open(self, conversation: Conversation, since: float, position: Any = None) -> Feed:
        self._open = path = file_in(conversation)
        end = reduce(_advance, Tail(path).read(), (0, 0))
        if position is not None:
            return _Feed(path, told=(end[0], -1))
        # The stream names the chat before the model answers, so what was there is history.
        return _Feed(path, told=end if path in self._before else (0, 0))

    def _files(self, conversation: str) -> Iterator[Path]:
        for folder in self._projects.glob(self._pattern):
            yield from (
                p for p in folder.glob(f"*/{conversation}.jsonl") if p.stem == p.parent.name
            )
            yield from folder.glob(f"{conversation}.jsonl")

    def _sizes(self) -> dict[Path, tuple[float, int]]:
        sizes = {}
        for path in self._files("*"):
            with suppress(FileNotFoundError):
                sizes[path] = (stat := path.stat()).st_mtime, stat.st_size
        return sizes


class _Feed(Feed):
    def __init__(self, path: Path, told: Place) -> None:
        super().__init__(TranscriptParser(), since=0)
        self._tail, self._at, self._told = Tail(path), (0, 0), told

    def files(self) -> set[Path]:
        return {self._tail.path}

    def backlog(self) -> float:
        return self._tail.backlog()

    def has_given(self, turn: RecordedTurn) -> bool:
        return True  # it skips nothing, so what it has not given is in its backlog

    def read(self) -> Iterator[Mark]:
        try:
            for record in self._tail.read():
                self._at = _advance(self._at, record)
                if self._at > self._told:
                    self._told = self._at
                    yield from self.parser.feed(record)
        except RewrittenError:
            self._at = (0, 0)


def _advance(place: Place, record: Json) -> Place:
    prompts, lines = place
    return (prompts, lines + 1) if _prompt_in(record) is None else (prompts + 1, 0)
