"""What other machines do: power cuts, network homes, macOS, and a tmux server of another version.

Each is injected where the operating system or a library would show it.
"""

import asyncio
import os
import shutil
import signal
import sqlite3
import subprocess
import threading
from contextlib import closing
from unittest.mock import AsyncMock

import psutil
import pytest

from tests.rig import eventually
from tests.test_pane_agent import agents, until
from tests.virtual import ASKING
from tmuxguard.core.messages import Send, Stop
from tmuxguard.core.values import Hold, Status
from tmuxguard.daemon.conversations import filewatch
from tmuxguard.daemon.journal.rows import AgentRecord
from tmuxguard.daemon.journal.store import Journal, JournalError
from tmuxguard.daemon.pulse import Pulse
from tmuxguard.process.identity import Process
from tmuxguard.process.tree import Tree
from tmuxguard.tmux.pane import Pane


@pytest.fixture
def inject(cli, tmp_path):
    """Starts the daemon, with code that it and its keepers run first."""

    def start(code):
        (tmp_path / "sitecustomize.py").write_text(code)
        assert cli("ls", PYTHONPATH=str(tmp_path))[0] == 0

    return start


# A power cut

# Only what was written before a sync began is sure to be there afterwards.
SYNCED_ONLY = """
import os, pathlib, shutil, tempfile, time

def sync(file):
    home = pathlib.Path(os.environ["TMUXGUARD_HOME"])
    disk = tempfile.mkdtemp(dir=home)
    for name in ("journal.sqlite", "journal.sqlite-wal"):
        shutil.copy(home / name, disk)
    time.sleep(0.3)
    os.symlink(disk, disk + ".link")
    os.replace(disk + ".link", home / "disk")

os.fdatasync = sync
"""


def phases_on_disk(guard, tmp_path):
    shutil.copytree((guard.channel.instance.home / "disk").resolve(), tmp_path / "after")
    with closing(Journal(tmp_path / "after/journal.sqlite", Pulse())) as journal:
        return {turn.id: turn.phase for turn in journal.turns(9)}


linux = pytest.mark.skipif(not hasattr(os, "fdatasync"), reason="macOS syncs by another call")


@linux
def test_an_acknowledged_prompt_outlasts_a_power_cut(guard, inject, tmp_path):
    inject(SYNCED_ONLY)
    agent = guard.start("demo")
    agent.send("hang")
    eventually(lambda: "Working" in agent.peek())
    behind = agent.send("say later")
    assert phases_on_disk(guard, tmp_path)[behind.id] == "queued"


@linux
@pytest.mark.parametrize("headless", [False, True])
def test_a_prompt_that_the_agent_got_is_never_queued_after_a_power_cut(
    guard, inject, tmp_path, headless
):
    inject(SYNCED_ONLY)
    if headless:
        turn = guard.run("demo", "say once")
    else:
        agent = guard.start("demo")
        first, turn = agent.send("hang"), agent.send("say once")
        first.cancel()
    assert turn.wait(60).reply == "once"
    assert phases_on_disk(guard, tmp_path)[turn.id] != "queued"


@pytest.mark.parametrize("meanwhile", ["dialog", "cancel", "failure", "redraw"])
def test_a_prompt_is_pasted_after_a_slow_sync_only_if_all_is_as_it_was(tmp_path, meanwhile):
    async def scene():
        async with agents(tmp_path, 1) as (_, agent):

            async def sync():
                match meanwhile:
                    case "dialog":
                        agent.show(ASKING)
                    case "cancel":
                        agent.tell(Stop("t-1", Status.CANCELLED))
                    case "failure":
                        raise JournalError("Input/output error")
                    case "redraw":
                        agent.show(agent.shows)

            def held():
                return agent.info.dialog or agent.info.waiting_on is Hold.JOURNAL

            agent.context.journal.sync = sync
            agent.queue(Send("t-1", "go"))
            await until(lambda: agent.typed or held() or not agent.machine.turns.open)
            assert agent.typed == (["go"] if meanwhile == "redraw" else [])

    asyncio.run(scene())


@linux
def test_a_sync_leaves_the_event_loop_free_and_its_failure_is_raised(tmp_path, monkeypatch):
    def fail(_):
        assert threading.current_thread() is not threading.main_thread()
        raise OSError(5, "Input/output error")

    monkeypatch.setattr(os, "fdatasync", fail)
    with closing(Journal(tmp_path / "journal", Pulse())) as journal:
        for _ in range(2):
            with pytest.raises(JournalError, match="Input/output error"):
                asyncio.run(journal.sync())


# A network home


@pytest.mark.parametrize("made_elsewhere", [False, True])
def test_the_journal_works_where_memory_cannot_be_shared(tmp_path, monkeypatch, made_elsewhere):
    path, connect = tmp_path / "journal", sqlite3.connect
    if made_elsewhere:
        Journal(path, Pulse()).close()

    def without_shared_memory(path, **options):
        return connect(f"file:{path}?vfs=unix-dotfile", uri=True, **options)

    monkeypatch.setattr(sqlite3, "connect", without_shared_memory)
    record = AgentRecord("a-1", "one", "demo", "/", started=False)
    with closing(Journal(path, Pulse())) as journal:
        journal.record(record, None)
        asyncio.run(journal.sync())
    with closing(Journal(path, Pulse())) as journal:
        assert journal.agents() == [record]


def test_turns_complete_where_the_shared_memory_file_cannot_be_made(guard):
    guard.channel.instance.journal.with_name("journal.sqlite-shm").mkdir()
    assert guard.start("demo").send("say hello").wait(60).reply == "hello"


