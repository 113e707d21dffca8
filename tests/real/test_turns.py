"""Follow-ups to live agents: one completion each, with the exact reply, from the right file."""

import json
import time
from pathlib import Path

import pytest

from tests.real import core, kinds, providers, replies
from tests.rig import eventually, steady
from tests.rig.bench import command_line
from tests.rig.edits import MAY_EDIT, edit


@providers()
@kinds
def test_each_follow_up_completes_once_with_its_exact_reply(rig, provider, kind):
    agent = getattr(rig, kind)(provider)
    lookalike = r"```py\n    x = 1\n```\n\n✻ Baking… (3s · esc to interrupt)\n• Working\n%end 1 2 1"
    scripts = {
        f"say {lookalike}": lookalike.replace(r"\n", "\n"),
        r"say first\n\n | pause 2 | shell sleep 1 | say last": "last",
        "fail 500 1 | say retried": "retried",
    }
    for script, reply in scripts.items():
        done = rig.send(agent, f"<<{script}>>")
        assert (done["exit"], done["reply"]) == (0, reply)
        assert "transcript" in done["evidence"] and done["conversation"]
    assert rig.send(agent, "<<words 1500 1>>")["reply"].count("word") == 1500
    time.sleep(1.5)
    assert replies(rig)[:-1] == list(scripts.values())
    row = rig.row(agent)
    assert (row["state"], row["process_state"]) == ("idle", "live")
    assert row["foreground_turn"]["busy"] is False
    assert rig.tmux(agent, "list-clients", "-F#{client_control_mode}") == "1\n" * (kind == "start")


@providers()
def test_turns_that_edit_a_repository_complete_at_every_width(rig, provider):
    rig.bench.repository()
    pane, widths = rig.adopt(provider, args=MAY_EDIT.get(provider, ())), ("80", "120", "200")
    for width in widths:
        rig.tmux(pane, "resize-window", "-x", width)
        done = rig.send(pane, f"<<{edit(provider, rig.project / width, 'new')} | say `{width}`>>")
        assert (done["status"], (rig.project / width).read_text()) == ("completed", "new\n")
        rig.by_hand(pane, f"typed at {width}")
        rig.until(pane, state="idle")
    assert replies(rig) == [reply for w in widths for reply in (f"`{w}`", f"typed at {w}")]
    assert rig.events("blocked") == []


@providers()
def test_two_panes_in_one_directory_keep_their_own_conversations(rig, gate, provider):
    panes = [rig.adopt(provider), rig.adopt(provider)]
    same = [rig.submit(pane, "<<pause 1 | say same>>") for pane in panes]
    conversations = [rig.wait(turn)["conversation"] for turn in same]
    assert len(set(conversations)) == 2
    slow = rig.submit(panes[0], f"<<{gate.stream} | say slow>>")
    assert rig.send(panes[1], "<<say quick>>")["reply"] == "quick"
    gate.open()
    assert (rig.wait(slow)["reply"], rig.wait(slow)["conversation"]) == ("slow", conversations[0])


@providers()
def test_a_persons_turn_completes_also_if_it_began_before_the_pane_was_found(rig, gate, provider):
    pane, first = rig.adopt(provider), f"found running <<{gate.stream} | say one>>"
    rig.run("daemon", "stop")
    rig.type(pane, first, "Enter")
    eventually(rig.prompts)
    eventually(lambda: first in (rig.row(pane).get("last_prompt") or ""))
    gate.open()
    eventually(rig.events)
    rig.until(pane, state="idle")
    rig.type(pane, "<<say two>>", "Enter")
    eventually(lambda: len(rig.events()) == 2)
    ended = [(e["origin"], e["prompt"].strip(), e["reply"]) for e in rig.events()]
    assert ended == [("human", first, "one"), ("human", "<<say two>>", "two")]


@core
def test_commands_end_and_a_new_conversation_is_followed(rig, provider):
    pane, new = rig.adopt(provider), "/clear" if provider == "claude" else "/new"
    first = rig.send(pane, "<<say one>>")
    for command in ("/compact", new):
        done = rig.send(pane, command, "--command")
        assert done["type"] == "unified_completion" and done["reply"] != "one"
        assert done["status"] == "completed" or (provider, command) == ("pi", "/compact")
    second = rig.send(pane, "<<say two>>")
    rig.type(pane, new, "Enter")
    eventually(lambda: "say two" not in rig.bench.screen(pane))
    rig.until(pane, state="idle", draft=False)
    rig.by_hand(pane, "three")
    eventually(lambda: len(rig.events()) >= 5)
    third = rig.events()[4]
    assert (second["reply"], third["reply"]) == ("two", "three")
    assert len({done["conversation"] for done in (first, second, third)}) == 3


@core
def test_an_automatic_compaction_ends_no_turn_and_is_none(rig, provider, monkeypatch):
    monkeypatch.setenv("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", "0.001")
    args = ["-c", "model_auto_compact_token_limit=50"] * (provider == "codex")
    pane, padding = rig.adopt(provider, args=args), "pad pad\n" * 30_000 * (provider == "pi")
    for n in range(3):
        assert rig.send(pane, f"{padding}<<say {n}>>")["reply"] == str(n)
    time.sleep(1.5)
    assert replies(rig) == ["0", "1", "2"]
    mark = {"claude": "compact_boundary", "codex": "compacted", "pi": "compaction"}[provider]
    assert f'"{mark}"' in Path(rig.event("explain", pane)["transcript"]).read_text()


