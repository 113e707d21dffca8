"""What is particular to Gemini CLI."""

import json

from tests.rig import eventually

QUESTION = {
    "question": "Which database?",
    "header": "Database",
    "type": "choice",
    "options": [{"label": name, "description": "A store"} for name in ("Postgres", "SQLite")],
}


def start(rig, section, settings, *flags):
    """Start it with these settings added to the recipe's."""
    _, env = rig.bench.prepare("gemini", rig.project)
    path = rig.bench.home / ".gemini/settings.json"
    configured = json.loads(path.read_text())
    configured[section].update(settings)
    path.write_text(json.dumps(configured))
    return rig.run("start", "gemini", "--name", "g", "--cwd", str(rig.project), *flags, env=env)


def chats(rig):
    return "".join(path.read_text() for path in rig.bench.home.glob(".gemini/tmp/*/chats/*.jsonl"))


def test_a_rejected_permission_interrupts_the_turn(rig):
    pane = rig.adopt("gemini", approvals=True)
    asked = rig.send(pane, "<<shell touch ran | say ran>>")
    assert rig.run("answer", pane, "No").returncode == 0
    assert rig.wait(asked["turn"])["status"] == "interrupted"
    assert not (rig.project / "ran").exists()
    assert rig.send(pane, "<<say next>>")["reply"] == "next"


def test_a_question_takes_free_text(rig):
    pane = rig.adopt("gemini")
    asked = rig.send(pane, f"<<tool ask_user {json.dumps({'questions': [QUESTION]})} | say noted>>")
    assert asked["dialog"]["question"] == "Which database?"
    assert rig.run("answer", pane, "flat files").returncode == 0
    assert rig.wait(asked["turn"])["reply"] == "noted"
    assert "flat files" in chats(rig)


def test_trust_can_be_given_in_advance(rig):
    started = start(rig, "security", {"folderTrust": {"enabled": True}}, "--trust")
    assert started.returncode == 0, started.stderr
    assert rig.send("g", "<<say trusted>>")["reply"] == "trusted"
    assert str(rig.project) in (rig.bench.home / ".gemini/trustedFolders.json").read_text()


def test_a_compression_replays_no_turn(rig):
    first = rig.start("gemini")
    for n, prompt in enumerate(("pad\n" * 3000 + "<<say 0>>", "<<say 1>>")):
        assert rig.send(first, prompt)["reply"] == str(n)
    assert rig.run("stop", first).returncode == 0
    # It gives up compressing once that has failed to help, as it does on a short history.
    resume = ("--", "--resume", rig.events()[0]["conversation"])
    assert start(rig, "model", {"compressionThreshold": 0.00005}, *resume).returncode == 0
    for n in (2, 3):
        assert rig.send("g", f"<<say {n}>>")["reply"] == str(n)
    assert "Thanks for the additional context" in chats(rig)
    assert [event["reply"] for event in rig.events()] == ["0", "1", "2", "3"]


def test_clear_begins_a_new_conversation(rig):
    pane = rig.adopt("gemini")
    first = rig.send(pane, "<<say one>>")
    assert rig.send(pane, "/clear", "--command")["status"] == "completed"
    rig.by_hand(pane, "two")
    [second] = eventually(lambda: rig.events()[2:])
    assert second["reply"] == "two"
    assert second["conversation"] not in (None, first["conversation"])


def test_an_unknown_conversation_is_not_resumed(rig):
    done = rig.headless("gemini", "hello", "--resume", "0b6f1c1e-7d52-4c0a-9a53-5f1f6a1d2c34")
    assert done["exit"] != 0
    assert rig.prompts() == []


def test_a_title_that_is_stuck_at_working_holds_no_turn_for_ever(rig):
    pane = rig.adopt("gemini")
    rig.send(pane, "<<say one>>")
    rig.tmux(pane, "select-pane", "-T", "✦  Working… (project)")
    rig.tmux(pane, "resize-window", "-x", "110")
    rig.until(pane, state="busy")
    assert rig.send(pane, "<<say two>>")["reply"] == "two"
