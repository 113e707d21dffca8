"""`record` on a live agent, and that its replay is the live run."""

import asyncio
import json
import os
import signal
from unittest.mock import Mock

import pyte
import pytest

from tests.recordings import assert_replays_as_live, recording, replayed
from tests.rig import eventually
from tests.virtual import Pane
from tmuxguard import BlockedError, UnavailableError
from tmuxguard.core.messages import Tick
from tmuxguard.daemon.agents import recorder
from tmuxguard.testing.assertions import assert_recording, assert_screen


@pytest.fixture
def cast(tmp_path):
    return tmp_path / "run.cast"


def statuses(cast, guard):
    return [end["status"] for end in assert_replays_as_live(cast, guard.event_records())]


def blocked_turn(agent):
    turn = agent.send("ask")
    with pytest.raises(BlockedError):
        turn.wait(60)
    return turn


def test_every_kind_of_turn_replays_as_it_ran(guard, cli, tmux, either, cast):
    with recording(cli.argv, either.name, cast, ending=None):
        either.send("say naïve 日本語\nand more").wait(60)
        either.send("fail badly").wait(60)
        turn = blocked_turn(either)
        either.answer("Yes")
        turn.wait(60)
        tmux.on(either, "send-keys", "say by hand", "Enter")
        eventually(lambda: either.refresh().last_reply == "by hand")
        turn = either.send("hang", stall_after=0.3)
        eventually(lambda: either.refresh().stalled)
        either.send("say never").cancel()
        either.interrupt()
        either.send("hang", ceiling=1).wait(60)
        either.send("hang")
        eventually(lambda: "Working" in either.peek())
        os.kill(either.info.pid, signal.SIGKILL)
    assert statuses(cast, guard) == [
        *("completed", "failed", "completed", "completed"),
        *("cancelled", "interrupted", "timed_out", "exited"),
    ]


def test_a_recording_can_begin_at_a_dialog_with_a_queue(guard, cli, demo_agent, cast):
    blocked_turn(demo_agent)
    demo_agent.send("ask again")
    last = demo_agent.send("say last")
    with recording(cli.argv, "demo", cast, ending=signal.SIGTERM):
        demo_agent.answer("Yes")
        eventually(lambda: "again" in getattr(demo_agent.refresh().dialog, "detail", ""))
        demo_agent.answer("No")
        last.wait(60)
        eventually(lambda: demo_agent.refresh().state == "idle")
    assert statuses(cast, guard) == ["completed"] * 3
    assert_recording(cast, {"reply": "Approved."}, {"reply": "Declined."}, {"reply": "last"})


def test_a_recording_can_begin_in_a_persons_turn(guard, cli, tmux, demo_agent, cast):
    tmux.on(demo_agent, "send-keys", "hang", "Enter")
    eventually(lambda: demo_agent.refresh().foreground_turn.busy)
    with recording(cli.argv, "demo", cast, ending=None):
        tmux.on(demo_agent, "send-keys", "Escape")
        eventually(lambda: demo_agent.refresh().state == "idle")
        demo_agent.stop()
    assert statuses(cast, guard) == ["interrupted"]


def test_a_recording_goes_on_across_a_restart_of_the_daemon(guard, cli, demo_agent, cast):
    with recording(cli.argv, "demo", cast):
        demo_agent.send("say before").wait(60)
        eventually(lambda: "unified" in str(replayed(cast)))
        os.kill(guard.daemon_status().pid, signal.SIGKILL)
        eventually(lambda: cast.read_text().count("snapshot") == 2)
        demo_agent.send("say after").wait(60)
    assert_recording(cast, {"reply": "before"}, {"reply": "after"})


def test_a_killed_recorder_leaves_a_private_file_that_replays(cli, demo_agent, cast):
    cast.write_text("what was here before")
    cast.chmod(0o644)
    with recording(cli.argv, "demo", cast, ending=signal.SIGKILL):
        demo_agent.send("say kept").wait(60)
        eventually(lambda: "unified" in str(replayed(cast)))
    assert cast.stat().st_mode & 0o777 == 0o600
    code, out, err = cli("replay", str(cast))
    assert (code, "kept" in out, "cut off" in err) == (0, True, True)
    assert demo_agent.send("say still here").wait(60).reply == "still here"


