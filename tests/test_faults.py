"""What goes wrong around a turn: the daemon, tmux, the disk, the clients."""

import json
import os
import random
import resource
import shutil
import signal
import socket
import sqlite3
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import tmuxguard
from tests.rig import alive, eventually
from tests.test_turns import asking, completions, running, until
from tmuxguard import NotFoundError, UnavailableError

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit and /proc")


def kill_daemon(guard):
    pid = guard.daemon_status().pid
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: not alive(pid))


def configure(guard, text):
    guard.channel.instance.config.write_text(text)


def test_the_daemon_starts_once_under_a_race(guard, cli):
    racers = [cli.spawn("ls", "--json") for _ in range(6)]
    assert [racer.communicate() for racer in racers] == [("[]\n", "")] * 6
    home = str(guard.channel.instance.home)

    def daemons():
        found = psutil.process_iter(["pid", "cmdline", "environ"])
        ours = [p for p in found if (p.info["environ"] or {}).get("TMUXGUARD_HOME") == home]
        return [p.pid for p in ours if "tmuxguard.daemon" in p.info["cmdline"]]

    eventually(lambda: daemons() == [guard.daemon_status().pid])


def test_a_waiting_client_outlasts_the_daemon(guard, cli, either):
    first = cli.spawn("send", either.name, "hang")
    eventually(lambda: "Working" in either.peek())
    second = cli.spawn("send", either.name, "say outlasted")
    until(either, queued=1)
    kill_daemon(guard)
    eventually(guard.daemon_status)  # which starts none, so one of the clients has
    either.interrupt()
    assert "interrupted" in first.communicate(timeout=60)[1]
    assert second.communicate(timeout=60)[0] == "outlasted\n"
    assert (first.returncode, second.returncode, len(completions(guard))) == (4, 0, 2)


def test_an_agent_that_dies_while_no_daemon_runs_leaves_no_pipe(guard, tmux):
    agent = tmux.adopt()
    run = guard.channel.instance.run
    assert list(run.glob("*.pipe"))
    kill_daemon(guard)
    os.kill(agent.info.pid, signal.SIGKILL)
    eventually(lambda: not alive(agent.info.pid))
    until(agent, state="exited")
    eventually(lambda: not list(run.glob("*.pipe")))


def test_killing_the_daemon_at_any_moment_loses_no_turn_and_repeats_none(guard, either):
    chance = random.Random(7)
    sent = []
    for n in range(8):
        turns = [either.send(f"work 0.0{n}{k}") for k in range(3)]
        time.sleep(chance.uniform(0, 0.2))
        kill_daemon(guard)
        spoiled = [end.status for turn in turns if (end := turn.wait(60)).status != "completed"]
        # A kill between the journal and the paste costs that one prompt, and is reported.
        assert spoiled in ([], ["unconfirmed"])
        sent += turns

    ended = completions(guard)
    assert [event.turn for event in ended] == [turn.id for turn in sent]
    [transcript] = psutil.Process(either.info.pid).open_files()
    records = map(json.loads, Path(transcript.path).read_text().splitlines())
    typed = [record["text"] for record in records if record["type"] == "prompt"]
    assert typed == [event.prompt for event in ended if event.status == "completed"]
    assert all(e.reply == f"Worked for {e.prompt[5:]} s." for e in ended if e.prompt in typed)


def test_a_turn_that_ends_while_no_daemon_runs_is_reconciled(guard, tmux, either):
    turn = asking(either)
    guard.stop_daemon()
    tmux.on(either, "send-keys", "Enter")
    eventually(lambda: "Approved." in tmux.on(either, "capture-pane", "-p"))
    assert guard.daemon_status() is None
    assert turn.wait(30).reply == "Approved."


def test_time_on_a_dialog_is_not_counted_after_a_restart_either(guard, demo_agent):
    turn = demo_agent.send("ask", ceiling=3)
    until(demo_agent, state="blocked")
    time.sleep(3)
    kill_daemon(guard)
    until(demo_agent, state="blocked")
    demo_agent.answer("yes")
    assert turn.wait(30).reply == "Approved."


def test_a_frozen_daemon_hangs_no_client(guard, demo_agent, monkeypatch):
    monkeypatch.setattr("tmuxguard.client.channel._ANSWERS_WITHIN", 0.1)
    daemon = guard.daemon_status().pid
    os.kill(daemon, signal.SIGSTOP)
    try:
        with pytest.raises(TimeoutError, match="does not answer"):
            guard.agents()
    finally:
        os.kill(daemon, signal.SIGCONT)


