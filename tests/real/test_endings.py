"""Every way that a retained turn can end, and dialogs."""

import re
import time
from contextlib import suppress

import psutil
import pytest

from tests.real import core, kinds, providers
from tests.rig import alive, eventually

# The shell lingers, or its terminal's hang-up could reach the child before `setsid` does.
ESCAPE = "shell (setsid {} sleep 600 >/dev/null 2>&1 & echo $! >orphan); sleep 0.5"


def statuses(rig):
    return [event["status"] for event in rig.events()]


@providers()
def test_an_api_error_fails_its_turn_and_no_other(rig, provider):
    pane = rig.adopt(provider)
    rig.send(pane, "<<say earlier>>")
    done = rig.send(pane, "<<fail 400 99>>")
    assert (done["exit"], done["reply"]) == (1, "") and "scripted failure" in done["error"].lower()
    assert rig.send(pane, "<<say later>>")["reply"] == "later"
    assert statuses(rig) == ["completed", "failed", "completed"]


@providers()
@kinds
def test_our_interrupt_at_any_moment_leaves_the_pane_usable(rig, provider, kind):
    agent = getattr(rig, kind)(provider)
    long = "a line\n" * 40
    scripts = ["<<hang>>", f"{long}<<hang>>", "<<words 300 30>>", "<<shell sleep 30>>"]
    for n, script in enumerate(scripts, 1):
        turn = rig.submit(agent, script)
        eventually(lambda n=n: len(rig.prompts()) == n)
        time.sleep(0.5 * (n > 2))
        assert rig.run(*(("cancel", turn) if n == 4 else ("interrupt", agent))).returncode == 0
        assert rig.wait(turn)["exit"] == 4
    assert rig.send(agent, "<<say next>>")["reply"] == "next"
    assert statuses(rig) == ["interrupted"] * 3 + ["cancelled", "completed"]


@core
@pytest.mark.parametrize("script", ["hang", "words 300 30"])
def test_a_persons_escape_is_an_interrupt(rig, provider, script):
    pane = rig.adopt(provider)
    rig.send(pane, "<<say earlier>>")
    turn = rig.submit(pane, f"<<{script}>>")
    eventually(lambda: len(rig.prompts()) == 2)
    time.sleep(0.5)
    rig.tmux(pane, "send-keys", "Escape")
    done = rig.wait(turn)
    assert done["status"] == "interrupted" and done["reply"] != "earlier"


@providers()
@kinds
def test_a_dialog_is_data_and_only_answer_answers_it(rig, provider, kind):
    agent = getattr(rig, kind)(provider, approvals=True)
    asked = rig.send(agent, "<<shell touch approved | say ran>>")
    assert (asked["exit"], asked["dialog"]["kind"]) == (3, "permission")
    assert "touch approved" in asked["dialog"]["detail"]
    later = rig.submit(agent, "y 1 <<say later>>")
    time.sleep(1.5)
    assert rig.row(agent)["waiting_on"] == "dialog" and not (rig.project / "approved").exists()
    assert rig.run("answer", agent, "1", "--dialog", "d-other").returncode == 2
    assert rig.run("answer", agent, "1", "--dialog", asked["dialog"]["id"]).returncode == 0
    assert [rig.wait(turn)["reply"] for turn in (asked["turn"], later)] == ["ran", "later"]
    assert (rig.project / "approved").exists()


def test_a_dialog_keeps_its_id_across_a_restart_and_takes_no_earlier_one(rig):
    pane = rig.adopt("claude", approvals=True)
    first = rig.send(pane, "<<shell touch ran | shell touch ran | say done>>")
    rig.run("answer", pane, "1")
    second = rig.wait(first["turn"])
    rig.daemon().kill()
    rig.until(pane, state="blocked")
    answers = [("answer", pane, "1", "--dialog", e["dialog"]["id"]) for e in (first, second)]
    assert [rig.run(*answer).returncode for answer in answers] == [2, 0]


@core
def test_a_turn_that_is_found_at_a_dialog_completes(rig, provider):
    pane = rig.adopt(provider, approvals=True)
    rig.run("daemon", "stop")
    rig.type(pane, "<<shell touch approved | say ran>>", "Enter")
    eventually(rig.prompts)
    eventually(lambda: re.search(r"\bNo\b", rig.bench.screen(pane)))
    rig.until(pane, state="blocked")
    assert rig.run("answer", pane, "1").returncode == 0
    [done] = eventually(rig.events)
    assert (done["origin"], done["reply"], done["evidence"][0]) == ("human", "ran", "transcript")


@core
def test_a_refusal_runs_nothing_and_holds_up_no_queue(rig, provider):
    pane = rig.adopt(provider, approvals=True, size="40x24")
    asked = rig.send(pane, "<<shell touch approved | say went on>>")
    assert rig.run("answer", pane, "no").returncode == 0
    assert rig.wait(asked["turn"])["status"] == ("completed" if provider == "pi" else "interrupted")
    turn = rig.submit(pane, "<<say next>>")
    assert rig.row(pane)["waiting_on"] != "person"
    assert rig.wait(turn)["reply"] == "next"
    assert not (rig.project / "approved").exists()


