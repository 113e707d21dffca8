"""`replay` on stored files, whole and damaged, and the assertions that are built on it."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from tmuxguard import State
from tmuxguard.cli import main
from tmuxguard.core.witnesses import Verdict
from tmuxguard.providers import get_provider
from tmuxguard.replay.player import Replay
from tmuxguard.testing.assertions import assert_recording, assert_screen

FIXTURES = Path(__file__).parent.parent / "fixtures"
STORED = FIXTURES / "recordings" / "demo-format-1.cast"
TEXT = STORED.read_text()
DRAFT = min((FIXTURES / "screens" / "claude").glob("draft__*.ansi"))
ENDS = ({"reply": "Approved."}, {"status": "failed", "error": "no network"}, {"reply": "hello"})


def replay(*args):
    done = CliRunner().invoke(main, ["replay", "--json", *map(str, args)], catch_exceptions=False)
    return done.exit_code, [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def write(folder, text, encoding="utf-8", name="run.cast"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def test_a_stored_recording_still_replays():
    ids = [completion.turn for completion in assert_recording(STORED, *ENDS)]
    assert all(turn in TEXT for turn in ids)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recording_survives_windows_and_a_new_name(tmp_path, encoding):
    path = write(tmp_path, TEXT.replace("\n", "\r\n\r\n"), encoding, "bug.txt")
    assert replay(path) == replay(STORED)


def test_a_recording_cut_anywhere_gives_the_events_so_far(tmp_path):
    whole = list(Replay(STORED))
    for size in range(len("".join(TEXT.splitlines(keepends=True)[:2])), len(TEXT) - 2, 97):
        events = list(recording := Replay(write(tmp_path, TEXT[:size])))
        assert (events, recording.cut_off) == (whole[: len(events)], True)
    assert len(events) > 3


def test_captures_are_judged_by_todays_classifier(monkeypatch):
    unknown = Verdict(State.UNKNOWN, "restyled")
    monkeypatch.setattr(get_provider("demo"), "classify", lambda screen: unknown)
    assert all("screen" not in getattr(event, "evidence", ()) for event in Replay(STORED))


def test_a_look_that_the_live_run_never_asked_for_is_supplied(tmp_path):
    """As where a classifier that has since been mended saw no idle composer."""
    header, *events = map(json.loads, TEXT.splitlines())
    last_frame = max(n for n, (_, code, _) in enumerate(events) if code == "o")
    kept, looked = [], False
    for n, (time, code, data) in enumerate(events):
        if n > last_frame:
            entry = json.loads(data)
            if looked and entry.get("input") == "Look":
                continue
            looked |= entry.get("input") == "Look"
            data = json.dumps({**entry, "look_at": None} if "input" in entry else entry)
        kept.append([time, code, data])
    assert len(kept) < len(events)
    assert_recording(write(tmp_path, "\n".join(map(json.dumps, [header, *kept]))), *ENDS)


def test_time_is_virtual(tmp_path):
    """The last turn is left running, and the recording ends a year later."""
    lines = TEXT.splitlines()
    end = max(n for n, line in enumerate(lines) if r"\"Prompt\"" in line)
    kept = [re.sub(r', \\"wake_at\\": [\d.]+', "", line) for line in lines[: end + 1]]
    finish = json.dumps([0, "t", json.dumps({"entry": "Finish", "at": 365 * 86400})])
    events = list(Replay(write(tmp_path, "\n".join([*kept, finish]))))
    assert "turn_stalled" in [event.type for event in events]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT.replace('"format": 1', '"format": 3'), "format 3, from a later tmuxguard"),
        (TEXT.replace('"format": 1', '"format": "1"'), "no format number"),
        ('{"version": 2, "width": 80, "height": 24}\n[0.1, "o", "$ "]\n', "plain asciicast"),
        ('{"version": 3, "term": {"cols": 80, "rows": 24}}\n', "plain asciicast"),
        ("", "no asciicast header"),
        (TEXT.partition("\n")[0], "before its first entry"),
        (TEXT.replace("\n", "\nrubbish\n", 1), "line 2"),
        (re.sub(r"\n.*", "", TEXT, count=1), "first entry is missing"),
        (TEXT.replace("Tick", "Tock", 1), "a later tmuxguard may replay it"),
        (re.sub(r'(at\\": )[\d.]+', r"\1Infinity", TEXT, count=1), "line 2"),
        (TEXT.replace(r"\"provider\": \"demo", r"\"provider\": \"gone"), "unknown provider"),
        ("\0", "not text"),
    ],
    ids=lambda value: value if len(value) < 40 else "text",
)
def test_a_bad_file_gets_one_line_and_the_next_is_judged(tmp_path, text, cause):
    path = write(tmp_path, text)
    code, lines, err = replay(path, DRAFT)
    assert (code, err.count("\n"), str(path) in err, cause in err) == (2, 1, True, True), err
    assert [(line["file"], line["state"], line["draft"]) for line in lines] == [
        (str(DRAFT), "idle", True)
    ]


@pytest.mark.parametrize("sidecar", ['{"provider": "gone"}', '{"signal": "loud"}', "{"])
def test_a_bad_sidecar_is_named(tmp_path, sidecar):
    write(tmp_path, sidecar, name="one.json")
    code, _, err = replay(write(tmp_path, DRAFT.read_text(), name="one.ansi"), tmp_path / "absent")
    first, second = err.splitlines()
    assert (code, str(tmp_path / "one.") in first, "absent" in second) == (2, True, True)


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_screen_may_have_any_line_ending(tmp_path, ending):
    path = write(tmp_path, DRAFT.read_text().replace("\n", ending), name="one.ansi")
    assert_screen(path, "idle", draft=True)


def test_a_failed_capture_is_not_taken_for_a_blank_pane(tmp_path):
    code, _, err = replay("--provider", "demo", write(tmp_path, "", name="one.ansi"))
    assert (code, "is empty" in err) == (2, True)


def test_a_sidecars_signal_counts(tmp_path):
    write(tmp_path, '{"provider": "claude", "signal": "working"}', name="one.json")
    assert_screen(write(tmp_path, DRAFT.read_text(), name="one.ansi"), "busy", draft=True)


def test_the_assertions_fail_and_show_why():
    assert_screen(DRAFT, "idle", draft=True)
    with pytest.raises(AssertionError, match="reads as idle with draft=True"):
        assert_screen(DRAFT, "idle")
    for wrong in (ENDS[:2], (*ENDS, "completed"), ("completed",) * 3, ()):
        with pytest.raises(AssertionError, match="no network"):
            assert_recording(STORED, *wrong)