def test_a_flooding_pane_holds_up_no_other_and_is_not_frozen_by_a_dead_daemon(guard, tmux):
    flooded, other = guard.start("demo"), guard.start("demo")
    with Path(tmux.on(flooded, "display", "-p", "#{pane_tty}").strip()).open("wb") as tty:
        flood = subprocess.Popen(["yes", "%end 1 2 1"], stdout=tty)
    try:
        assert other.send("say calm").wait(60).reply == "calm"
        [control] = tmux("list-clients", "-F#{client_pid}", socket=other.info.server).split()
        kill_daemon(guard)
        eventually(lambda: not alive(control))
    finally:
        flood.kill()
        flood.wait()
    tmux.on(flooded, "send-keys", "C-c")
    assert flooded.send("say alive").wait(60).reply == "alive"


def test_a_detached_control_client_attaches_again(guard, tmux, demo_agent):
    turn = asking(demo_agent)
    tmux("detach-client", "-s", "tmuxguard", socket=demo_agent.info.server)
    tmux.on(demo_agent, "send-keys", "Enter")
    assert turn.wait(30, through_dialogs=True).reply == "Approved."
    assert demo_agent.send("say again").wait(30).reply == "again"


def test_a_restarted_server_with_the_same_pane_id_is_another_agent(guard, tmux):
    old = tmux.adopt()
    turns = [running(old.send("hang")), old.send("say meant for the old one")]
    guard.stop_daemon()
    server = int(tmux("display", "-p", "#{pid}"))
    tmux("kill-server")
    eventually(lambda: not alive(server) and not alive(old.info.pid))
    new = tmux.adopt()
    assert new.pane == old.pane
    assert [turn.wait(30).status for turn in turns] == ["exited", "undelivered"]
    assert guard.agent(new.pane).send("say new").wait(30).reply == "new"
    assert "old one" not in new.peek()


def test_a_users_server_is_left_as_it_was(guard, tmux):
    pane = tmux.open()
    views = ("show -g", "show -gw", "show -p", "show-hooks -g", "show-environment", "list-buffers")

    def state():
        panes = tmux("list-panes", "-aF", "#{pane_width}x#{pane_height} #{pane_pipe}")
        return [panes, *(tmux(*view.split()) for view in views)]

    before = state()
    tmux.found(pane).send("say a-private-prompt").wait(30)
    assert tmux("list-clients") == ""
    guard.stop_daemon()
    assert state() == before


@pytest.mark.parametrize("theirs_first", [True, False])
def test_a_users_pipe_is_left_alone_and_turns_still_end(tmux, tmp_path, theirs_first):
    pane = tmux.open()
    if not theirs_first:
        tmux.found(pane)
    tmux("pipe-pane", "-t", pane, f"cat > {tmp_path}/log")
    assert tmux.found(pane).send("work 1.5").wait(30).reply == "Worked for 1.5 s."
    eventually(lambda: "Worked for" in (tmp_path / "log").read_text())


@pytest.mark.parametrize("action", ["display -p noise", "select-pane -t nowhere:9"])
def test_a_users_hooks_may_print_or_fail(guard, tmux, action):
    tmux.open("cat")
    for hook in ("pipe-pane", "capture-pane", "list-panes", "load-buffer", "paste-buffer"):
        tmux("set-hook", "-g", f"after-{hook}", action)
    agent = tmux.adopt()
    assert agent.send("say hello").wait(30).reply == "hello"
    witnesses = guard.explain(agent.name).witnesses
    assert [s.works for s in witnesses if s.witness == "output"] == [True]


def test_control_mode_can_be_chosen_for_a_users_server(guard, tmux):
    configure(guard, 'link = "control"')
    assert tmux.adopt().send("say hi").wait(30).reply == "hi"
    assert tmux("list-clients", "-F#{client_control_mode}") == "1\n"


def test_a_subscriber_that_reads_nothing_or_vanishes_holds_up_nothing(guard, demo_agent):
    request = {"op": "events", "args": {"since": 0, "follow": True}, "env": {}}
    request |= {"server": guard.channel.server, "installation": ["", "", 0]}
    with socket.socket(socket.AF_UNIX) as stuck:
        stuck.connect(str(guard.channel.instance.socket))
        stuck.sendall(json.dumps(request).encode() + b"\n")
        for _ in range(3):
            assert len(demo_agent.send("say " + "x" * 300_000).wait(60).reply) == 300_000
    assert demo_agent.send("say on").wait(30).reply == "on"


