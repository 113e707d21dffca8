"""What only Claude Code does: hooks, subagents, wake-ups, questions, vim mode, ghost text."""

import json
import time

from tests.real import kinds, replies
from tests.rig import eventually


def settings(**values):
    return ["--settings", json.dumps(values)]


def hook(event, command):
    return settings(hooks={event: [{"hooks": [{"type": "command", "command": command}]}]})


def tool(name, **arguments):
    return f"tool {name} " + json.dumps(arguments).replace("<", r"\u003c").replace(
        ">", r"\u003e"
    ).replace("|", r"\u007c")


@kinds
def test_a_stop_hook_that_continues_the_turn_does_not_end_it(rig, kind):
    once = "test -e once || { touch once; sleep 2; echo '<<say continued>>' >&2; exit 2; }"
    path = rig.project / ".claude/settings.json"
    path.parent.mkdir(parents=True)
    path.write_text(hook("Stop", once)[1])
    done = rig.send(getattr(rig, kind)("claude"), "<<say first>>")
    assert [entry["event"] for entry in rig.bench.truth()].count("final") == 2
    assert replies(rig) == [done["reply"]] == ["continued"]


def test_a_prompt_that_a_hook_refuses_fails_and_leaves_no_draft(rig):
    refuse = "if grep -q REFUSE; then echo against policy >&2; exit 2; fi"
    agent = rig.start("claude", args=hook("UserPromptSubmit", refuse))
    done = rig.send(agent, "REFUSE this")
    assert done["status"] == "failed" and "against policy" in done["error"]
    assert rig.send(agent, "<<say next>>")["reply"] == "next"


@kinds
def test_a_subagent_keeps_the_turn_open(rig, kind):
    delegate = tool("Agent", description="Look", prompt="<<pause 4 | say found>>")
    done = rig.send(getattr(rig, kind)("claude"), f"<<{delegate} | say delegated>>")
    assert done["status"] == "completed" and done["duration"] > 4
    time.sleep(1)
    assert len(rig.events()) == 1


def test_a_headless_subagent_keeps_the_turn_open_and_a_background_shell_does_not(rig):
    delegate = tool("Agent", description="Look", prompt="<<pause 3 | say found>>")
    assert rig.headless("claude", f"<<{delegate} | say delegated>>")["duration"] > 3
    background = tool("Bash", command="sleep 600", run_in_background=True)
    assert rig.headless("claude", f"<<{background} | say started>>")["reply"] == "started"


@kinds
def test_a_background_shell_ends_the_turn_and_its_wake_up_is_another(rig, kind):
    agent = getattr(rig, kind)("claude")
    background = tool("Bash", command="sleep 4", run_in_background=True)
    assert rig.send(agent, f"<<{background} | say started>>")["reply"] == "started"
    assert rig.row(agent)["background"]
    eventually(lambda: len(rig.events()) == 2)
    assert [event["origin"] for event in rig.events()] == ["sent", "agent"]
    rig.until(agent, background=False, state="idle")


def test_questions_take_options_and_free_text(rig):
    def question(text):
        options = [{"label": label, "description": label} for label in ("Red", "Blue")]
        return {"question": text, "header": text[:5], "multiSelect": False, "options": options}

    agent = rig.start("claude")
    ask = tool("AskUserQuestion", questions=[question("Walls?"), question("Doors?")])
    asked = rig.send(agent, f"<<{ask} | say noted>>")
    assert (asked["dialog"]["kind"], asked["dialog"]["question"]) == ("question", "Walls?")
    for answer in ("Blue", "2 shades of teal"):
        assert rig.run("answer", agent, answer).returncode == 0
        review = rig.wait(asked["turn"])
    assert "Blue" in review["dialog"]["detail"] and "2 shades of teal" in review["dialog"]["detail"]
    assert rig.run("answer", agent, "submit").returncode == 0
    assert rig.wait(asked["turn"])["reply"] == "noted"


def test_a_login_error_is_a_failure_in_the_agents_words(rig, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "0")
    agent = rig.start("claude")
    assert "/login" in rig.send(agent, "<<fail 401 99>>")["error"]
    assert rig.send(agent, "<<fail 429 99>>")["status"] == "failed"
    assert rig.send(agent, "<<say next>>")["reply"] == "next"


def test_vim_mode_and_a_ticking_status_line(rig):
    ticking = {"type": "command", "command": "date '+✻ Working… %s%N'", "refreshInterval": 1}
    pane = rig.adopt("claude", args=settings(editorMode="vim", statusLine=ticking))
    assert "INSERT" in rig.bench.screen(pane)
    turn = rig.submit(pane, "<<words 300 30>>")
    eventually(rig.prompts)
    time.sleep(1)
    rig.run("interrupt", pane)
    assert rig.wait(turn)["status"] == "interrupted"
    assert "INSERT" not in rig.bench.screen(pane)
    assert rig.send(pane, "dd <<say normal>>")["reply"] == "normal"
    assert rig.prompts()[-1] == "dd <<say normal>>"


def test_a_suggestion_is_no_draft_and_is_never_sent(rig, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION", "true")
    pane = rig.adopt("claude")
    for n in range(3):
        rig.send(pane, f"<<say {n}>>")
    eventually(lambda: "run the tests" in rig.bench.screen(pane))
    assert not rig.row(pane)["draft"]
    assert rig.send(pane, "<<say next>>")["reply"] == "next"
    assert len(rig.prompts()) == 4
