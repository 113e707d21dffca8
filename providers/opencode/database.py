"""Reads `opencode.db`, which every OpenCode of one user shares. It is never written to."""

import logging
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
    """A database that is missing, locked or of another schema reads as an empty one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.errors = 0
        self._connection: sqlite3.Connection | None = None
        self._inode = 0

    def version(self) -> object:
        """A value that changes with every commit, and after a query that failed."""
        try:
            inode = self.path.stat().st_ino
            if inode != self._inode or not self._connection:
                self._connect()
                self._inode = inode
        except OSError, sqlite3.Error:
            return None
        return inode, self._rows("PRAGMA data_version"), self.errors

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

    def prompts(self, since: float, *, last_only: bool) -> list[tuple[str, str, Position]]:
        """The user's messages since then, oldest first, each with its session and its folder."""
        time = "max(m.time_created)" if last_only else "m.time_created"
        rows = self._rows(
            f"SELECT s.id, s.directory, {time}, m.id FROM"
            " (SELECT id, directory FROM session WHERE parent_id IS NULL"
            "  ORDER BY time_updated DESC LIMIT ?) s JOIN message m ON m.session_id = s.id"
            " WHERE m.time_created >= ? AND json_extract(m.data, '$.role') = 'user'"
            f" {'GROUP BY s.id' if last_only else ''} ORDER BY 3",
            _RECENT_SESSIONS,
            since,
        )
        return [(session, folder, (time, name)) for session, folder, time, name in rows]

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
        try:
            return self._connection.execute(query, values).fetchall() if self._connection else []
        except sqlite3.Error as error:
            logging.getLogger(__name__).debug("cannot read %s: %r", self.path, error)
            self.errors += 1
            return []
