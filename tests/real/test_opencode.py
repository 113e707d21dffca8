"""What is particular to OpenCode."""

import json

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
    assert "Summary so far." in rig.bench.screen(pane)
    assert rig.send(pane, "/new", "--command")["status"] == "completed"
    rig.type(pane, "<<pause 1 | say two>>", "Enter")
    [second] = eventually(lambda: rig.events()[3:])
    assert second["reply"] == "two"
    assert second["conversation"] not in (None, first["conversation"])
    assert len(rig.prompts()) == 2


def test_an_unknown_conversation_is_not_resumed(rig):
    assert rig.headless("opencode", "hello", "--resume", "ses_unknown")["exit"] != 0
    assert rig.prompts() == []
