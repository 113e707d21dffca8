"""What only Claude Code does: hooks, subagents, wake-ups, jobs, questions, vim mode, ghost text."""

import json
import time

from tests.real import kinds, replies
from tests.rig import eventually
from tests.rig.script import tool
from tmuxguard.providers.jsonl import parse_line


def settings(**values):
    return ["--settings", json.dumps(values)]


def hook(event, command):
    return settings(hooks={event: [{"hooks": [{"type": "command", "command": command}]}]})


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
def test_a_background_shell_ends_the_turn_and_its_wake_up_is_another(rig, gate, kind):
    agent = getattr(rig, kind)("claude")
    background = tool("Bash", command=gate.command, run_in_background=True)
    assert rig.send(agent, f"<<{background} | say started>>")["reply"] == "started"
    assert rig.row(agent)["background"]
    gate.open()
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


def test_a_prompt_that_it_alters_or_that_imitates_its_records_is_still_ours(rig):
    agent = rig.start("claude")
    texts = [
        "## \ufe0f Heading \u26a0\ufe0f\ufe0f a\u3164b \U000e0100 a\u034fb",
        "Why <pasted_content>, </Pasted-Content>, <\\pasted_content> or \uff1cpasted_content>?",
        "<command-name>/foo</command-name> means what?",
        "\u3164!touch ran #",
    ]
    for text in texts:
        done = rig.send(agent, f"{text} <<say ok>>")
        assert (done["status"], done["evidence"][0]) == ("completed", "transcript"), text
        assert not done["steered"]
    assert replies(rig) == ["ok"] * len(texts)
    assert not (rig.project / "ran").exists()


def open_the_list_of_jobs(rig, pane):
    rig.tmux(pane, "send-keys", "Left")
    eventually(lambda: "describe a task" in rig.bench.screen(pane))
    sessions = rig.bench.home / ".claude/sessions"

    def ids(field):
        return {
            (parse_line(path.read_bytes()) or {}).get(field) for path in sessions.glob("*.json")
        }

    eventually(lambda: ids("parkedJobId") <= ids("jobId"))
    time.sleep(1)  # it drops keys at first


def leave_the_list(rig, pane, *keys, state="idle"):
    for key in keys:
        rig.tmux(pane, "send-keys", key)
        time.sleep(0.3)
    eventually(lambda: "manual mode" in rig.bench.screen(pane))
    rig.until(pane, state=state)


def parked(rig, reply):
    """A pane whose session has moved to the shared daemon."""
    pane = rig.adopt("claude")
    rig.send(pane, f"<<say {reply}>>")
    open_the_list_of_jobs(rig, pane)
    leave_the_list(rig, pane, "Escape")
    return pane


def test_a_session_is_followed_into_the_shared_daemon(rig):
    pane = parked(rig, "one")
    done = rig.send(pane, "<<say early | pause 2 | say  **late**>>")
    assert {"transcript", "signal"} <= set(done["evidence"])
    assert rig.send(pane, "/clear", "--command")["status"] == "completed"
    assert "signal" in rig.send(pane, "<<say `three`>>")["evidence"]
    assert replies(rig) == ["one", "early **late**", "", "`three`"]


def test_panes_that_enter_each_others_jobs_report_what_they_show(rig):
    panes = parked(rig, "a"), parked(rig, "b")
    jobs = [rig.send(pane, "<<say here>>")["conversation"] for pane in panes]
    for pane in panes:
        open_the_list_of_jobs(rig, pane)
    leave_the_list(rig, panes[0], "Up", "Enter")
    leave_the_list(rig, panes[1], "Down", "Enter")
    for pane, job in zip(panes, reversed(jobs), strict=True):
        done = rig.send(pane, "<<say *there*>>")
        assert (done["reply"], done["conversation"]) == ("*there*", job)
        assert "signal" in done["evidence"]
    assert len(rig.events()) == 6


def test_a_turn_is_not_given_the_reply_of_a_job_that_is_entered_meanwhile(rig, gate):
    _, pane = parked(rig, "a"), parked(rig, "b")
    turn = rig.submit(pane, f"<<{gate.stream} | say *late*>>")
    eventually(lambda: len(rig.prompts()) == 3)
    open_the_list_of_jobs(rig, pane)
    leave_the_list(rig, pane, "Up", "Up", "Enter", state="busy")
    assert "● a" in rig.bench.screen(pane)
    gate.open()
    assert rig.wait(turn)["reply"] == "*late*"
    assert rig.send(pane, "<<say *next*>>")["reply"] == "*next*"


def test_a_turn_that_moves_to_the_daemon_midway_keeps_its_reply(rig):
    pane = rig.adopt("claude")
    turn = rig.submit(pane, "<<shell sleep 2 | pause 1 | say *moved*>>")
    eventually(lambda: "sleep 2" in rig.bench.screen(pane) and rig.prompts())
    open_the_list_of_jobs(rig, pane)
    time.sleep(3)
    leave_the_list(rig, pane, "Escape")
    assert rig.wait(turn)["status"] == "completed"
    assert replies(rig) == ["*moved*"]


def test_stopping_the_pane_that_began_the_shared_daemon_spares_the_others(rig, gate):
    first, second = parked(rig, "a"), parked(rig, "b")
    turn = rig.submit(second, f"<<shell touch begun; {gate.command} | say survived>>")
    eventually((rig.project / "begun").exists)
    assert rig.run("stop", first).returncode == 0
    gate.open()
    assert rig.wait(turn).get("reply") == "survived"


def test_an_agent_that_we_start_cannot_leave_its_tree_for_the_daemon(rig):
    agent = rig.start("claude")
    rig.send(agent, "<<say one>>")
    rig.tmux(agent, "send-keys", "Left")
    time.sleep(2)
    assert "describe a task" not in rig.tmux(agent, "capture-pane", "-p")
    assert not any("daemon" in process.cmdline() for process in rig.processes(agent))


def test_an_empty_last_message_and_separate_blocks_leave_the_reply_whole(rig):
    pane = rig.adopt("claude")
    for script, reply in [
        ("<<say the answer | shell true | think 0.2>>", "the answer"),
        ("<<say one | think 0.2 | say two>>", "one\n\ntwo"),
    ]:
        assert rig.send(pane, script)["reply"] == rig.headless("claude", script)["reply"] == reply


def test_a_turn_that_moves_to_a_worktree_and_back_keeps_its_exact_reply(rig):
    rig.bench.repository()
    pane = rig.adopt("claude", args=["--allowedTools", "EnterWorktree,ExitWorktree"])
    for step in ("EnterWorktree {}", 'ExitWorktree {"action": "keep"}'):
        done = rig.send(pane, f"<<pause 1 | say before | tool {step} | say **exact**>>")
        assert (done["reply"], "transcript" in done["evidence"]) == ("**exact**", True)
    assert len(rig.events()) == 2
