"""Reads `opencode.db`, which every OpenCode of one user shares. It is never written to."""

import sqlite3
import weakref
from pathlib import Path
from typing import Any, NamedTuple

from tmuxguard.core.codec import Json
from tmuxguard.providers.jsonl import parse_line

# A reader of a write-ahead log waits only during recovery; the next poll tries again.
_BUSY_WAIT = 0.02
_RECENT_SESSIONS = 256

type Position = tuple[float, str]
"""A message's time in milliseconds and its id, by which messages are ordered."""


class Message(NamedTuple):
    position: Position
    data: Json


class Database:
    """A database that is missing reads as an empty one. One that cannot be read raises."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._inode = 0

    def version(self) -> object:
        """A value that changes with every commit."""
        try:
            inode = self.path.stat().st_ino
        except FileNotFoundError:
            return None
        if inode != self._inode or not self._connection:
            self._connect()
            self._inode = inode
        return inode, self._rows("PRAGMA data_version")

    def messages(self, session: str, after: Position) -> list[Message]:
        rows = self._rows(
            "SELECT time_created, id, CAST(data AS BLOB) FROM message"
            " WHERE session_id = ? AND (time_created, id) > (?, ?) ORDER BY time_created, id",
            session,
            *after,
        )
        return [Message((time, name), parse_line(data) or {}) for time, name, data in rows]

    def parts(self, message: str) -> list[Json]:
        query = "SELECT CAST(data AS BLOB) FROM part WHERE message_id = ? ORDER BY id"
        return [part for (data,) in self._rows(query, message) if (part := parse_line(data))]

    def activity(self, session: str, message: str) -> object:
        """A value that changes as an unfinished message grows, or a subagent works for it."""
        return self._rows(
            "SELECT count(*), max(time_updated) FROM part WHERE message_id = ?"
            " OR session_id IN (SELECT id FROM session WHERE parent_id = ?)",
            message,
            session,
        )

    def sessions(self, since: float) -> list[tuple[str, str]]:
        """Those of people that have a message since then, each with its folder."""
        return self._rows(
            "SELECT id, directory FROM (SELECT id, directory FROM session WHERE parent_id IS NULL"
            "  ORDER BY time_updated DESC LIMIT ?) s WHERE EXISTS"
            " (SELECT 1 FROM message WHERE session_id = s.id AND time_created >= ?)",
            _RECENT_SESSIONS,
            since,
        )

    def prompts(self, session: str, since: float) -> list[Position]:
        """The user's messages since then, last first."""
        return self._rows(
            "SELECT time_created, id FROM message WHERE session_id = ? AND time_created >= ?"
            " AND json_extract(data, '$.role') = 'user' ORDER BY time_created DESC, id DESC",
            session,
            since,
        )

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _connect(self) -> None:
        self.close()
        uri = f"{self.path.absolute().as_uri()}?mode=ro"
        self._connection = sqlite3.connect(
            uri, timeout=_BUSY_WAIT, uri=True, check_same_thread=False
        )
        weakref.finalize(self, self._connection.close)

    def _rows(self, query: str, *values: object) -> list[Any]:
        return self._connection.execute(query, values).fetchall() if self._connection else []
