"""However two processes' records interleave in one conversation, a turn is its own branch."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tmuxguard.core.turn import Heard
from tmuxguard.core.values import Status, Usage
from tmuxguard.core.witnesses import Conversation, Prompt
from tmuxguard.providers import get_provider
from tmuxguard.testing.conformance import FakeProcess

USAGE = {"input": 1, "output": 1, "cacheRead": 0, "cacheWrite": 0}


def turn(who, parent, tools, stop="stop"):
    """A turn of Pi's, whose records are named `who0`, `who1` and so on."""
    answer = {"role": "assistant", "usage": USAGE}
    work = [answer | {"stopReason": "toolUse", "content": f"{who} works"}, {"role": "toolResult"}]
    last = answer | {"stopReason": stop, "content": who if stop == "stop" else ""}
    messages = [{"role": "user", "content": who}, *work * tools, last]
    names = [parent, *(f"{who}{n}" for n in range(len(messages)))]
    return [
        {"type": "message", "parentId": names[n], "id": names[n + 1], "message": message}
        for n, message in enumerate(messages)
    ]


def marks_of(records):
    transcript = get_provider("pi").transcript(FakeProcess("/", {"HOME": "/nonexistent"}))
    feed = transcript.open(Conversation("c", "/nonexistent/c.jsonl"), 0)
    return [mark for record in records for mark in feed.marks_of(record, None)]


def heard_of(marks):
    heard = Heard()
    for mark in marks:
        heard.take(mark, 0)
    return heard


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2), st.integers(0, 2), st.sampled_from(["stop", "aborted"]), st.data())
def test_another_process_changes_neither_the_end_nor_the_reply_nor_the_usage(
    tools, their_tools, stop, data
):
    ours = turn("ours", "root", tools, stop)
    written = data.draw(st.integers(1, len(ours) - 1))
    known = data.draw(st.sampled_from(["root", *(record["id"] for record in ours[:written])]))
    theirs = turn("theirs", known, their_tools)
    rests = [ours[written:], theirs[1:]]
    order = data.draw(st.permutations([side for side in (0, 1) for _ in rests[side]]))
    marks = marks_of([*ours[:written], theirs[0], *(rests[side].pop(0) for side in order)])

    heard = heard_of(marks)
    assert [mark for mark in marks if isinstance(mark, Prompt)] == [Prompt("ours")]
    assert heard.usage == Usage(tools + 1, 0, tools + 1)
    assert (heard.end.status, heard.reply) == (
        (Status.COMPLETED, "ours")
        if stop == "stop"
        else (Status.INTERRUPTED, "ours works" * bool(tools))
    )


def test_steering_is_part_of_the_turn():
    heard = heard_of(marks_of(turn("ours", "root", 1)[:-1] + turn("more", "ours2", 0)))
    assert (heard.reply, heard.steered, heard.usage) == ("more", True, Usage(2, 0, 2))


def test_a_person_may_go_back_to_an_earlier_message_between_turns():
    marks = marks_of(turn("first", "root", 1) + turn("again", "root", 0))
    assert Prompt("again") in marks and heard_of(marks).reply == "again"
