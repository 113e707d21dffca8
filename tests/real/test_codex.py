"""What only Codex does: its shared daemon, questions, plans, subagents."""

import json
from pathlib import Path

from tests.rig import alive, eventually
from tests.rig.script import tool


def test_panes_on_the_shared_daemon_keep_their_rollouts_and_stop_spares_it(rig, gate):
    first, second = (rig.adopt("codex", daemon=True) for _ in range(2))
    turns = [rig.submit(pane, "<<pause 1 | say same>>") for pane in (first, second)]
    conversations = [rig.wait(turn)["conversation"] for turn in turns]
    assert len(set(conversations)) == 2

    rig.type(second, "/new", "Enter")
    rig.until(second, state="idle", draft=False)
    turn = rig.submit(second, f"<<shell {gate.command} | say survived>>")
    eventually(lambda: len(rig.prompts()) == 3)
    daemons = [p.pid for p in rig.processes(first) if "app-server" in p.cmdline()]
    assert rig.run("stop", first).returncode == 0
    gate.open()
    done = rig.wait(turn)
    assert done["reply"] == "survived" and done["conversation"] not in conversations
    assert daemons and all(map(alive, daemons))

    started = rig.start("codex", daemon=True)
    rig.send(started, "<<shell echo $TMUXGUARD_AGENT > mark | say done>>")
    assert (rig.project / "mark").read_text().strip() == rig.row(started)["id"]


def test_a_subagent_keeps_the_turn_open(rig):
    delegate = tool("multi_agent_v1.spawn_agent", message="<<pause 4 | say found>>")
    done = rig.send(rig.adopt("codex"), f"<<{delegate} | say delegated>>")
    assert (done["reply"], len(rig.events())) == ("delegated", 1) and done["duration"] > 4


def test_a_question_takes_free_text_and_a_plan_is_the_reply(rig):
    agent = rig.start("codex")
    assert rig.send(agent, "/plan", "--command")["exit"] == 0
    options = [{"label": label, "description": label} for label in ("Red", "Blue")]
    question = {"header": "Colour", "id": "c", "question": "Which colour?", "options": options}
    ask = tool("message_user.request_user_input", questions=[question])
    asked = rig.send(agent, f"<<{ask} | say noted>>")
    assert asked["dialog"]["question"] == "Which colour?"
    assert rig.run("answer", agent, "a shade of teal").returncode == 0
    assert rig.wait(asked["turn"])["reply"] == "noted"
    assert "a shade of teal" in Path(rig.event("explain", agent)["transcript"]).read_text()

    done = rig.send(agent, r"<<say <proposed_plan>\n# Plan\n- step one\n</proposed_plan>\n >>")
    assert done["status"] == "completed" and "- step one" in done["reply"]
    rig.until(agent, state="blocked")
    assert rig.row(agent)["dialog"]["kind"] == "plan"
    assert json.loads(rig.run("answer", "--json", agent, "no").stdout)["kind"] == "plan"
    rig.until(agent, state="idle")


def test_a_new_conversation_in_a_repository_asks_where_and_holds_the_queue(rig):
    rig.bench.repository()
    pane = rig.adopt("codex")
    first = rig.send(pane, "<<say one>>")
    asked = rig.send(pane, "/new", "--command")
    assert asked["dialog"]["options"][0] == "Use current Git worktree"
    turn = rig.submit(pane, "<<say *two*>>")
    assert rig.run("answer", pane, "1").returncode == 0
    done = rig.wait(turn)
    assert done["reply"] == "*two*" and done["conversation"] != first["conversation"]
    assert [event["status"] for event in rig.events()] == ["completed"] * 3
