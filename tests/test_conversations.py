"""The registry of conversations: who is tied to what, and what a slow or failing reader costs."""

import asyncio
import json
import os
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.reading import Reading
from tests.rig import eventually
from tmuxguard.core.values import Hold, Status
from tmuxguard.core.witnesses import Conversation, End, Progress, Prompt
from tmuxguard.daemon.conversations.registry import Registry
from tmuxguard.providers import get_provider
from tmuxguard.providers.demo import Demo, DemoParser, DemoTranscript
from tmuxguard.providers.transcript import Search
from tmuxguard.testing.conformance import FakeProcess

DONE = End(Status.COMPLETED)


class InAFolder(DemoTranscript):
    tied_by_text = True

    def candidates(self):
        self.process.open_files()
        return sorted(Path(self.process.cwd).glob("*.jsonl")), False

    def file_of(self, conversation):
        return Path(self.process.cwd, f"{conversation}.jsonl")


class Folder(Demo):
    """A provider, the folder of its conversations, and a registry of its panes."""

    transcript = InAFolder

    def __init__(self, path):
        self.path, self.registry = path, Registry()
        self.process = FakeProcess(str(path), {})

    def pane(self, name):
        return Reading(self, self.process, self.registry, name)

    def write(self, conversation, kind, **fields):
        record = {"timestamp": datetime.now(UTC).isoformat(), "type": kind, **fields}
        with (self.path / f"{conversation}.jsonl").open("a") as file:
            print(json.dumps(record), file=file)

    def prompt(self, conversation, text):
        search = Search(time.time() - 0.001, text, None)
        self.write(conversation, "prompt", text=text)
        return search

    def tied_pane(self, name, conversation):
        pane = self.pane(name)
        pane.reader.follow(conversation, time.time())
        pane.read()
        return pane


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_a_conversation_that_another_pane_is_tied_to_is_not_taken_for_the_same_text(
    folder, monkeypatch
):
    monkeypatch.setattr("tmuxguard.daemon.conversations.tie._TIE_YIELDS", 600)
    first, second, search = folder.pane("first"), folder.pane("second"), folder.prompt("a", "go")
    assert first.read(search) == [Conversation("a", str(folder.path / "a.jsonl")), Prompt("go")]
    assert second.read(search) == []
    first.reader.close()
    assert second.read(search)[1:] == [Prompt("go")]


def test_the_same_text_is_held_until_the_first_pane_is_tied(folder, monkeypatch):
    monkeypatch.setattr("tmuxguard.daemon.conversations.registry._TIES_WITHIN", 600)
    first, second = folder.pane("first"), folder.pane("second")
    first.reader.in_turn("go on")
    assert [second.reader.hold(text) for text in ("go  on", "stop")] == [Hold.SAME_TEXT, None]
    first.read(folder.prompt("a", "go on"))
    assert second.reader.hold("go on") is None


def test_one_process_at_a_time_has_a_conversation_and_the_other_skips_its_turn(folder):
    first, second = folder.tied_pane("first", "a"), folder.tied_pane("second", "a")
    first.reader.in_turn("go")
    assert (folder.registry.writer("a"), first.reader.hold("more")) == ("first", None)
    assert second.reader.hold("more") is Hold.SAME_CONVERSATION
    folder.prompt("a", "go")
    assert second.read() == []
    folder.write("a", "end", status="completed")
    assert first.read() == [Prompt("go"), DONE]
    first.reader.turn_over()
    assert (folder.registry.writer("a"), second.reader.hold("more")) == (None, None)
    folder.prompt("a", "more")
    assert second.read() == [Prompt("more")]


def test_a_short_read_stays_on_the_loop_and_a_long_one_leaves_it(folder, monkeypatch):
    pane = folder.tied_pane("ours", "a")
    monkeypatch.setattr(DemoParser, "marks", lambda *_: [Progress(threading.current_thread().name)])
    folder.write("a", "step")
    assert pane.read() == [Progress("MainThread")]
    folder.write("a", "step", padding="x" * 1_000_000)
    assert pane.read() not in ([], [Progress("MainThread")])


