"""Files that release 0.1.0 wrote while turns were open. They are never regenerated."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.recordings import replayed

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize(
    "beginning", ["in-a-turn", "at-a-dialog", "in-a-persons-turn", "after-a-cancel"]
)
def test_a_stored_recording_leads_to_the_events_that_its_release_gave(beginning):
    cast = FIXTURES / "recordings" / f"demo-format-1-{beginning}.cast"
    then = [json.loads(line) for line in cast.with_suffix(".jsonl").read_text().splitlines()]
    now = replayed(cast)
    assert [event["type"] for event in now] == [event["type"] for event in then]
    for old, new in zip(then, now, strict=True):
        # An event may gain fields, but it keeps every one that it had.
        assert {name: new[name] for name in old} == old | {"time": new["time"]}


def test_a_killed_daemons_journal_keeps_its_events_and_each_open_turn_ends_once(guard):
    guard.channel.instance.config.write_text('retention = "36500d"')
    with closing(sqlite3.connect(guard.channel.instance.journal)) as db:
        db.executescript((FIXTURES / "journals/format-1-killed.sql").read_text())
        stored = [json.loads(body) for (body,) in db.execute("SELECT body FROM events")]
        turns = dict(db.execute("SELECT prompt, id FROM turns"))

    ends = {prompt: guard.wait_any([turn], 60) for prompt, turn in turns.items()}
    assert {prompt: (end.origin, end.status) for prompt, end in ends.items()} == {
        "say naïve 日本語": ("sent", "completed"),
        "hang running": ("sent", "exited"),
        "say queued": ("sent", "undelivered"),
        "hang cancelled": ("sent", "cancelled"),
        "ask make deploy": ("sent", "exited"),
        "say behind the dialog": ("sent", "undelivered"),
        "hang by hand": ("human", "exited"),
        "hang headless": ("sent", "exited"),
    }
    assert all(end.prompt == prompt for prompt, end in ends.items())

    guard.stop_daemon()  # the next daemon must find nothing left to end
    events = list(guard.event_records())
    assert events[: len(stored)] == stored
    ended = [event["turn"] for event in events if event["type"] == "unified_completion"]
    assert sorted(ended) == sorted(turns.values())
    again = guard.send("working", "hang running", idempotency_key="open")
    assert again.id == turns["hang running"]
