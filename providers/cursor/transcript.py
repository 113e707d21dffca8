"""`projects/<folder>/agent-transcripts/<id>/<id>.jsonl`, or without the inner folder.

Its lines have no times, and it may be rewritten. So a place in it is a count of prompts and of
the lines since the last, and a prompt is new if it ends beyond where the file used to end.
"""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path

from tmuxguard.core.codec import Json
from tmuxguard.core.text import squash
from tmuxguard.core.values import Status
from tmuxguard.core.witnesses import Conversation, End, Mark, Progress, Prompt
from tmuxguard.providers.jsonl import RewrittenError, Tail, backwards
from tmuxguard.providers.transcript import (
    AgentProcess,
    Parser,
    Search,
    Transcript,
    config_folder,
    text_of,
)

# A file's time comes from a coarser clock than ours.
_CLOCK_SLACK = 0.02


def _prompt_in(record: Json) -> str | None:
    with suppress(AttributeError, LookupError, TypeError):
        if record["role"] == "user" and (text := text_of(record["message"]["content"])):
            _, wrapped, query = text.partition("<user_query>")
            return (query.rpartition("</user_query>")[0] if wrapped else text).strip()
    return None


class TranscriptParser(Parser):
    def marks(self, record: Json) -> Iterator[Mark]:
        match record:
            case {"role": "user"}:
                yield Progress() if (text := _prompt_in(record)) is None else Prompt(text)
            case {"role": "assistant", "message": {"content": content}}:
                text = text_of(content) or None
                if text and not any(block["type"] == "tool_use" for block in content):
                    yield End(Status.COMPLETED, text, firm=False)  # older versions mark no end
                else:
                    yield Progress(text)
            case {"type": "turn_ended", "status": "success"}:
                yield End(Status.COMPLETED)
            case {"type": "turn_ended", "status": status}:
                error = str(record.get("error") or status)
                aborted = "abort" in error.lower()
                yield End(Status.INTERRUPTED) if aborted else End(Status.FAILED, error=error)


class Chats(Transcript):
    parser = TranscriptParser
    tied_by_text = True

    def __init__(self, process: AgentProcess) -> None:
        super().__init__(process)
        slug = re.sub(r"[^A-Za-z0-9]+", "-", process.cwd).strip("-")
        self._projects = (
            config_folder(process.env, process.cwd, "CURSOR_DATA_DIR", ".cursor") / "projects"
        )
        # How runs of punctuation come out is not known.
        self._pattern = f"*{slug.replace('-', '*-')}/agent-transcripts"
        self._parser = self.parser()
        self._tail: Tail | None = None
        self._at = self._told = (0, 0)
        self._before = dict(self._files("*"))
        self._looked = False

    def files(self) -> set[Path]:
        return {self._tail.path} if self._tail else set()

    def read(self, search: Search | None) -> list[Mark]:
        marks = list(self._drain())
        if self.following and not self._tail:
            for path, _ in self._files(glob.escape(self.following)):
                # The stream names the chat before the model answers, so what is there is history.
                marks = self._attach(path, (0, 0) if self._looked else _end_of(path))
            self._looked = True
        elif search and not any(isinstance(mark, Prompt) for mark in marks):
            found = [path for path, stat in self._files("*") if self._holds(path, stat, search)]
            if len(found) == 1:
                marks += self._attach(found[0], (_end_of(found[0])[0], -1))
        return marks

    def _files(self, conversation: str) -> Iterator[tuple[Path, os.stat_result]]:
        for folder in self._projects.glob(self._pattern):
            nested = (p for p in folder.glob(f"*/{conversation}.jsonl") if p.stem == p.parent.name)
            for path in (*nested, *folder.glob(f"{conversation}.jsonl")):
                with suppress(OSError):
                    yield path, path.stat()

    def _holds(self, path: Path, stat: os.stat_result, search: Search) -> bool:
        """Whether the file's last prompt is new, and is the one that is sought."""
        since = search.since - _CLOCK_SLACK
        if stat.st_mtime < since:
            self._before[path] = stat
            return False
        if (self._tail and self._tail.path == path) or not search.may_take(path.stem, str(path)):
            return False
        before, end = self._before.get(path), stat.st_size
        for offset, record in backwards(path):
            if before and before.st_mtime < since and end <= before.st_size:
                break
            if (text := _prompt_in(record)) is not None:
                if search.text:
                    return squash(text) == squash(search.text)
                return search.path == str(path) or search.shows(text)
            end = offset
        return False

    def _attach(self, path: Path, told: tuple[int, int]) -> list[Mark]:
        self._tail, self._at, self._told = Tail(path, 0), (0, 0), told
        self.conversation = Conversation(path.stem, str(path))
        return [self.conversation, *self._drain()]

    def _drain(self) -> Iterator[Mark]:
        if not self._tail:
            return
        try:
            for record in self._tail.read():
                self._at = _advance(self._at, record)
                if self._at > self._told:
                    self._told = self._at
                    yield from self._parser.feed(record)
        except RewrittenError:
            self._tail, self._at = Tail(self._tail.path, 0), (0, 0)
            yield from self._drain()


def _advance(place: tuple[int, int], record: Json) -> tuple[int, int]:
    prompts, lines = place
    return (prompts, lines + 1) if _prompt_in(record) is None else (prompts + 1, 0)


def _end_of(path: Path) -> tuple[int, int]:
    return reduce(_advance, Tail(path, 0).read(), (0, 0))