@core
def test_a_menu_that_a_person_opened_takes_no_prompt(rig, provider):
    pane = rig.adopt(provider)
    rig.type(pane, "/model", "Enter")
    rig.until(pane, state="blocked")
    assert rig.send(pane, "<<say withdrawn>>")["dialog"]["kind"] == "menu"
    rig.tmux(pane, "send-keys", "Escape")
    rig.until(pane, state="idle")
    assert rig.send(pane, "<<say next>>")["reply"] == "next"
    assert (rig.prompts(), statuses(rig)) == (["<<say next>>"], ["cancelled", "completed"])


@core
def test_a_new_folder_is_trusted_only_when_the_user_says_so(rig, provider):
    argv, env = rig.bench.prepare(provider, rig.project)
    for name, flags, status in (("asks", [], 3), ("trusts", ["--trust"], 0)):
        folder = rig.bench.root / name
        (folder / ".pi").mkdir(parents=True)
        (folder / ".pi/settings.json").write_text("{}")
        rig.bench.run("git", "init", "-q", folder)
        args = (provider, "--name", name, "--cwd", str(folder), *flags, "--", *argv[1:])
        assert rig.run("start", *args, env=env).returncode == status
    assert rig.row("asks")["dialog"]["kind"] == "trust"
    assert rig.send("trusts", "<<say hi>>")["reply"] == "hi"


@providers()
def test_a_dead_agent_ends_its_turn_and_its_shell_gets_nothing(rig, provider):
    pane = rig.adopt_in_shell(provider)
    turns = [rig.submit(pane, "<<hang>>"), rig.submit(pane, "touch leaked")]
    eventually(rig.prompts)
    for process in rig.processes(pane)[1:]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    assert [rig.wait(turn)["exit"] for turn in turns] == [5, 6]
    assert rig.send(pane, "touch leaked")["exit"] == 2
    assert "leaked" not in rig.bench.screen(pane)


@providers()
def test_a_wedged_turn_is_reported_and_then_ended(rig, provider):
    pane = rig.adopt(provider)
    rig.send(pane, "<<say warm>>")
    done = rig.send(pane, r"<<say begun\n\n | hang>>", "--stall-after", "2s", "--ceiling", "7s")
    assert (done["exit"], done["status"]) == (7, "timed_out")
    assert [event["turn"] for event in rig.events("turn_stalled")] == [done["turn"]]
    assert rig.send(pane, "<<say next>>")["reply"] == "next"


@providers()
@pytest.mark.parametrize("kind", ["start", "adopt_in_shell"])
def test_stop_leaves_no_process_but_the_users_shell(rig, provider, kind):
    agent = getattr(rig, kind)(provider)
    # Without a keeper, an orphan is known by what it inherited.
    rig.send(agent, f"<<{ESCAPE.format('env -i' * (kind == 'start'))} | say done>>")
    root, *others = (process.pid for process in rig.processes(agent))
    orphan = (rig.project / "orphan").read_text()
    assert alive(orphan)
    assert rig.run("stop", agent).returncode == 0
    assert not any(map(alive, [orphan, *others])) and alive(root) == (kind != "start")


@providers()
def test_a_headless_turn_completes_resumes_and_fails(rig, provider):
    first = rig.headless(provider, "<<shell true | say one>>")
    assert (first["exit"], first["reply"]) == (0, "one")
    second = rig.headless(provider, "<<say two>>", "--resume", first["conversation"])
    assert (second["reply"], second["conversation"]) == ("two", first["conversation"])
    assert rig.headless(provider, "<<fail 400 99>>")["status"] == "failed"
    unknown = "00000000-0000-4000-8000-000000000000"
    assert rig.headless(provider, "<<say new>>", "--resume", unknown)["exit"] in (1, 2)
    assert "<<say new>>" not in rig.prompts()


@providers()
def test_the_ceiling_reaps_a_headless_turns_whole_tree(rig, provider):
    ceiling = "10s" if provider in ("claude", "codex", "pi") else "25s"
    done = rig.headless(provider, f"<<{ESCAPE.format('env -i')} | hang>>", "--ceiling", ceiling)
    assert done["exit"] == 7 and not alive((rig.project / "orphan").read_text())


@core
def test_a_headless_turn_ends_from_its_transcript_when_its_stream_stalls(rig, provider, tmp_path):
    real = rig.bench.run("sh", "-c", f"command -v {provider}").strip()
    (tmp_path / provider).write_text(
        f'#!/bin/bash\necho $$ >{tmp_path}/pid\n{real} "$@" | sed -un 1p\nsleep 600\n'
    )
    (tmp_path / provider).chmod(0o755)
    done = rig.headless(provider, "<<say durable>>", path=tmp_path)
    assert (done["reply"], done["evidence"]) == ("durable", ["transcript"])
    eventually(lambda: not alive((tmp_path / "pid").read_text()))