def test_a_recording_holds_no_text_of_turns_that_had_ended(cli, demo_agent, cast):
    turn = demo_agent.send("ask for-the-first-secret")
    eventually(lambda: demo_agent.refresh().dialog)
    demo_agent.answer("Yes")
    assert turn.wait(60).reply == "Approved."
    turn = demo_agent.send("hang on the-second-secret")
    eventually(lambda: "Working" in demo_agent.peek())
    turn.cancel()
    with recording(cli.argv, "demo", cast):
        pass
    entries = [
        data for _, code, data in map(json.loads, cast.read_text().splitlines()[1:]) if code == "t"
    ]
    assert "snapshot" in entries[0]
    assert [entry for entry in entries if "secret" in entry or "Approved" in entry] == []


def test_a_reader_that_stops_reading_costs_the_daemon_bounded_memory():
    agent = Mock(machine=Pane().machine, capture=None, taps={})

    async def read():
        entries = recorder.record(agent, "id")
        await anext(entries)
        for _ in range(30_000):
            agent.taps["id"](Tick())
        async for entry in entries:
            kept.append(entry)

    kept = []
    with pytest.raises(UnavailableError, match="too far behind"):
        asyncio.run(read())
    assert len(kept) < 11_000


def test_a_player_shows_what_the_pane_showed(cli, tmux, demo_agent, cast):
    with recording(cli.argv, "demo", cast):
        tmux.on(demo_agent, "resize-window", "-x61", "-y17")
        eventually(lambda: "\n" + "─" * 61 + "\n" in demo_agent.peek())
        demo_agent.send("say shown").wait(60)
    header, *events = map(json.loads, cast.read_text().splitlines())
    assert [time for time, *_ in events] == sorted(time for time, *_ in events)
    screen = pyte.Screen(header["width"], header["height"])
    for _, code, data in events:
        if code == "o":
            pyte.Stream(screen).feed(data)
        elif code == "r":
            screen.resize(*reversed([int(n) for n in data.split("x")]))
    assert (header["version"], screen.columns, screen.lines) == (2, 61, 17)
    assert "\n".join(row.rstrip() for row in screen.display).rstrip() == demo_agent.peek()


@pytest.mark.parametrize("name", ["one.ansi", "one.txt"])
def test_one_screen_is_saved_as_a_fixture(cli, demo_agent, tmp_path, name):
    blocked_turn(demo_agent)
    path, sidecar = tmp_path / name, tmp_path / "one.json"
    code, _, err = cli("record", "demo", str(path))
    assert (code, "holds the screen's text" in err) == (0, True)
    assert ("\x1b[" in path.read_text()) == name.endswith(".ansi")
    assert json.loads(sidecar.read_text())["signal"] == "asking"
    assert {file.stat().st_mode & 0o777 for file in (path, sidecar)} == {0o600}
    assert assert_screen(path, "blocked").verdict.dialog.options == ("Yes", "No")


def test_a_refusal_harms_no_file(cli, demo_agent, tmp_path, cast):
    cast.write_text("precious")
    (tmp_path / "package.json").write_text('{"name": "precious"}')
    for agent, file, cause in [
        ("nobody", cast, "nobody"),
        ("demo", tmp_path / "package.txt", "no sidecar"),
        ("demo", tmp_path / "no" / "run.cast", "cannot write"),
        ("demo", tmp_path, "cannot write"),
    ]:
        code, _, err = cli("record", agent, str(file))
        assert (code, cause in err, err.count("\n")) == (2, True, 1), err
    demo_agent.stop()
    assert "has exited" in cli("record", "demo", str(cast))[2]
    assert ["precious" in file.read_text() for file in tmp_path.iterdir()] == [True, True]
