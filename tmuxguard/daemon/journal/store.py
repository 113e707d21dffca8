"""The journal: every event, every turn and the agents being watched, in SQLite.

What one step of a turn machine yields is one transaction, so a turn's end and its event stand or
fall together. What cannot be written (a full disk) is kept, in order, and tried again.
A commit outlasts the daemon, and after `sync` a power cut too.
"""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from tmuxguard.core.codec import decode, dumps
from tmuxguard.core.errors import UnavailableError
from tmuxguard.core.events import Completion, Event, decode_event
from tmuxguard.core.reports import TurnInfo
from tmuxguard.core.turn import Turn
from tmuxguard.core.values import Origin, Phase
from tmuxguard.daemon.journal.migrations import FORMAT, MIGRATIONS
from tmuxguard.daemon.journal.rows import AgentRecord, restored, state_of
from tmuxguard.daemon.journal.syncing import LogSync
from tmuxguard.daemon.pulse import Pulse

# Rows are read and deleted in batches, so that no turn waits on a long listing or a clean-up.
_BATCH = 500
_BATCH_CHARACTERS = 1 << 20
# Any later, a stopped prompt that shows in the composer may be one that a person has called back.
_LATELY = 30.0

type _Statement = tuple[str, tuple[object, ...]]


class JournalError(UnavailableError):
    pass


