"""The sessions in OpenCode's database. No row names a process, so only a prompt can tie one."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tmuxguard.core.witnesses import Conversation, Mark, Progress
from tmuxguard.providers.opencode.database import Database, Position
from tmuxguard.providers.opencode.messages import MessageParser, text_of_parts
from tmuxguard.providers.records import Parser, value_at
from tmuxguard.providers.transcript import (
    AgentProcess,
    Candidate,
    Feed,
    RecordedTurn,
    Search,
    Transcript,
    config_folder,
)


class Sessions(Transcript):
    tied_by_text = True

    def __init__(self, process: AgentProcess) -> None:
        super().__init__(process)
        data = config_folder(process.env, process.cwd, "XDG_DATA_HOME", ".local/share")
        named = process.env.get("OPENCODE_DB")
        self._database = Database(data / "opencode" / (named or "opencode.db"))
        self._is_known = bool(named)

    def locate(self, conversation: str) -> Conversation:
        self._find_database()
        return Conversation(conversation, f"{self._database.path}#{conversation}")

    def recent(self, search: Search) -> Iterator[Candidate]:
        self._find_database()
        version = self._database.version()
        for session, folder in self._database.sessions(_milliseconds(search.since)):
            yield Candidate(self.locate(session), version, elsewhere=folder != self.process.cwd)

    def turns(self, conversation: Conversation, since: float) -> Iterator[RecordedTurn]:
        for position in self._database.prompts(conversation.id, _milliseconds(since)):
            if text := text_of_parts(self._database.parts(position[1])):
                later = self._database.messages(conversation.id, position)
                completed = value_at(later[-1].data, "time.completed") if later else None
                ended = completed / 1000 if isinstance(completed, int) else None
                yield RecordedTurn(position, position[0] / 1000, text, ended=ended)

    def open(self, conversation: Conversation, since: float, position: Any = None) -> Feed:
        return _Feed(self._database, conversation.id, MessageParser(headless=self.headless), since)

    def close(self) -> None:
        self._database.close()

    def _find_database(self) -> None:
        """A build from another channel has `opencode-CHANNEL.db`. Only its open files tell."""
        files = () if self._is_known else self.process.open_files()
        if held := next((path for path in files if path.match("opencode/opencode*.db")), None):
            self._is_known = True
            if held.name != self._database.path.name:
                self._database.close()
                self._database = Database(held)


def _milliseconds(since: float) -> float:
    """The earliest time, as rounded in the database, that may be no earlier than this."""
    return max(0, since * 1000 - 1)


class _Feed(Feed):
    def __init__(self, database: Database, session: str, parser: Parser, since: float) -> None:
        super().__init__(parser, since)
        self._database, self._session = database, session
        self._after: Position = (_milliseconds(since), "")
        self._version: object = None
        self._activity: object = None

    def files(self) -> set[Path]:
        return {Path(f"{self._database.path}-wal")}

    def will_reach(self, turn: RecordedTurn) -> bool:
        return turn.time >= self.since and bool(turn.position > self._after)

    def backlog(self) -> float:
        return 0 if self._database.version() == self._version else math.inf

    def read(self) -> Iterator[Mark]:
        version = self._database.version()
        yield from self._finished_messages()
        self._version = version

    def _finished_messages(self) -> Iterator[Mark]:
        """Read on to the first unfinished message. A prompt that is queued waits behind it."""
        messages = self._database.messages(self._session, self._after)
        replies = [message for message in messages if message.data.get("role") == "assistant"]
        for message in messages:
            (created, name), data = message
            # Only the last can be running: a crash leaves one unfinished for good.
            if message in replies[-1:] and value_at(data, "time.completed") is None:
                activity = self._database.activity(self._session, name)
                if activity != self._activity:
                    self._activity = activity
                    yield Progress()
                return
            parts = self._database.parts(name)
            if not parts and data.get("role") == "user" and message is messages[-1]:
                return
            self._after, self._activity = message.position, None
            yield from self.marks_of({**data, "parts": parts}, created / 1000)
