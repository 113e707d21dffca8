"""Control-mode framing and tmux's quoting."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tmuxguard.tmux.control import ControlParser, Exit, Output, Paused, Reply
from tmuxguard.tmux.control_link import ControlLink
from tmuxguard.tmux.pipe_link import PipeLink
from tmuxguard.tmux.syntax import command

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)
FORGERIES = [b"%end 1 2 1", b"%error 1 2 1", b"%exit", b"%output %1 x", b"%begin 1 3 1", b"tok 9"]


def block(number, *lines, flags=1, end=b"%end"):
    guard = b" 1 %d %d\n" % (number, flags)
    return b"%begin" + guard + b"".join(line + b"\n" for line in lines) + end + guard


def test_notifications_and_replies():
    stream = (
        block(0, flags=0)
        + b"%session-changed $0 x\n%output %3 a\\015\\134\xff\n"
        + b"%extended-output %4 12 : b : c\nstray text\n%pause %4\n"
        + block(1, b"no such pane", end=b"%error")
        + b"%exit server exited\n"
    )
    assert ControlParser("tok").feed(stream) == [
        Output("%3", b"a\r\\\xff"),
        Output("%4", b"b : c"),
        Paused("%4"),
        Reply([b"no such pane"], failed=True),
        Exit("server exited"),
    ]


@seeded
@given(
    st.lists(st.sampled_from(FORGERIES) | st.binary().map(lambda b: b.replace(b"\n", b""))),
    st.integers(1, 50),
)
def test_no_screen_breaks_the_framing_however_it_is_split(rows, size):
    header = b"tok %d" % len(rows)
    stream = block(1, header) + block(7, b"a hook", flags=0) + block(2, *rows) + b"%output %1 z\n"
    parser = ControlParser("tok")
    heard = [m for at in range(0, len(stream), size) for m in parser.feed(stream[at : at + size])]
    assert heard == [Reply([header], False), Reply(rows, False), Output("%1", b"z")]


@seeded
@given(st.binary())
def test_any_output_survives_tmuxs_escaping(data):
    escaped = b"".join(b"\\%03o" % b if b < 0x20 or b == 0x5C else bytes([b]) for b in data)
    assert ControlParser("tok").feed(b"%output %1 " + escaped + b"\n") == [Output("%1", data)]


@pytest.mark.parametrize("control", [True, False])
def test_awkward_text_stays_text_on_either_link(tmux, tmp_path, control):
    texts = [
        "a;",
        ";",
        "~",
        "$HOME",
        "#{pane_id}",
        "-x",
        '"',
        "\\",
        "'",
        "a\nb",
        "%if",
        "{ }",
        "é日",
    ]

    async def round_trip():
        link = ControlLink(tmux.socket, "$0") if control else PipeLink(tmux.socket, tmp_path)
        for n, text in enumerate(texts):
            await link.run(command("set-buffer", "-b", f"b{n}", "--", text))
        if control:
            link.close()
            await asyncio.sleep(0.2)

    tmux("new-session", "-d")
    asyncio.run(round_trip())
    assert [tmux("show-buffer", "-b", f"b{n}") for n in range(len(texts))] == texts