class Journal:
    def __init__(self, path: Path, pulse: Pulse) -> None:
        self.path = path
        self.fault: JournalError | None = None
        self._pulse = pulse
        self._unwritten: list[_Statement] = []
        try:
            self._open("NORMAL")
        except JournalError:
            # A network home may lack the shared memory that a write-ahead log needs, unless one
            # process has it to itself. Any other cause comes up again.
            self._open("EXCLUSIVE")
        self.seq: int = self._one("SELECT coalesce(max(seq), 0) FROM sqlite_sequence")
        file = self._one("SELECT file FROM pragma_database_list")
        self._log = LogSync(Path(f"{file}-wal")) if file else None

    def close(self) -> None:
        self.flush()
        if self._log:
            self._log.close()
        self._db.close()

    def record(self, agent: AgentRecord, *entries: Event | Turn | None) -> list[Event]:
        """Write events, the state of turns and, for None, the agent. See `fault` for failure."""
        events = []
        for entry in entries:
            if isinstance(entry, Event):
                self.seq += 1
                stamp: dict[str, Any] = {"seq": self.seq, "time": time.time(), "pane": agent.pane}
                entry = replace(entry, agent=agent.name, provider=agent.provider, **stamp)
                events.append(entry)
            self._unwritten.append(_statement(agent, entry))
        self.flush()
        return events

    def flush(self) -> None:
        if not self._unwritten:
            return
        try:
            with self._errors(), self._db:
                for statement in self._unwritten:
                    self._db.execute(*statement)
        except JournalError as error:
            self.fault = error
        else:
            self.fault, self._unwritten = None, []
        self._pulse.fire()

    def check(self) -> None:
        """Raise unless all that has happened is written."""
        self.flush()
        if self.fault:
            raise JournalError(*self.fault.args)

    async def sync(self) -> None:
        """Return once all that has happened would outlast a power cut, or raise."""
        self.check()
        if self._log:
            with self._errors():
                await self._log.up_to(self._db.total_changes)

    def agents(self) -> list[AgentRecord]:
        rows = self._all("SELECT record FROM agents ORDER BY rowid")
        return [decode(AgentRecord, json.loads(record)) for (record,) in rows]

    def drop_agent(self, agent_id: str) -> None:
        self.check()
        with self._errors(), self._db:
            self._db.execute("DELETE FROM agents WHERE id = ?", (agent_id,))

    def open_turns(self, agent_id: str) -> list[Turn]:
        return self._restored("finished IS NULL AND +agent_id = ? ORDER BY n", agent_id)

    def just_stopped(self, last: Completion | None) -> list[Turn]:
        """That turn, if we stopped it so lately that its prompt may be in the composer yet."""
        if last is None or time.time() > last.time + _LATELY:
            return []
        return self._restored("id = ? AND json_extract(state, '$.stopping') NOTNULL", last.turn)

    def _restored(self, where: str, *parameters: object) -> list[Turn]:
        query = f"SELECT id, origin, phase, key, prompt, state FROM turns WHERE {where}"
        return [restored(*row) for row in self._all(query, *parameters)]

    def owner(self, turn_id: str) -> str | None:
        """The id of the turn's agent; None if there is no such turn."""
        return self._one("SELECT agent_id FROM turns WHERE id = ?", turn_id)  # type: ignore[no-any-return]

    def keyed(self, key: str) -> TurnInfo | None:
        return next(iter(self.turns(limit=1, key=key)), None)

    def turns(self, limit: int, **equal: object) -> list[TurnInfo]:
        """The last turns whose columns have these values, oldest first."""
        where = " AND ".join(["1", *(f"{column} = ?" for column in equal)])
        query = "SELECT id, agent, provider, created, phase, origin, prompt FROM turns"
        rows = self._all(f"{query} WHERE {where} ORDER BY n DESC LIMIT ?", *equal.values(), limit)
        return [
            TurnInfo(
                id=turn,
                agent=agent,
                provider=provider,
                created=created,
                phase=Phase(phase),
                origin=Origin(origin),
                prompt=prompt,
                completion=self.completion(turn),
            )
            for turn, agent, provider, created, phase, origin, prompt in reversed(rows)
        ]

    def event(self, turn_id: str, kind: str) -> Event | None:
        """The turn's latest event of this kind."""
        query = "SELECT body FROM events WHERE turn = ? AND +type = ? ORDER BY seq DESC"
        body = self._one(query, turn_id, kind)
        return decode_event(json.loads(body)) if body else None

    def completion(self, turn_id: str) -> Completion | None:
        event = self.event(turn_id, Completion.type)
        return event if isinstance(event, Completion) else None

    def last_completion(self, agent_id: str) -> Completion | None:
        """Of the turns that reached the agent."""
        turns = self.turns(_BATCH // 10, agent_id=agent_id, phase=Phase.DONE)
        ran = [t.completion for t in turns if t.completion and t.completion.duration]
        return max(ran, key=lambda completion: completion.seq, default=None)

    def events_after(self, seq: int) -> list[tuple[int, str]]:
        """The next batch of events, as they are stored: JSON."""
        batch, size = [], 0
        with self._errors():
            rows = self._db.execute("SELECT seq, body FROM events WHERE seq > ?", (seq,))
            for row in rows:
                batch.append(row)
                if len(batch) >= _BATCH or (size := size + len(row[1])) > _BATCH_CHARACTERS:
                    break
            rows.close()
        return batch

    def forget(self, turn_id: str) -> None:
        """Remove a finished turn, so that its text is in none of the files."""
        self.check()
        with self._errors():
            with self._db:
                self._delete([turn_id])
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def prune(self, before: float) -> bool:
        """Drop one batch of what ended before then. Returns whether there may be more."""
        old = self._all("SELECT id FROM turns WHERE finished < ? LIMIT ?", before, _BATCH)
        oldest = "SELECT seq, time FROM events WHERE turn IS NULL ORDER BY seq LIMIT ?"
        loose = [(seq,) for seq, moment in self._all(oldest, _BATCH) if moment < before]
        with self._errors(), self._db:
            self._delete(turn for (turn,) in old)
            self._db.executemany("DELETE FROM events WHERE seq = ?", loose)
        return _BATCH in (len(old), len(loose))

    def _delete(self, turn_ids: Iterable[str]) -> None:
        for turn_id in turn_ids:
            self._db.execute("DELETE FROM events WHERE turn = ?", (turn_id,))
            self._db.execute("DELETE FROM turns WHERE id = ?", (turn_id,))

    def _open(self, locking: str) -> None:
        with self._errors(), ExitStack() as unless_opened:
            self._db = unless_opened.enter_context(closing(sqlite3.connect(self.path, timeout=1)))
            self._db.execute(f"PRAGMA locking_mode = {locking}")
            self._migrate()
            unless_opened.pop_all()

    def _migrate(self) -> None:
        found = self._one("PRAGMA user_version")
        if found > FORMAT:
            raise JournalError(
                f"the journal {self.path} has format {found}, from a later tmuxguard; this one"
                f" reads up to {FORMAT}. Upgrade, or set TMUXGUARD_HOME to another folder"
            )
        if self._one("PRAGMA journal_mode = WAL") not in ("wal", "memory"):
            raise JournalError(f"cannot keep a write-ahead log for the journal {self.path}")
        for pragma in ("synchronous = NORMAL", "checkpoint_fullfsync = ON", "secure_delete = ON"):
            self._db.execute(f"PRAGMA {pragma}")
        for version in range(found + 1, FORMAT + 1):
            script = MIGRATIONS[version]
            self._db.executescript(f"BEGIN; {script} PRAGMA user_version = {version}; COMMIT")

    def _all(self, query: str, *parameters: object) -> list[Any]:
        with self._errors():
            return self._db.execute(query, parameters).fetchall()

    def _one(self, query: str, *parameters: object) -> Any:
        rows = self._all(query, *parameters)
        return rows[0][0] if rows else None

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise JournalError(f"cannot use the journal {self.path}: {error}") from error


def _statement(agent: AgentRecord, entry: Event | Turn | None) -> _Statement:
    """Made at once, since a turn may move on before it can be written."""
    if entry is None:
        return "REPLACE INTO agents VALUES (?, ?)", (agent.id, dumps(agent))
    if isinstance(entry, Event):
        row = (entry.seq, entry.time, entry.type, entry.turn, dumps(entry))
        return "INSERT INTO events VALUES (?, ?, ?, ?, ?)", row
    now = time.time()
    return (
        """INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)
        ON CONFLICT (id) DO UPDATE SET key = excluded.key, origin = excluded.origin,
            phase = excluded.phase, finished = excluded.finished, prompt = excluded.prompt,
            state = iif(excluded.finished, state, excluded.state)""",
        (
            *(entry.id, agent.id, agent.name, agent.provider, entry.key, entry.origin, entry.phase),
            *(now, now if entry.phase is Phase.DONE else None, state_of(entry)),
            # An agent's record of a prompt can hold half a surrogate pair.
            entry.prompt and entry.prompt.encode(errors="replace").decode(),
        ),
    )
