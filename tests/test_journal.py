"""A journal of every released format opens whole."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tmuxguard.daemon.journal.migrations import FORMAT

JOURNALS = Path(__file__).parents[1] / "fixtures/journals"


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_journal_keeps_its_events_turns_and_keys(guard, version):
    guard.channel.instance.config.write_text('retention = "36500d"')
    with closing(sqlite3.connect(guard.channel.instance.journal)) as db:
        db.executescript((JOURNALS / f"format-{version}.sql").read_text())
        stored = [json.loads(body) for (body,) in db.execute("SELECT body FROM events")]

    assert list(guard.event_records())[: len(stored)] == stored
    ended = [(turn.prompt, turn.completion.status, turn.completion.reply) for turn in guard.log()]
    assert ended == [
        ("say naïve 日本語", "completed", "naïve 日本語"),
        ("fail over quota", "failed", ""),
        ("hang", "exited", ""),
        ("say queued", "undelivered", ""),
    ]
    again = guard.send("demo", "say naïve 日本語", idempotency_key="first")
    assert again.id == guard.log()[0].id