@linux
def test_a_full_disk_gives_a_clear_error_and_loses_nothing(guard, tmux, demo_agent):
    turn = asking(demo_agent)
    daemon, limit = guard.daemon_status().pid, resource.RLIMIT_FSIZE
    before = resource.prlimit(daemon, limit, (1, resource.RLIM_INFINITY))
    tmux.on(demo_agent, "send-keys", "Enter")
    with pytest.raises(UnavailableError, match="cannot use the journal"):
        turn.wait(30, through_dialogs=True)
    with pytest.raises(UnavailableError, match="cannot use the journal"):
        demo_agent.send("say refused")
    resource.prlimit(daemon, limit, before)
    assert turn.wait(30, through_dialogs=True).reply == "Approved."
    assert demo_agent.send("say on").wait(30).reply == "on"
    assert "refused" not in demo_agent.peek()


def test_a_new_install_restarts_the_daemon_and_the_old_one_does_not_fight_back(
    guard, cli, demo_agent, tmp_path
):
    turn, first = asking(demo_agent), guard.daemon_status()
    shutil.copytree(Path(tmuxguard.__file__).parent, tmp_path / "tmuxguard")
    init = tmp_path / "tmuxguard/version.py"
    init.write_text(init.read_text().replace(tmuxguard.__version__, "99.0"))
    assert cli("ls", PYTHONPATH=str(tmp_path))[0] == 0
    until(demo_agent, state="blocked")
    demo_agent.answer("yes")
    assert turn.wait(30).reply == "Approved."
    second = guard.daemon_status()
    assert (second.version, alive(first.pid)) == ("99.0", False)


def test_the_daemon_leaves_only_when_it_has_nothing_to_watch(guard):
    agent = guard.start("demo")
    configure(guard, 'idle_exit = "1s"')
    daemon = guard.daemon_status().pid
    time.sleep(3)
    assert alive(daemon)
    agent.stop()
    eventually(lambda: not alive(daemon))
    assert not guard.channel.instance.tmux_socket.exists()


def test_the_callers_environment_reaches_the_agent_and_nothing_else(guard, tmux, cli):
    secret = "s3cret-" + os.urandom(4).hex()
    assert cli("start", "demo", API_KEY=secret)[:2] == (0, "demo\n")
    agent, instance = guard.agent("demo"), guard.channel.instance
    agent.send("say hi").wait(30)
    assert psutil.Process(agent.info.pid).environ()["API_KEY"] == secret
    others = [p.info for p in psutil.process_iter(["pid", "cmdline", "environ"])]
    assert [p["pid"] for p in others if secret in str(p)] == [agent.info.pid]
    assert secret not in tmux("show-environment", "-g", socket=agent.info.server)
    for path in (instance.home, *instance.home.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 or path == instance.tmux_socket, path
        assert not path.is_file() or secret.encode() not in path.read_bytes()


def test_a_forgotten_turn_is_in_no_file_and_old_turns_are_dropped(guard, demo_agent):
    secret, kept = demo_agent.send("say hush-hush"), demo_agent.send("say kept")
    kept.wait(30)
    secret.forget()
    assert [turn.id for turn in guard.log()] == [kept.id]
    journal = guard.channel.instance.home.glob("journal*")
    assert not any(b"hush-hush" in path.read_bytes() for path in journal)
    with pytest.raises(NotFoundError):
        secret.wait(1)
    unfinished = demo_agent.send("hang")
    configure(guard, 'retention = "1s"')
    eventually(lambda: [turn.id for turn in guard.log()] == [unfinished.id])


def test_a_journal_of_a_later_format_is_refused_and_left_whole(guard, cli):
    journal = guard.channel.instance.journal
    with sqlite3.connect(journal) as db:
        db.execute("PRAGMA user_version = 99")
    db.close()
    before = journal.read_bytes()
    status, _, complaint = cli("ls")
    assert (status, complaint.count("\n")) == (2, 1) and "format 99" in complaint
    assert journal.read_bytes() == before


def test_senders_at_once_each_get_their_own_reply(demo_agent):
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda n: demo_agent.send(f"say {n}").wait(60).reply, range(16))
    assert list(replies) == [str(n) for n in range(16)]
