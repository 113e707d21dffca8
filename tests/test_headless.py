"""Headless runs, on stand-ins that print Codex's stream and misbehave. Several never exit."""

import os
import signal
import sys

import psutil
import pytest

from tests.rig import alive, eventually
from tests.test_faults import kill_daemon, linux
from tests.test_turns import completions
from tmuxguard import RefusedError

ID = "01a2d6e4-841b-7723-9fc7-8241d732c10c"
PRELUDE = f"""#!{sys.executable}
import datetime, json, os, pathlib, signal, subprocess, sys, time

def emit(**record):
    print(json.dumps(record), flush=True)

def finish(reply="done"):
    emit(type="item.completed", item=dict(type="agent_message", text=reply))
    emit(type="turn.completed")

def roll_out(*events):
    path = pathlib.Path(time.strftime("sessions/%Y/%m/%d/rollout-x-{ID}.jsonl"))
    path.parent.mkdir(parents=True, exist_ok=True)
    now = datetime.datetime.now(datetime.UTC).isoformat()
    with path.open("a") as file:
        for event in events:
            print(json.dumps(dict(timestamp=now, type="event_msg", payload=event)), file=file)

ASKED = dict(type="user_message", message="hi")
ENDED = dict(type="task_complete", last_agent_message="durable")

def escape():
    for how in ("", "setsid", "nohup", "setsid env -i"):
        sleeper = "sh -c 'trap \\"\\" TERM; echo $$ >> pids; while :; do sleep 1; done'"
        subprocess.run(f"({{how}} {{sleeper}} &) &", shell=True)
    while open("pids").read().count("\\n") < 5:
        time.sleep(0.01)

def forever():
    while True:
        time.sleep(60)

print(os.getpid(), file=open("pids", "a"), flush=True)
emit(type="thread.started", thread_id="{ID}")
"""


class StandIn:
    def __init__(self, guard, folder):
        self.guard, self.folder = guard, folder

    def write(self, script, prelude=PRELUDE):
        (self.folder / "codex").write_text(prelude + script)
        (self.folder / "codex").chmod(0o755)

    def run(self, script, text="hi", **options):
        self.write(script)
        return self.guard.run("codex", text, cwd=self.folder, **options)

    def pids(self, at_least=1):
        def written():
            path = self.folder / "pids"
            pids = path.read_text().split() if path.exists() else []
            return len(pids) >= at_least and [int(pid) for pid in pids]

        return eventually(written)


