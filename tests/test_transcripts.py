"""Transcripts, streams and signals: what they say, and that damage to them changes nothing."""

import json
import os
from dataclasses import astuple, replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reading import Reading
from tests.test_classifiers import PATHS, labelled
from tmuxguard.core.turn import Turn
from tmuxguard.core.values import Status
from tmuxguard.core.witnesses import (
    Activity,
    CommandDone,
    Conversation,
    End,
    Progress,
    Prompt,
    Steer,
)
from tmuxguard.providers import get_provider
from tmuxguard.providers.jsonl import Lines
from tmuxguard.providers.opencode.messages import MessageParser
from tmuxguard.providers.signals import ProgramStatus
from tmuxguard.providers.transcript import Search
from tmuxguard.replay.screens import load_screen
from tmuxguard.screen import Row, Screen
from tmuxguard.testing.conformance import FakeProcess, damaged, read_records

FIXTURES = Path(__file__).parents[1] / "fixtures"
RECORDINGS = sorted(
    str(path.relative_to(FIXTURES))
    for kind in ("transcripts", "headless")
    for path in FIXTURES.glob(f"{kind}/*/*.jsonl")
)
each_recording = pytest.mark.parametrize("name", RECORDINGS)
quick = settings(max_examples=15, derandomize=True, deadline=None, database=None)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner),
    max_leaves=5,
)


def parser_for(name):
    kind, provider, _ = name.split("/")
    if kind == "headless":
        return get_provider(provider).stream_parser()
    if provider == "opencode":
        return MessageParser()
    return get_provider(provider).transcript(FakeProcess("/", {"HOME": "/nonexistent"})).parser()


def records_of(name):
    rows = read_records(FIXTURES / name)
    if not name.endswith(".rows.jsonl"):
        return rows
    return [
        {**row["data"], "parts": [p["data"] for p in rows if p.get("message_id") == row["id"]]}
        for row in rows
        if row["table"] == "message"
    ]


def marks_of(name, records):
    parser = parser_for(name)
    return [mark for record in records for mark in parser.feed(record)]


def turns_of(marks):
    """The marks as the turn machine would sum them up."""
    turns = []
    for mark in marks:
        if isinstance(mark, Prompt):
            turns.append(Turn("", mark.origin, mark.text))
        elif not isinstance(mark, CommandDone):
            turns = turns or [Turn("")]
            if isinstance(mark, Conversation):
                turns[-1].conversation = mark
            else:
                turns[-1].heard.take(mark, 0)
    return [
        {
            "origin": turn.origin,
            "prompt": turn.prompt,
            "steered": turn.heard.steered,
            "status": turn.heard.end and turn.heard.end.status,
            "firm": turn.heard.end and turn.heard.end.firm,
            "reply": turn.heard.reply,
            "error": turn.heard.end and turn.heard.end.error,
            "usage": turn.heard.usage and list(astuple(turn.heard.usage)),
            "conversation": turn.conversation and turn.conversation.id,
        }
        for turn in turns
    ]


@each_recording
def test_a_recording_is_read_as_the_turns_that_were_played(name):
    expected = json.loads((FIXTURES / "turns.json").read_text())[name]
    assert turns_of(marks_of(name, records_of(name))) == expected