def test_reads_at_the_same_time_give_each_mark_once(folder, monkeypatch):
    monkeypatch.setattr("tmuxguard.daemon.conversations.tie._SEARCH_EVERY", 0)
    monkeypatch.setattr("tmuxguard.daemon.conversations.tie._SEARCH_AFTER", 0)
    reader, search = folder.pane("ours").reader, folder.prompt("a", "go")

    async def read_twice():
        both_began = threading.Event()
        folder.process.open_files = both_began.wait
        reads = asyncio.gather(reader.read(search), reader.read(search))
        asyncio.get_running_loop().call_soon(both_began.set)
        return await reads

    first, second = asyncio.run(read_twice())
    assert (first[1:], second) == ([Prompt("go")], [])


def test_a_search_that_hangs_is_a_fault_and_what_it_finds_comes_later(folder, monkeypatch):
    release, search = threading.Event(), folder.prompt("a", "go")

    async def scene():
        woken = asyncio.Event()
        reader = folder.registry.reader(folder, folder.process, "ours", woken.set)
        await reader.read(None)
        folder.process.open_files = release.wait
        with monkeypatch.context() as patch:
            patch.setattr("tmuxguard.daemon.conversations.registry._PATIENCE", 0.05)
            assert await reader.read(search) + await reader.read(search) == []
        assert "has taken over" in reader.fault
        release.set()
        await woken.wait()
        assert ((await reader.read(search))[1:], reader.fault) == ([Prompt("go")], None)

    asyncio.run(scene())


def test_a_file_that_cannot_be_read_is_a_fault_and_one_that_is_missing_is_none(folder, caplog):
    pane = folder.tied_pane("ours", "a")
    assert (pane.fault(), caplog.records) == (None, [])
    (folder.path / "a.jsonl").mkdir()
    assert "IsADirectoryError" in eventually(pane.fault)
    assert len(caplog.records) == 1
    (folder.path / "a.jsonl").rmdir()
    folder.prompt("a", "go")
    assert (pane.read(), pane.fault()) == ([Prompt("go")], None)


def test_a_file_that_cannot_be_read_hides_no_other(folder):
    (folder.path / "theirs.jsonl").mkdir()
    pane = folder.pane("ours")
    assert (pane.read(folder.prompt("a", "go"))[1:], pane.fault()) == ([Prompt("go")], None)


def trips(error):
    def marks(self, record):
        raise error("no such field")

    return marks


@pytest.mark.parametrize("error", [KeyError, RuntimeError])
def test_a_parser_that_fails_on_every_record_is_a_fault_until_it_reads_one(
    folder, monkeypatch, error
):
    pane = folder.tied_pane("ours", "a")
    with monkeypatch.context() as patch:
        patch.setattr(DemoParser, "marks", trips(error))
        folder.prompt("a", "go")
        assert pane.fault() is None
        folder.write("a", "step")
        assert "no such field" in (pane.fault() or "")
    folder.write("a", "end", status="completed")
    assert (pane.read(), pane.fault()) == ([DONE], None)


def test_a_parser_that_fails_on_every_record_is_a_fault_of_the_search(folder, monkeypatch):
    pane, search = folder.pane("ours"), folder.prompt("a", "go")
    folder.write("a", "step")
    monkeypatch.setattr("tmuxguard.daemon.conversations.tie._BRIEF", 0)
    with monkeypatch.context() as patch:
        patch.setattr(DemoParser, "marks", trips(KeyError))
        assert "no such field" in (pane.fault(search) or "")
    assert (pane.read(search)[1:], pane.fault()) == ([Prompt("go"), Progress()], None)


def test_one_odd_record_is_no_fault_however_often_it_is_searched(folder, monkeypatch):
    monkeypatch.setattr("tmuxguard.daemon.conversations.tie._BRIEF", 0)
    pane, search = folder.pane("ours"), Search(time.time() - 0.001, "go", None)
    folder.write("a", "end", status="odd")
    for _ in range(3):
        folder.write("a", "ignored")
        assert pane.fault(search) is None


def test_records_that_cannot_be_parsed_hide_no_turn(folder):
    pane, search = folder.pane("ours"), Search(time.time() - 0.001, "go", None)
    for conversation in "aabb":
        folder.write(conversation, "end", status="odd")
    folder.prompt("b", "go")
    assert (pane.read(search)[1:], pane.fault()) == ([Prompt("go")], None)