@pytest.fixture
def stand_in(guard, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    return StandIn(guard, tmp_path)


def test_a_run_gets_the_callers_text_place_and_environment(stand_in, monkeypatch):
    monkeypatch.setenv("GREETING", "hello")
    text = "\t!x \x1b é\n" * 100_000
    script = "finish(os.environ['GREETING'] + os.getcwd() + sys.stdin.buffer.read().decode())"
    done = stand_in.run(script, text).wait(60)
    assert done.reply == f"hello{stand_in.folder.resolve()}{text}"
    assert (done.status, done.conversation, done.pane) == ("completed", ID, None)


def test_a_run_is_listed_and_explained_while_it_runs(guard, stand_in):
    # It prints nothing, since a line that came late would end one stall and begin another.
    stand_in.write("echo $$ > pids; exec sleep 600", prelude="#!/bin/sh\n")
    turn = guard.run("codex", "hi", cwd=stand_in.folder, stall_after=0.5)
    pids = stand_in.pids()
    [row] = eventually(lambda: [row for row in guard.agents() if row.stalled])
    assert (row.state, row.foreground_turn.id) == ("busy", turn.id)
    assert [process.pid for process in guard.explain(row.name).processes] == pids
    [stalled] = [event for event in guard.events() if event.type == "turn_stalled"]
    assert stalled.silent_for >= 0.5 and not stalled.terminal_event_seen
    assert turn.cancel().status == "cancelled"
    assert guard.agents() == []


def test_the_result_is_not_held_back_for_an_agent_that_never_exits(stand_in):
    script = "signal.signal(15, lambda *_: print(time.time(), file=open('terms', 'a'), flush=True))"
    done = stand_in.run(script + "\nfinish(); forever()").wait(30)
    [pid] = stand_in.pids()
    assert (done.reply, done.process_state, alive(pid)) == ("done", "live", True)
    eventually(lambda: not alive(pid), 60)
    assert len((stand_in.folder / "terms").read_text().split()) == 3


def test_the_transcript_ends_a_turn_whose_stream_never_does(stand_in):
    done = stand_in.run("roll_out(ASKED, ENDED); forever()").wait(30)
    assert (done.status, done.reply, done.evidence) == ("completed", "durable", ("transcript",))
    eventually(lambda: not alive(stand_in.pids()[0]))


@pytest.mark.parametrize(
    ("script", "status", "said"),
    [
        (
            "subprocess.Popen(['sleep', '600']); sys.exit('no such model')",
            "failed",
            "no such model",
        ),
        ("print('{\"type\": '); print('[1]'); finish()", "completed", "done"),
        ("print('{\"type\": ')", "exited", "1 line(s) of its output were not JSON"),
        ("emit(type='item.completed', pad='x' * 50_000_000); finish()", "completed", "done"),
        ("sys.stdout.write('x' * 70_000_000)", "exited", "over 64 MB"),
        ("sys.stderr.write('x' * 50_000_000); finish()", "completed", "done"),
        ("sys.stdout.write(json.dumps(dict(type='turn.completed')))", "completed", ""),
        ("os.close(1); time.sleep(0.5); os.kill(os.getpid(), 9)", "exited", "SIGKILL"),
        pytest.param("os.kill(os.getpid(), 35)", "exited", "signal 35", marks=linux),
        ("emit(type='turn.failed', error=dict(message='quota')); exit(0)", "failed", "quota"),
    ],
)
def test_odd_output_gives_the_right_result_or_a_named_failure(stand_in, script, status, said):
    done = stand_in.run(script).wait(60)
    assert done.status == status
    assert said in (done.error or done.reply) and len(done.error or "") < 3000


@linux
@pytest.mark.parametrize("end", ["ceiling", "cancel", "exit", "daemon", "keeper"])
def test_the_whole_tree_goes(guard, stand_in, end):
    script = "escape(); finish()" if end == "exit" else "escape(); forever()"
    turn = stand_in.run(script, ceiling=4 if end == "ceiling" else None)
    pids = stand_in.pids(5)
    if end == "cancel":
        turn.cancel()
    elif end == "daemon":
        kill_daemon(guard)
        eventually(lambda: not any(map(alive, pids)))
    elif end == "keeper":
        psutil.Process(pids[0]).parent().kill()
    status = turn.wait(60).status
    assert status == {"ceiling": "timed_out", "cancel": "cancelled", "exit": "completed"}.get(
        end, "exited"
    )
    eventually(lambda: not any(map(alive, pids)), 10 if end in ("exit", "keeper") else 0)


def test_ctrl_c_ends_the_run_and_its_tree(cli, stand_in):
    stand_in.write("escape(); forever()" if sys.platform == "linux" else "forever()")
    cli.env |= {"PATH": os.environ["PATH"]}
    running = cli.spawn("run", "--cwd", stand_in.folder, "codex", "hi")
    pids = stand_in.pids(5 if sys.platform == "linux" else 1)
    running.send_signal(signal.SIGINT)
    assert "cancelled" in running.communicate(timeout=60)[1]
    assert running.returncode == 4 and not any(map(alive, pids))


def test_a_retry_starts_once_the_old_tree_is_gone_and_the_turn_ends_once(guard, stand_in):
    script = """
first, *later = open("pids").read().split()
if not later:
    forever()
try:
    os.kill(int(first), 0)
except ProcessLookupError:
    finish("afresh")
"""
    assert stand_in.run(script, ceiling=3, retries=2).wait(60).reply == "afresh"
    assert len(stand_in.pids()) == 2 and len(completions(guard)) == 1


def test_a_run_that_finished_as_the_daemon_died_is_recovered(guard, stand_in):
    script = "signal.signal(15, lambda *_: roll_out(ENDED)); roll_out(ASKED); forever()"
    turn = stand_in.run(script)
    [pid] = stand_in.pids()
    eventually(lambda: guard.explain(turn.id).transcript)
    kill_daemon(guard)
    eventually(lambda: not alive(pid))
    assert (turn.wait(30).status, turn.wait(30).reply) == ("completed", "durable")


def test_what_others_share_is_spared(stand_in):
    socket = stand_in.guard.channel.server
    script = f"""
tmux = ["tmux", "-f", os.devnull, "-S", {socket!r}]
subprocess.run([*tmux, "new", "-d", "echo $$ >> pids; exec cat"])
helper = subprocess.Popen(["codex app-server", "600"], executable="sleep")
print(helper.pid, file=open("pids", "a"), flush=True)
forever()
"""
    turn = stand_in.run(script)
    agent, *shared = stand_in.pids(3)
    turn.cancel()
    spared = [pid for pid in shared if alive(pid)]
    for pid in spared:
        os.kill(pid, signal.SIGKILL)
    assert not alive(agent) and spared == shared


def test_a_name_that_codex_would_take_for_a_new_conversation_is_refused(stand_in):
    with pytest.raises(RefusedError, match="not the id of a Codex conversation"):
        stand_in.run("finish()", resume="my-thread")


def test_a_program_that_cannot_run_is_undelivered(guard, stand_in):
    stand_in.write("")
    (stand_in.folder / "codex").write_bytes(b"\x7fELF")
    done = guard.run("codex", "hi").wait(30)
    assert done.status == "undelivered" and "cannot run codex" in done.error
