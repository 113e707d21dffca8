"""Ties a pane to a session in OpenCode's database. No row names a process, so a prompt must."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tmuxguard.core.text import squash
from tmuxguard.core.witnesses import CommandDone, Conversation, Mark, Progress, Prompt, Steer
from tmuxguard.providers.opencode.database import Database, Position
from tmuxguard.providers.opencode.messages import MessageParser, text_of_parts
from tmuxguard.providers.transcript import (
    JUST_ENDED,
    AgentProcess,
    Search,
    Transcript,
    config_folder,
)


class _Found(NamedTuple):
    session: str
    folder: str
    position: Position
    text: str


class Sessions(Transcript):
    tied_by_text = True

    def __init__(self, process: AgentProcess) -> None:
        super().__init__(process)
        folder = (
            config_folder(process.env, process.cwd, "XDG_DATA_HOME", ".local/share") / "opencode"
        )
        self._database = Database(folder / process.env.get("OPENCODE_DB", "opencode.db"))
        self._parser = MessageParser()
        self._after: Position = (0, "")
        self._version: object = None
        self._activity: object = None
        self._found: tuple[object, list[_Found]] = (None, [])

    def files(self) -> set[Path]:
        return {Path(f"{self._database.path}-wal")} if self.conversation else set()

    def close(self) -> None:
        self._database.close()

    def read(self, search: Search | None) -> list[Mark]:
        if not (search or self.conversation or self.following):
            return []
        version = self._database.version()
        marks: list[Mark] = []
        if self.following and not self.conversation:
            marks = self._attach(self.following, self.floor * 1000)
        elif version != self._version:
            marks = list(self._drain())
        self._version = version
        begun = any(isinstance(mark, Prompt | Steer | CommandDone) for mark in marks)
        if search and not begun and (found := self._search(search)):
            marks += self._attach(found.session, found.position[0])
        return marks

    def _attach(self, session: str, since: float) -> list[Mark]:
        self.conversation = Conversation(session, self._path(session))
        self._after, self._parser = (since, ""), MessageParser(headless=bool(self.following))
        return [self.conversation, *self._drain()]

    def _drain(self) -> Iterator[Mark]:
        """Read on to the first unfinished message. A prompt that is queued waits behind it."""
        if not self.conversation:
            return
        database, session = self._database, self.conversation.id
        messages, errors = database.messages(session, self._after), database.errors
        replies = [message for message in messages if message.data.get("role") == "assistant"]
        for message in messages:
            position, data = message
            # Only the last can be running: a crash leaves one unfinished for good.
            if message in replies[-1:] and "completed" not in (data.get("time") or ()):
                before, self._activity = self._activity, database.activity(session, position[1])
                if before != self._activity:
                    yield Progress()
                return
            parts = database.parts(position[1])
            unwritten = not parts and data.get("role") == "user" and message is messages[-1]
            if unwritten or database.errors > errors:
                return
            self._after, self._activity = position, None
            yield from self._parser.feed({**data, "parts": parts})

    def _search(self, search: Search) -> _Found | None:
        if self._found[0] != (key := (self._version, search.since, search.text)):
            self._found = key, list(self._prompts(search))
        found = self._found[1]
        if not search.text:
            found = [one for one in found if self._on_screen(one, search)]
        # The session that is being read gives its own prompts, when their time comes.
        if self.conversation and any(one.session == self.conversation.id for one in found):
            found = [one for one in found if one.session == self.conversation.id]
            return found[0] if found[0].position <= self._after and search.text else None
        found = [one for one in found if search.may_take(one.session, self._path(one.session))]
        if len({one.session for one in found}) > 1:
            found = [one for one in found if one.folder == self.process.cwd]
        return found[0] if len({one.session for one in found}) == 1 else None

    def _prompts(self, search: Search) -> Iterator[_Found]:
        wanted = squash(search.text or "")
        since = max(0, search.since * 1000 - 1)
        for session, folder, position in self._database.prompts(since, last_only=not wanted):
            text = text_of_parts(self._database.parts(position[1])) or ""
            if not wanted or squash(text) == wanted:
                yield _Found(session, folder, position, text)

    def _on_screen(self, found: _Found, search: Search) -> bool:
        if search.path == self._path(found.session):
            return True
        if not search.shows(found.text):
            return False
        later = self._database.messages(found.session, found.position)
        ended = (later[-1].data.get("time") or {}).get("completed") if later else None
        return not isinstance(ended, int) or time.time() - ended / 1000 < JUST_ENDED

    def _path(self, session: str) -> str:
        return f"{self._database.path}#{session}"