@each_recording
def test_no_damaged_record_raises_or_gives_a_mark_of_the_wrong_type(name):
    parser = parser_for(name)
    shapes = {repr(sorted(r)) + repr(r.get("type")) + str(len(repr(r)) // 64): r
              for r in records_of(name)}  # fmt: skip
    for record in shapes.values():
        for other in filter(lambda value: isinstance(value, dict), damaged(record)):
            for mark in parser.feed(other):
                if isinstance(mark, Prompt | Steer):
                    assert isinstance(mark.text, str)
                if isinstance(mark, Progress | End):
                    assert isinstance(mark.reply, str | None)


@each_recording
@quick
@given(st.data())
def test_arbitrary_json_in_any_field_never_raises(name, data):
    parser = parser_for(name)
    records = records_of(name)
    for record in data.draw(st.lists(st.sampled_from(records), min_size=1, max_size=5)):
        parser.feed({**record, data.draw(st.sampled_from(sorted(record))): data.draw(JSON)})


@each_recording
@quick
@given(st.data())
def test_chunking_and_lines_that_are_no_records_change_nothing(name, data):
    records = records_of(name)
    lines = [json.dumps(record, ensure_ascii=False).encode() for record in records]
    for junk in data.draw(st.lists(st.sampled_from([b"", b"[1]", b'{"a":', b"\xff"]), max_size=3)):
        lines.insert(data.draw(st.integers(0, len(lines))), junk)
    stream = b"\n".join(lines) + b"\n"
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=12)))
    splitter = Lines()
    chunks = (stream[a:b] for a, b in zip([0, *cuts], [*cuts, len(stream)], strict=True))
    read = [record for chunk in chunks for record in splitter.feed(chunk)]
    assert marks_of(name, read) == marks_of(name, records)


class Log:
    """The demo agent's transcript, tied to its first turn."""

    def __init__(self, folder):
        self.path, self.clock = folder / "log.jsonl", 1000
        self.path.write_text(self.line("prompt", text="old") + self.line("end", status="failed"))
        since = self.clock + 0.5
        self.append(self.line("prompt", text="first"))
        process = FakeProcess(str(folder), {}, files=[self.path])
        self.transcript = Reading("demo", process)
        marks = self.transcript.read(Search(since, "first", None))
        assert marks == [Conversation("log", str(self.path)), Prompt("first")]

    def line(self, kind, **fields):
        self.clock += 1
        stamp = datetime.fromtimestamp(self.clock, UTC).isoformat()
        return json.dumps({"timestamp": stamp, "type": kind, **fields}) + "\n"

    def append(self, text):
        with self.path.open("a") as file:
            file.write(text)

    def read(self):
        return self.transcript.read(None)


DONE = End(Status.COMPLETED, "done")


def test_a_half_written_line_waits_for_its_end(tmp_path):
    log = Log(tmp_path)
    for character in log.line("end", status="completed", reply="done"):
        assert log.read() == []
        log.append(character)
    assert log.read() == [DONE]


def test_a_truncated_file_is_read_on_from_its_new_records(tmp_path):
    log = Log(tmp_path)
    log.path.write_text("")
    assert log.read() == []
    log.append(log.line("end", status="completed", reply="done"))
    assert log.read() == [DONE]


def test_a_replaced_file_replays_nothing(tmp_path):
    log = Log(tmp_path)
    new = tmp_path / "new"
    ending = log.line("end", status="completed", reply="done")
    new.write_text('{"a header": "shifts every line"}\n' + log.path.read_text() + ending)
    log.path.unlink()
    assert log.read() == []
    new.rename(log.path)
    assert log.read() == [DONE]


def test_a_status_report_may_be_split_at_any_byte():
    stream = "é\x1b]7501;state=working\x07\x1b]7501;state=done:id=x\x07\x1b]7501;state=done\x1b\\"
    data = stream.encode()
    splits = [[data[:n], data[n:]] for n in range(len(data))]
    for chunks in [*splits, [bytes([byte]) for byte in data]]:
        signals = ProgramStatus()
        for chunk in chunks:
            signals.hear(chunk)
        assert [s.activity for s in signals.changes()] == [Activity.WORKING, Activity.RESTING]


def test_a_rollout_that_codex_only_reads_is_not_its_own(tmp_path):
    theirs, ours = (f"{digit * 8}-0000-4000-8000-000000000000" for digit in "12")
    rollout = tmp_path / f"rollout-2027-01-01T00-00-00-{theirs}.jsonl"
    rollout.write_text(json.dumps({"type": "session_meta", "payload": {}}) + "\n")

    def candidates(locked):
        held = [rollout, tmp_path / f"thread-writer-locks/{locked}.lock"]
        process = FakeProcess("/app", {"HOME": str(tmp_path)}, files=held)
        return list(get_provider("codex").transcript(process).candidates()[0])

    assert (candidates(theirs), candidates(ours)) == ([rollout], [])


