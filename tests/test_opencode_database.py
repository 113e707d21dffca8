"""OpenCode's database, read while it is being written."""

import json
import sqlite3
import time
from pathlib import Path

import psutil
import pytest

from tests.reading import Reading
from tests.rig import eventually
from tmuxguard.core.values import Status
from tmuxguard.core.witnesses import CommandDone, Conversation, End, Progress, Prompt, Spent, Steer
from tmuxguard.providers.transcript import Search
from tmuxguard.testing.conformance import FakeProcess

SCHEMA = Path(__file__).parents[1] / "fixtures/transcripts/opencode/schema.sql"
TOKENS = {"input": 1, "output": 1, "reasoning": 0, "cache": {"read": 0, "write": 0}}


class Store:
    def __init__(self, home, name="opencode.db"):
        self.path = home / ".local/share/opencode" / name
        self.path.parent.mkdir(parents=True)
        self.db = sqlite3.connect(self.path, isolation_level=None)
        self.db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=0;" + SCHEMA.read_text())
        self.now = int((time.time() - 60) * 1000)
        self.process = FakeProcess("/app", {"HOME": str(home)})
        self.transcript = Reading("opencode", self.process)

    def message(self, data, *parts, session="ours", parent=None):
        self.now += 10
        self.db.execute(
            "INSERT OR IGNORE INTO session (id, parent_id, project_id, slug, directory, title,"
            " version, time_created, time_updated) VALUES (?, ?, '', '', '/app', '', '', 0, 0)",
            (session, parent),
        )
        name = f"m{self.now}"
        row = (name, session, self.now, self.now, json.dumps(data))
        self.db.execute("INSERT INTO message VALUES (?, ?, ?, ?, ?)", row)
        for part in parts:
            self.part(name, part, session)
        return name

    def part(self, message, part, session="ours"):
        self.now += 10
        data = json.dumps({"type": "text", "text": part} if isinstance(part, str) else part)
        row = (f"p{self.now}", message, session, self.now, self.now, data)
        self.db.execute("INSERT INTO part VALUES (?, ?, ?, ?, ?, ?)", row)

    def user(self, *parts, **where):
        return self.message({"role": "user"}, *parts, **where)

    def begin(self, *parts):
        return self.message({"role": "assistant", "time": {}, "tokens": TOKENS}, *parts)

    def finish(self, message, finish="stop", **more):
        data = {"role": "assistant", "time": {"completed": self.now}, "tokens": TOKENS}
        data = json.dumps({**data, "finish": finish, **more})
        self.db.execute("UPDATE message SET data = ? WHERE id = ?", (data, message))

    def search(self, text, screen=()):
        return Search((self.now + 5) / 1000, text, None, screen)

    def read(self, search=None):
        marks = self.transcript.read(search)
        return [mark for mark in marks if not isinstance(mark, Spent | Conversation)]


@pytest.fixture
def store(tmp_path):
    """A pane that is tied to a turn, whose prompt an earlier turn had too."""
    store = Store(tmp_path)
    store.user("go")
    store.finish(store.begin("history"))
    search = store.search("go")
    assert store.read(search) == []
    store.user("other text", session="theirs")
    store.user("go", session="subagent", parent="theirs")
    store.user("go")
    assert store.read(search) == [Prompt("go")]
    assert store.transcript.reader.conversation.id == "ours"
    yield store
    store.db.close()


def replied(text):
    return End(Status.COMPLETED, text, firm=False)


def test_a_queued_prompt_waits_for_the_reply_before_it(store):
    reply = store.begin("one")
    store.user("next")
    assert store.read() == [Progress()]
    store.finish(reply)
    assert store.read() == [replied("one"), Prompt("next")]


def test_a_prompt_that_is_queued_during_a_tool_steers_the_turn(store):
    call = store.begin()
    store.user("also")
    store.finish(call, "tool-calls")
    assert store.read() == [Progress(), Steer("also")]


