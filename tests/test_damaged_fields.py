"""A field that cannot be read costs that field, and never the turn's end or its reply."""

from functools import cache

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.test_transcripts import JSON, each_recording, marks_of, records_of
from tmuxguard.core.witnesses import End, Progress, Prompt, Spent

GONE = object()
# The fields that say what a record is, how the turn ended, and what was said.
MEANING = {"type", "subtype", "role", "message", "payload", "item", "part", "parts", "content"}
MEANING |= {"text", "result", "status", "stop_reason", "stopReason", "finish", "reason"}
MEANING |= {"error", "is_error", "is_api_error_message", "isApiErrorMessage", "state", "name"}
MEANING |= {"promptSubmitEnding", "pendingBackgroundAgentCount", "last_agent_message"}
MEANING |= {"isSidechain", "isMeta", "parent_tool_use_id", "summary", "synthetic", "aborted"}
MEANING |= {"$set"}
COUNTS = {"usage", "tokens", "stats", "last_token_usage"}


def places(value, path=()):
    inner = value.items() if isinstance(value, dict) else ()
    for key, part in enumerate(value) if isinstance(value, list) else inner:
        yield (*path, key)
        yield from places(part, (*path, key))


def changed(value, path, new):
    copy, (key, *rest) = value.copy(), path
    if rest or new is not GONE:
        copy[key] = changed(value[key], rest, new) if rest else new
    else:
        copy.pop(key, None) if isinstance(copy, dict) else copy.pop(key)
    return copy


def endings(marks):
    """How each turn ended, and its reply."""
    turns = [(None, None)]
    for mark in marks:
        if isinstance(mark, Prompt):
            turns.append((None, None))
        elif isinstance(mark, End | Progress):
            status = mark.status if isinstance(mark, End) else turns[-1][0]
            turns[-1] = (status, turns[-1][1] if mark.reply is None else mark.reply)
    return turns


@cache
def recording(name):
    records = records_of(name)
    incidental = [
        path
        for path in places(records)
        if COUNTS.intersection(path) or (isinstance(path[-1], str) and path[-1] not in MEANING)
    ]
    return records, incidental, endings(marks_of(name, records))


@each_recording
@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_damage_to_any_other_field_leaves_the_end_and_the_reply(name, data):
    records, incidental, expected = recording(name)
    path, new = (
        data.draw(st.sampled_from([(0, "unknown"), *incidental])),
        data.draw(st.just(GONE) | JSON),
    )
    assert endings(marks_of(name, changed(records, path, new))) == expected


@each_recording
def test_a_count_that_cannot_be_read_leaves_the_end_and_is_not_made_up(name):
    def spent(marks):
        return [mark for mark in marks if isinstance(mark, Spent)]

    records, incidental, expected = recording(name)
    for path in filter(COUNTS.intersection, incidental):
        assert endings(marks_of(name, changed(records, path, GONE))) == expected, path
        marks = marks_of(name, changed(records, path, "many"))
        assert endings(marks) == expected, path
        whole = spent(marks_of(name, records))
        assert spent(marks) == whole or len(spent(marks)) < len(whole), path
