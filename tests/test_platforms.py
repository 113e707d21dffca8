"""What other machines do: power cuts, network homes, macOS, and a tmux server of another version.

Each is injected where the operating system or a library would show it.
"""

import asyncio
import os
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest

from tests.rig import eventually
from tests.test_pane_agent import agents, until
from tests.virtual import ASKING
from tmuxguard.core.messages import Send, Stop
from tmuxguard.core.values import Hold, Status
from tmuxguard.daemon.journal.rows import AgentRecord
from tmuxguard.daemon.journal.store import Journal, JournalError
from tmuxguard.daemon.pulse import Pulse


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