def test_the_history_that_gemini_writes_again_after_compressing_is_no_turn():
    def said(kind, text):
        return {"type": kind, "content": [{"text": text}]}

    records = [
        {"sessionId": "x"},
        *(said("user", "A summary"), said("gemini", "Got it.")),
        *(said("user", "old"), said("gemini", "old reply"), {"$patch": {}}, {"$set": {}}),
        *(said("user", "new"), {"$set": {}}),
    ]
    assert marks_of("transcripts/gemini/", records) == [Prompt("new")]


@pytest.mark.parametrize(("value", "folder"), [("here", "app/here"), ("~/here", "home/here")])
def test_a_relative_config_folder_is_in_the_agents_directory(tmp_path, value, folder):
    (sessions := tmp_path / folder / "sessions").mkdir(parents=True)
    (sessions / "1.json").write_text('{"status": "busy"}')
    env = {"HOME": str(tmp_path / "home"), "CLAUDE_CONFIG_DIR": value}
    signals = get_provider("claude").signals(FakeProcess(str(tmp_path / "app"), env))
    signals.poll()
    assert signals.current.activity is Activity.WORKING


@pytest.mark.parametrize(
    "text",
    [
        "[Request interrupted by user] means what?",
        "<command-message>foo</command-message><command-name>/foo</command-name>",
        "<local-command-stdout>x</local-command-stdout>",
        "<task-notification>x</task-notification>",
    ],
)
def test_a_headless_prompt_cannot_imitate_claude_codes_own_records(text):
    record = {"type": "user", "promptSource": "sdk", "message": {"content": text}}
    assert marks_of("transcripts/claude/", [record]) == [Prompt(text)]


@pytest.mark.parametrize(
    ("label", "activity"),
    [
        (" Docs ", Activity.WORKING),
        (" Parked ", Activity.SILENT),  # no pane watches it, so this one does not
        (" Twin ", Activity.SILENT),
        (" Killed ", Activity.SILENT),
        ("", Activity.SILENT),
    ],
)
def test_a_parked_claude_code_signals_only_for_a_job_that_it_surely_shows(
    tmp_path, label, activity
):
    (sessions := tmp_path / ".claude/sessions").mkdir(parents=True)
    (sessions / "7.json").write_text('{"status": "idle", "parkedJobId": "Parked"}')
    alive = (f"{os.getpid():0{width}}" for width in range(8, 12))
    names = ("Parked", "Docs", "Twin", "Twin", "Killed")
    for pid, name in zip((*alive, 2**22 + 1), names, strict=True):
        job = {"jobId": name, "name": name, "nameSource": "user", "status": "busy"}
        (sessions / f"{pid}.json").write_text(json.dumps(job | {"unwatched": name == "Parked"}))
    process = FakeProcess("/app", {"HOME": str(tmp_path)}, pid=7)
    signals = get_provider("claude").signals(process)
    signals.see(Screen(tuple(Row(line, ()) for line in (f"────{label}─", "❯", "─────")), 80))
    signals.poll()
    assert signals.current.activity is activity


def test_a_title_that_gemini_cli_has_left_at_working_lapses(monkeypatch):
    now = [1000.0]
    monkeypatch.setattr("time.time", lambda: now[0])
    title = get_provider("gemini").signals(FakeProcess("/app", {}, started=0))

    def runs(label, seconds):
        name = next(name for name in labelled(label) if name.startswith("gemini/"))
        title.see(replace(load_screen(PATHS[name]).screen, title="✦  Working… (app)"))
        now[0] += seconds
        title.poll()
        return title.current.running

    said = [runs("busy", 60), runs("idle", 9), runs("idle", 2), runs("busy", 0)]
    assert said == [True, True, False, True]