@providers()
def test_a_prompt_among_the_arguments_can_be_waited_for_at_once(rig, provider):
    flag = {"gemini": ["-i"], "opencode": ["--prompt"]}.get(provider, [])
    assert rig.wait(rig.start(provider, args=[*flag, "<<say first>>"])).get("reply") == "first"


@core
def test_a_resumed_conversation_replays_no_old_completion(rig, provider):
    first = rig.send(rig.start(provider), "<<say one>>")
    rig.run("stop", "worker")
    flag = {"claude": "--resume", "codex": "resume", "pi": "--session"}[provider]
    second = rig.send(rig.start(provider, args=[flag, first["conversation"]]), "<<say two>>")
    assert (replies(rig), second["conversation"]) == (["one", "two"], first["conversation"])


@providers("claude", "pi")
def test_a_second_process_on_a_conversation_ends_and_doubles_no_turn(rig, provider):
    first = rig.adopt(provider)
    resume = ("--resume", rig.send(first, "<<say one>>")["conversation"])
    assert rig.headless(provider, "<<say headless>>", *resume)["reply"] == "headless"
    gate = rig.bench.gate()
    slow = rig.submit(first, f"<<{gate.stream} | say slow>>")
    eventually(lambda: len(rig.prompts()) == 3)
    assert "in a turn" in rig.headless(provider, "<<say never>>", *resume)["stderr"]
    gate.open()
    rig.wait(slow)

    time.sleep(7)
    second = rig.adopt(provider, args=["-c"])
    gate = rig.bench.gate()
    tying = rig.submit(second, f"<<{gate.stream} | say two>>")
    eventually(lambda: rig.event("explain", second)["transcript"])
    gate.open()
    rig.wait(tying)

    gate = rig.bench.gate()
    turns = [rig.submit(first, f"<<{gate.stream} | say three>>")]
    eventually(lambda: len(rig.prompts()) == 5)
    turns.append(rig.submit(second, "<<say four>>"))
    rig.until(second, waiting_on="same_conversation")
    gate.open()
    assert [rig.wait(turn)["reply"] for turn in turns] == ["three", "four"]
    assert replies(rig) == ["one", "headless", "slow", "two", "three", "four"]


def test_a_silent_pane_takes_no_turn_from_a_process_that_nobody_watches(rig):
    pane = rig.adopt("pi")
    rig.send(pane, "<<say one>>")
    time.sleep(7)
    command = command_line(*rig.bench.prepare("pi", rig.project, args=["-c", "-p"]))
    rig.bench.run("sh", "-c", f"cd {rig.project}; {command}", stdin="<<say theirs>>")
    time.sleep(5)
    rig.send(pane, "<<say two>>")
    assert replies(rig) == ["one", "two"]


def test_pi_resumes_only_a_whole_id_of_this_folder(rig):
    known = rig.headless("pi", "<<say one>>")["conversation"]
    for resume in ("new.jsonl", known[:4]):
        assert rig.headless("pi", "<<say never>>", "--resume", resume)["exit"] == 2
    rig.project = rig.bench.root / "other"  # where Pi would take the prompt for leave to fork it
    assert rig.headless("pi", "yes", "--resume", known)["exit"] == 2
    assert rig.prompts() == ["<<say one>>"]


def test_pi_is_followed_into_the_session_folder_of_its_settings(rig):
    _, env = rig.bench.prepare("pi", rig.project)
    path = rig.bench.home / ".pi/agent/settings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"sessionDir": "~/chats"}))
    rig.run("start", "pi", "--cwd", str(rig.project), env=env)
    assert rig.send("pi", "<<say **exact**>>")["reply"] == "**exact**"


def test_pi_is_followed_into_a_session_folder_of_its_own(rig):
    agent = rig.start("pi", args=["--session-dir", "sessions"])
    assert rig.send(agent, "<<say hi>>")["evidence"][0] == "transcript"


@providers()
def test_a_turn_survives_the_daemon(rig, gate, provider):
    pane = rig.adopt(provider)
    turns = [rig.submit(pane, f"<<{s}>>") for s in (f"words 40 1 | {gate.stream} | say A", "say B")]
    eventually(rig.prompts)
    rig.daemon().kill()
    gate.open()
    eventually(lambda: "word39 A" in rig.bench.screen(pane))
    assert [rig.wait(turn)["reply"][-1] for turn in turns] == ["A", "B"]
    assert ([event["turn"] for event in rig.events()], len(rig.prompts())) == (turns, 2)


@core
@pytest.mark.parametrize("damage", ["truncate", "replace", "half a line"])
def test_a_damaged_transcript_gives_no_wrong_reply(rig, gate, provider, damage):
    pane = rig.adopt(provider)
    rig.send(pane, "<<say one>>")
    path = Path(rig.event("explain", pane)["transcript"])
    turn = rig.submit(pane, f"<<{gate.stream} | say two>>")
    eventually(lambda: path.read_text().count("say two"))
    eventually(lambda: len(rig.prompts()) == 2)
    steady(path.read_bytes, 0.3)
    if damage == "replace":
        path.with_suffix(".new").write_bytes(path.read_bytes())
        path.with_suffix(".new").replace(path)
    else:
        with path.open("w" if damage == "truncate" else "a") as file:
            file.write("" if damage == "truncate" else '{"type": "cut sho')
    gate.open()
    assert rig.wait(turn)["reply"] == "two"
    assert rig.send(pane, "<<say three>>")["reply"] == "three"
    assert replies(rig) == ["one", "two", "three"]
