"""What is particular to OpenCode."""

import json
import sqlite3
import time
from contextlib import closing

from tests.rig import eventually

QUESTION = {
    "question": "Which database?",
    "header": "Database",
    "options": [{"label": name, "description": "A store"} for name in ("Postgres", "SQLite")],
}


def test_a_rejected_permission_interrupts_the_turn(rig):
    pane = rig.adopt("opencode", approvals=True, size="160x36")  # wide enough for the sidebar
    asked = rig.send(pane, "<<shell touch ran | say ran>>")
    assert asked["dialog"]["options"] == ["Allow once", "Allow always", "Reject"]
    assert rig.run("answer", pane, "Reject").returncode == 0
    assert rig.wait(asked["turn"])["status"] == "interrupted"
    assert not (rig.project / "ran").exists()
    assert rig.send(pane, "<<say next>>")["reply"] == "next"


def test_a_question_takes_free_text(rig):
    pane = rig.adopt("opencode")
    asked = rig.send(pane, f"<<tool question {json.dumps({'questions': [QUESTION]})} | say noted>>")
    assert asked["dialog"]["question"] == "Which database?"
    assert rig.run("answer", pane, "flat files").returncode == 0
    assert rig.wait(asked["turn"])["reply"] == "noted"
    assert "flat files" in rig.bench.screen(pane)


def test_a_compaction_after_the_reply_does_not_replace_it(rig):
    _, env = rig.bench.prepare("opencode", rig.project)
    path = rig.bench.home / ".config/opencode/opencode.json"
    path.write_text(path.read_text().replace("128000", "20000"))
    started = rig.run(
        "start", "opencode", "--trust", "--name", "o", "--cwd", str(rig.project), env=env
    )
    assert started.returncode == 0, started.stderr
    done = rig.send("o", "pad " * 8000 + "<<say ours>>")
    assert (done["status"], done["reply"]) == ("completed", "ours")
    assert rig.prompts()[-1].startswith("Continue")
    assert len(rig.events()) == 1


def test_commands_run_and_new_begins_a_new_conversation(rig):
    pane = rig.adopt("opencode")
    first = rig.send(pane, "<<say one>>")
    assert rig.send(pane, "/compact", "--command")["status"] == "completed"
    eventually(lambda: "Summary so far." in rig.bench.screen(pane))
    assert rig.send(pane, "/new", "--command")["status"] == "completed"
    rig.by_hand(pane, "two")
    [second] = eventually(lambda: [end for end in rig.events() if end["reply"] == "two"])
    assert second["conversation"] not in (None, first["conversation"])
    assert len(rig.prompts()) == 2


def test_a_compaction_that_is_slow_to_begin_ends_once_and_not_early(rig):
    pane = rig.adopt("opencode")
    rig.send(pane, "<<say one>>")
    [path] = rig.bench.home.rglob("opencode.db")
    with closing(sqlite3.connect(path, timeout=60)) as database:
        database.execute("BEGIN IMMEDIATE")  # OpenCode begins by writing to it
        turn = rig.submit(pane, "/compact", "--command")
        eventually(lambda: rig.row(pane)["queued"] == 0)
        time.sleep(3)
        ended_early = rig.events()[1:]
    eventually(lambda: "Summary so far." in rig.bench.screen(pane))
    assert ended_early == []
    assert rig.wait(turn)["status"] == "completed"
    rig.until(pane, state="idle")
    assert len(rig.events()) == 2


def test_an_unknown_conversation_is_not_resumed(rig):
    assert rig.headless("opencode", "hello", "--resume", "ses_unknown")["exit"] != 0
    assert rig.prompts() == []