def test_an_append_that_no_file_event_reports_wakes_its_reader(tmp_path, monkeypatch):
    """So it is on a network home, and on macOS for a file that stays open."""

    async def no_events(*_, stop_event, **__):
        await stop_event.wait()
        return
        yield

    async def scene(transcript):
        watch, woken = filewatch.FileWatch(), asyncio.Event()
        async with asyncio.timeout(60), asyncio.TaskGroup() as tasks:
            running = tasks.create_task(watch.run())
            for _ in range(2):
                woken.clear()
                while not woken.is_set():
                    watch.want({tmp_path / "transcript", tmp_path / "not yet"}, woken.set)
                    print("a record", file=transcript, flush=True)
                    await asyncio.sleep(0.02)
            running.cancel()

    monkeypatch.setattr(filewatch, "awatch", no_events)
    with (tmp_path / "transcript").open("a") as transcript:
        asyncio.run(scene(transcript))


# A tmux server of another version than its client


def test_a_newer_client_types_with_the_flags_that_the_server_knows(guard, tmux, cli, tmp_path):
    (client := tmp_path / "tmux").write_text(
        f'#!/bin/sh\n[ "$1" = -V ] && echo tmux 99.1 || exec {shutil.which("tmux")} "$@"\n'
    )
    client.chmod(0o755)
    assert cli("ls", PATH=f"{tmp_path}:{os.environ['PATH']}")[0] == 0
    assert tmux.adopt().send("say typed").wait(60).reply == "typed"


@pytest.mark.parametrize(("server", "raw"), [("3.6a", False), ("3.7c", True), ("next-3.8", True)])
def test_keys_are_pasted_as_raw_bytes_where_the_server_would_escape_them(tmp_path, server, raw):
    link = AsyncMock(token="token")
    link.query.return_value = [f"token 1 7 80 0 0 1 0 0 {server} agenttoken", ""]
    link.run.return_value = ["typed"]

    async def press():
        pane = Pane(link, "%1", 7, tmp_path)
        return await pane.press(["\x1b"], await pane.capture())

    assert asyncio.run(press())
    assert ("-drS" in link.run.call_args.args[0]) is raw


# macOS

# A keeper cannot adopt orphans there, so it looks at every process, and some are ending.
ENDING_PROCESS = """
import ctypes, sys, unittest.mock
if "tmuxguard.process.keeper" in sys.orig_argv:
    import psutil
    ctypes.CDLL = lambda _: unittest.mock.Mock(prctl=lambda *_: -1)
    works = psutil.Process.{call}

    def call(process):
        if process.pid == {pid}:
            raise {error}
        return works(process)

    psutil.Process.{call} = call
"""


@pytest.mark.parametrize(("call", "error"), [("ppid", "OSError"), ("environ", "SystemError")])
def test_a_keeper_outlives_what_psutil_raises_for_a_stranger(guard, inject, call, error):
    inject(ENDING_PROCESS.format(call=call, error=error, pid=os.getpid()))
    assert guard.run("demo", "work 1.5").wait(60).status == "completed"
    assert guard.start("demo").send("work 1.5").wait(60).status == "completed"


@pytest.fixture
def sleeper():
    with subprocess.Popen(["sleep", "600"]) as process:
        yield process
        process.kill()


@pytest.mark.parametrize("error", [OSError, SystemError])
@pytest.mark.parametrize(
    "call",
    ["ppid", "name", "cmdline", "environ", "cwd", "status", "is_running", "cpu_times", "children"],
)
def test_a_process_that_psutil_fails_on_is_still_watched_and_ended(
    sleeper, monkeypatch, call, error
):
    works = getattr(psutil.Process, call)

    def fails(process):
        if process.pid == sleeper.pid:
            raise error
        return works(process)

    monkeypatch.setattr(psutil.Process, call, fails)
    process = Process(sleeper.pid)
    assert process.alive and process.cpu_seconds >= 0
    process.open_files()
    tree = Tree(process.handle, (), {})
    assert tree.members() == {process.handle}
    monkeypatch.undo()
    tree.signal(signal.SIGTERM)
    assert sleeper.wait(60) == -signal.SIGTERM


@pytest.mark.parametrize("macos", [True, False])
def test_an_environment_that_a_title_overwrote_is_taken_from_the_parent(
    sleeper, monkeypatch, macos
):
    shell = {"PI_CODING_AGENT_DIR": "/elsewhere"}
    monkeypatch.setattr(psutil, "MACOS", macos)
    monkeypatch.setattr(psutil.Process, "environ", lambda p: shell if p.pid == os.getpid() else {})
    assert Process(sleeper.pid).env == (shell if macos else {})


def test_no_environment_is_taken_from_outside_the_pane(monkeypatch):
    monkeypatch.setattr(psutil, "MACOS", True)
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as alone:
        outer = {"TMUX_PANE": "%7"}
        monkeypatch.setattr(
            psutil.Process, "environ", lambda p: {} if p.pid == alone.pid else outer
        )
        env = Process(alone.pid).env
        alone.kill()
    assert env == {}


NO_ENVIRONMENT = """
import psutil
from tmuxguard.providers.demo import Demo, DemoTranscript

def transcript(self, process):
    assert process.env["SESSIONS"] == "/chosen"
    return DemoTranscript(process)

psutil.Process.environ, Demo.transcript = lambda _: {}, transcript
"""


def test_a_started_agent_is_known_by_the_environment_that_it_was_given(guard, inject, monkeypatch):
    inject(NO_ENVIRONMENT)
    monkeypatch.setenv("SESSIONS", "/chosen")
    assert "transcript" in guard.start("demo").send("say hello").wait(60).evidence