def test_a_prompt_waits_for_its_text(store):
    store.finish(store.begin("one"))
    prompt = store.user()
    assert store.read() == [replied("one")]
    store.part(prompt, "next")
    assert store.read() == [Prompt("next")]


def test_only_our_own_work_is_progress(store):
    store.begin()
    store.read()
    store.user("more", session="theirs")
    assert store.read() == []
    store.user("look", session="child", parent="ours")
    assert store.read() == [Progress()]


@pytest.mark.parametrize(("finish", "reply"), [("stop", "ours"), ("tool-calls", "later")])
def test_after_a_compaction_the_reply_is_the_one_to_our_prompt(store, finish, reply):
    store.finish(store.begin("ours"), finish)
    store.user({"type": "compaction", "auto": True})
    store.finish(store.begin("A summary"), summary=True)
    store.user({"type": "text", "text": "Continue", "synthetic": True})
    store.finish(store.begin("later"))
    marks = store.read()
    assert marks[-1] == replied(reply)
    assert not any(isinstance(mark, Prompt | Steer) for mark in marks)


def test_a_compaction_that_was_asked_for_is_a_command(store):
    store.finish(store.begin("one"))
    store.user({"type": "compaction", "auto": False})
    store.finish(store.begin("A summary"), summary=True)
    assert store.read() == [replied("one"), CommandDone()]


def test_a_message_that_a_crash_left_unfinished_holds_nothing_up(store):
    store.begin("cut")
    store.user("next")
    store.finish(store.begin("two"))
    assert store.read()[1:] == [Prompt("next"), replied("two")]


def test_a_persons_new_conversation_is_tied_once_the_screen_shows_its_prompt(store):
    hidden, shown = store.search(None, ["┃ hello"]), store.search(None, ["┃ afresh"])
    store.user("afresh", session="new")
    assert store.read(hidden) == []
    assert store.read(shown) == [Prompt("afresh")]


def test_two_sessions_with_the_same_new_prompt_are_both_left_alone(store):
    search = store.search("twin")
    store.user("twin", session="a")
    store.user("twin", session="b")
    assert store.read(search) == []


def test_a_file_that_is_no_database_is_a_fault(store):
    (junk := store.path.with_name("junk")).write_text("not a database" * 100)
    store.db.close()
    for log in store.path.parent.glob("*.db-*"):
        log.unlink()
    junk.rename(store.path)
    assert store.read(store.search("go")) == []
    assert "not a database" in eventually(store.transcript.fault)


def test_a_database_of_another_schema_is_a_fault_and_loses_nothing(store):
    store.finish(store.begin("one"))
    store.db.execute("ALTER TABLE part RENAME TO piece")
    assert "no such table: part" in eventually(store.transcript.fault)
    store.db.execute("ALTER TABLE piece RENAME TO part")
    assert (store.read(), store.transcript.fault()) == ([replied("one")], None)


def test_a_brief_lock_is_no_fault(store, monkeypatch):
    def locked(*_):
        raise sqlite3.OperationalError("database is locked")

    store.finish(store.begin("one"))
    with monkeypatch.context() as patch:
        patch.setattr("tmuxguard.daemon.conversations.tie._BRIEF", 60)
        patch.setattr("tmuxguard.providers.opencode.database.Database.parts", locked)
        assert store.transcript.fault() is None
    assert (store.read(), store.transcript.fault()) == ([replied("one")], None)


def test_an_agent_that_has_gone_leaves_its_database_closed(store):
    store.db.close()
    store.transcript.reader.close()
    assert str(store.path) not in [file.path for file in psutil.Process().open_files()]


def test_a_build_from_another_channel_is_read_in_the_database_that_it_holds_open(tmp_path):
    store = Store(tmp_path, "opencode-dev.db")
    store.process.files.append(store.path)
    search = store.search("go")
    store.user("go")
    assert store.read(search) == [Prompt("go")]
    store.db.close()