def test_a_finished_codex_turn_with_a_subagent_is_recovered_in_one_read(tmp_path):
    (day := tmp_path / f".codex/sessions/{datetime.now():%Y/%m/%d}").mkdir(parents=True)
    ours, theirs = (f"{digit * 8}-0000-4000-8000-000000000000" for digit in "12")

    def write(conversation, *payloads):
        lines = (json.dumps({"type": "event_msg", "payload": one}) + "\n" for one in payloads)
        (path := day / f"rollout-x-{conversation}.jsonl").write_text("".join(lines))
        return str(path)

    spawned = {"type": "item_completed", "item": {"receiver_thread_ids": [theirs]}}
    path = write(
        ours, {"type": "user_message", "message": "go"}, spawned, {"type": "task_complete"}
    )
    write(theirs, {"type": "task_started"}, {"type": "task_complete"})
    process = FakeProcess("/app", {"HOME": str(tmp_path)})
    reader = Registry().reader(get_provider("codex"), process, "run", lambda: None)
    assert asyncio.run(reader.read(Search(time.time() - 60, None, path)))[-1] == DONE


def test_a_watched_file_wakes_its_reader_and_the_watcher_can_be_cancelled(folder):
    async def scene():
        woken = asyncio.Event()
        reader = folder.registry.reader(folder, folder.process, "ours", woken.set)
        async with asyncio.TaskGroup() as tasks:
            watching = tasks.create_task(folder.registry.run())
            while not woken.is_set():
                reader.watch({folder.path / "a.jsonl"})
                folder.write("a", "step")
                await asyncio.sleep(0.05)
            watching.cancel()

    asyncio.run(scene())


PLUG_IN = """
import os
from pathlib import Path

from tmuxguard.providers.demo import Demo, DemoParser, DemoTranscript

class Troubled(DemoTranscript):
    def candidates(self):
        trouble = Path(__file__).with_name("trouble")
        if trouble.is_fifo():
            trouble.with_name("searching").touch()
            trouble.read_text()
        elif trouble.exists():
            raise TypeError(trouble.read_text())
        return super().candidates()

class Mine(Demo):
    name = "mine"

    def transcript(self, process):
        return Troubled(process)

provider = Mine()
"""


@pytest.fixture
def trouble(cli, tmp_path):
    """The file that upsets the search of a running agent, `mine`."""
    (about := tmp_path / "site" / "mine-1.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[tmuxguard.providers]\nmine = plug_in:provider\n")
    (about.parent / "plug_in.py").write_text(PLUG_IN)
    cli.env["PYTHONPATH"] = str(about.parent)
    assert cli("start", "mine")[0] == 0
    return about.parent / "trouble"


def test_a_search_that_hangs_holds_up_no_other_agent(guard, cli, trouble):
    other = guard.start("demo")
    os.mkfifo(trouble)
    held = os.open(trouble, os.O_RDWR)
    try:
        turn = guard.agent("mine").send("say late")
        eventually(trouble.with_name("searching").exists)
        assert cli("send", other.name, "say hello")[:2] == (0, "hello\n")
    finally:
        trouble.unlink()
        os.close(held)
    assert turn.wait(60)


def test_doctor_names_a_reader_that_keeps_failing_until_it_works_again(guard, cli, trouble):
    def check():
        checks = json.loads(cli("doctor", "--json", PATH=os.defpath)[1])
        return next(check for check in checks if check["subject"] == "mine transcript")

    trouble.write_text("takes 1 positional argument")
    assert guard.agent("mine").send("say lost").wait(60).status == "unconfirmed"
    found = check()
    assert (found["level"], "takes 1 positional argument" in found["says"]) == ("fault", True)
    assert guard.channel.instance.log.read_text().count("Traceback") == 1
    trouble.unlink()
    assert guard.agent("mine").send("say found").wait(60).reply == "found"
    assert check()["level"] == "ok"


def test_a_search_that_failed_is_no_fault_once_the_next_prompt_is_read(folder, monkeypatch):
    def unreadable(_):
        raise PermissionError("another's file")

    pane = folder.pane("pane")
    pane.read(folder.prompt("a", "one"))
    monkeypatch.setattr(InAFolder, "candidates", unreadable)
    eventually(lambda: pane.read(Search(time.time() - 1, None, None)) or pane.reader.fault)
    folder.prompt("a", "two")
    assert (pane.read(), pane.reader.fault) == ([Prompt("two")], None)
