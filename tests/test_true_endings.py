"""How each agent's records say that a turn ended. They are real ones, cut down to what is read."""

import json
import time
from datetime import UTC, datetime

import pytest

from tests.reading import Reading
from tests.test_transcripts import marks_of
from tmuxguard.core.failures import kind_of
from tmuxguard.core.turn import Heard
from tmuxguard.core.values import Status, Usage
from tmuxguard.core.witnesses import Delegating, End, Prompt
from tmuxguard.providers import get_provider
from tmuxguard.providers.transcript import Search
from tmuxguard.screen import Row, Screen
from tmuxguard.testing.conformance import FakeProcess

OURS, THEIRS = (f"{digit * 8}-0000-4000-8000-000000000000" for digit in "12")


def hear(source, *records):
    heard = Heard()
    for mark in marks_of(f"{source}/", records):
        heard.take(mark, 0)
    return heard


def ending(source, *records):
    """The status, the kind of error and the reply; None while the turn goes on."""
    heard = hear(source, *records)
    return heard.end and (heard.end.status, kind_of(heard.end), heard.reply)


def codex(kind, **fields):
    return {"type": "event_msg", "payload": {"type": kind, **fields}}


def codex_item(kind, text=None, **fields):
    content = {} if text is None else {"content": [{"type": "text", "text": text}]}
    return codex("item_completed", item={"type": kind, **content, **fields})


def codex_start(trigger="user"):
    return codex("task_started", turn_attribution={"turn_trigger": trigger})


def codex_turn(*records, **end):
    prompt = codex_item("UserMessage", "go")
    return codex_start(), prompt, *records, codex("task_complete", **end)


@pytest.mark.parametrize(
    ("cause", "message", "kind"),
    [
        ("usage_limit_exceeded", "Later.", "usage_limit"),
        ("project_spend_limit_exceeded", "Later.", "usage_limit"),
        ("context_window_exceeded", "No room.", "context"),
        ("cyber_policy", "No.", "refused"),
        ({"http_connection_failed": {"http_status_code": 401}}, "No.", "auth"),
        ({"response_too_many_failed_attempts": {"http_status_code": 429}}, "No.", "rate_limit"),
        ({"http_connection_failed": {"http_status_code": None}}, "No.", "other"),
        ("other", "Incomplete response returned, reason: max_output_tokens", "truncated"),
        ("other", "Incomplete response returned, reason: content_filter", "refused"),
        ("bad_request", "Unsupported parameter: max_output_tokens", "other"),
    ],
)
def test_codex_says_why_a_turn_failed(cause, message, kind):
    error = {"message": message, "codex_error_info": cause}
    turn = codex_turn(codex_item("AgentMessage", "half"), error=error)
    assert ending("transcripts/codex", *turn) == ("failed", kind, "half")


@pytest.mark.parametrize(
    ("used", "retry_at"), [((100.0, 40.0), 1000), ((100.0, 100.0), 9000), ((3.0, 40.0), None)]
)
def test_a_codex_limit_lasts_until_each_full_window_has_reset(used, retry_at):
    limits = {
        "primary": {"used_percent": used[0], "resets_at": 1000},
        "secondary": {"used_percent": used[1], "resets_at": 9000},
    }
    count = codex("token_count", info=None, rate_limits=limits)
    error = {"message": "Later.", "codex_error_info": "usage_limit_exceeded"}
    assert hear("transcripts/codex", *codex_turn(count, error=error)).end.retry_at == retry_at


def text(*texts):
    return [{"type": "text", "text": text} for text in texts]


def pi(stop, *texts, kind="message", **fields):
    message = {"role": "assistant", "content": text(*texts), "stopReason": stop, **fields}
    return {"type": kind, "message": message}


def opencode(finish, *parts, **fields):
    return {"role": "assistant", "finish": finish, "parts": list(parts), **fields}


def opencode_step(reason, *parts):
    events = ({"type": part["type"], "part": part} for part in ({"type": "step-start"}, *parts))
    return *events, {"type": "step_finish", "part": {"reason": reason}}


def cursor(*texts):
    return {"type": "assistant", "role": "assistant", "message": {"content": text(*texts)}}


def gemini(content, **fields):
    return {"type": "gemini", "role": "assistant", "content": content, **fields}


TOOL = {"type": "tool", "state": {"status": "completed"}}
RETRY = {"type": "context_edit"}
SETTLED = {"type": "agent_settled", "aborted": False}


@pytest.mark.parametrize(
    ("source", "records", "kind"),
    [
        ("transcripts/pi", [pi("length", "half"), RETRY], "truncated"),
        ("headless/pi", [pi("length", "half", kind="message_end"), SETTLED], "truncated"),
        ("transcripts/pi", [pi("error", "half", rawStopReason="refusal")], "refused"),
        (
            "transcripts/pi",
            [pi("error", "half", errorMessage="prompt is too long"), RETRY],
            "context",
        ),
        ("transcripts/opencode", [opencode("length", *text("half"))], "truncated"),
        ("headless/opencode", opencode_step("length", *text("half")), "truncated"),
    ],
)
def test_a_reply_that_is_not_whole_is_a_failure_that_keeps_it(source, records, kind):
    assert ending(source, *records) == ("failed", kind, "half")


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ({"name": "ContentFilterError"}, "refused"),
        ({"name": "MessageOutputLengthError"}, "truncated"),
        ({"name": "ContextOverflowError"}, "context"),
        ({"name": "APIError", "data": {"message": "No.", "statusCode": 401}}, "auth"),
        ({"name": "APIError", "data": {"message": "No.", "statusCode": 429}}, "rate_limit"),
        ({"data": {"message": "The usage limit is reached", "statusCode": 429}}, "usage_limit"),
    ],
)
def test_opencode_says_why_a_turn_failed(error, kind):
    assert ending("transcripts/opencode", opencode(None, error=error)) == ("failed", kind, "")
    assert ending("headless/opencode", {"type": "error", "error": error}) == ("failed", kind, "")


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ("The model response was blocked due to safety settings.", "refused"),
        ("Model response was truncated because it exceeded the token limit.", "truncated"),
        ("You have exhausted your daily quota on this model.", "usage_limit"),
    ],
)
def test_geminis_words_say_why_a_turn_failed(error, kind):
    record = {"type": "error", "content": error}
    assert ending("transcripts/gemini", record) == ("failed", kind, "")


CUT = "ℹ ⚠️  Response truncated due to token limits."


@pytest.mark.parametrize(
    ("said", "kind"),
    [
        ([CUT, "✦ half"], "truncated"),
        (["✦ first", "", CUT, "  half"], "truncated"),
        (["ℹ ⚠️  Response stopped due to safety reasons.", "✦ half"], "refused"),
        ([CUT, "✦ half", "▄" * 60, " > next", "▀" * 60, "✦ whole"], None),
        ([CUT, "╭────────╮", "│ a tool │", "╰────────╯", "✦ whole"], None),
        (["✦ It says:", f"  {CUT}"], None),
    ],
)
def test_geminis_screen_tells_that_its_last_response_is_not_whole(said, kind):
    composer = ["─" * 60, "▄" * 60, " >   Type your message or @path/to/file", "▀" * 60]
    screen = Screen(tuple(Row(line, ()) for line in (*said, "", *composer)), 60)
    shown = get_provider("gemini").classify(screen).ending
    assert kind_of(shown) == kind
    assert not kind or shown.reply.endswith("half")


@pytest.mark.parametrize("finish", ["stop", "length"])
def test_opencode_goes_on_after_a_tool_call_whatever_the_model_gave_as_its_reason(finish):
    assert ending("transcripts/opencode", opencode(finish, TOOL)) is None
    assert ending("headless/opencode", *opencode_step(finish, TOOL)) is None


def test_opencode_stops_after_a_tool_that_the_service_ran():
    message = opencode("stop", TOOL | {"metadata": {"providerExecuted": True}}, *text("found"))
    assert ending("transcripts/opencode", message) == ("completed", None, "found")


def test_a_headless_pi_that_settles_after_a_tool_has_completed():
    records = pi("toolUse", "said", kind="message_end"), SETTLED
    assert ending("headless/pi", *records) == ("completed", None, "said")


@pytest.mark.parametrize("blank", ["", "\n"])
def test_a_blank_last_message_does_not_erase_the_reply(blank):
    messages = [codex_item("AgentMessage", said) for said in ("said", blank)]
    items = [{"type": "agent_message", "text": said} for said in ("said", blank)]
    turns = {
        "transcripts/codex": codex_turn(*messages, last_agent_message=blank),
        "headless/codex": [{"type": "item.completed", "item": item} for item in items],
        "transcripts/pi": [pi("toolUse", "said"), pi("stop", blank)],
        "transcripts/gemini": [gemini("said", toolCalls=[{}]), gemini(blank)],
        "transcripts/opencode": [
            opencode("stop", *text("said"), TOOL),
            opencode("stop", *text(blank)),
        ],
        "transcripts/cursor": [cursor("said"), cursor(blank)],
        "headless/cursor": [cursor("said"), cursor(blank)],
    }
    replies = {source: hear(source, *records).reply for source, records in turns.items()}
    assert replies == dict.fromkeys(turns, "said")


@pytest.mark.parametrize(
    ("source", "record"),
    [
        ("transcripts/pi", pi("stop", "one", "", "two")),
        ("transcripts/opencode", opencode("stop", *text("one", "two"))),
        ("transcripts/cursor", cursor("one", "two")),
    ],
)
def test_blocks_of_text_are_kept_apart(source, record):
    assert hear(source, record).reply == "one\n\ntwo"


@pytest.mark.parametrize(("rest", "reply"), [(None, "- step"), ("Ready?", "- step\n\nReady?")])
def test_codexs_plan_is_its_reply(rest, reply):
    plan = codex("item_completed", item={"type": "Plan", "text": "- step\n"})
    turn = codex_turn(plan, codex_item("AgentMessage", rest or ""), last_agent_message=rest)
    assert ending("transcripts/codex", *turn) == ("completed", None, reply)


def test_a_headless_gemini_runs_thinking_is_output():
    stats = {"total_tokens": 150, "input_tokens": 100, "output_tokens": 10, "cached": 0}
    result = {"type": "result", "status": "success", "stats": stats}
    assert hear("headless/gemini", result).usage == Usage(100, 0, 50)


class CodexPane:
    """A Codex of its own process, which holds its lock and its rollouts open."""

    def __init__(self, home):
        self.folder = home / f".codex/sessions/{datetime.now():%Y/%m/%d}"
        self.folder.mkdir(parents=True)
        lock = home / f"thread-writer-locks/{OURS}.lock"
        self.process = FakeProcess("/app", {"HOME": str(home)}, files=[lock])
        self.read = Reading("codex", self.process).read
        self.search = Search(time.time() - 1, None, None)

    def write(self, name, *records):
        self.process.files.append(path := self.folder / f"rollout-2027-01-01T00-00-00-{name}.jsonl")
        with path.open("a") as file:
            for record in records:
                print(json.dumps({"timestamp": datetime.now(UTC).isoformat(), **record}), file=file)


def test_a_search_that_goes_on_does_not_give_a_turn_twice(tmp_path):
    pane = CodexPane(tmp_path)
    for _ in range(2):
        pane.write(OURS, codex_start("goal"), codex("turn_aborted"))
        marks = [mark for _ in range(3) for mark in pane.read(pane.search)]
        assert [type(mark) for mark in marks if isinstance(mark, Prompt | End)] == [Prompt, End]


def test_codexs_second_kind_of_subagent_keeps_the_turn_open(tmp_path):
    pane = CodexPane(tmp_path)
    pane.write(THEIRS, codex_start(), codex("turn_aborted"), codex_start())
    spawned = codex_item("SubAgentActivity", agent_thread_id=THEIRS)
    pane.write(OURS, *codex_turn(spawned, last_agent_message="delegated"))
    assert Delegating() in (marks := pane.read(pane.search))
    assert not any(isinstance(mark, End) for mark in marks)
    pane.write(THEIRS, codex("task_complete"))
    assert pane.read()[-1] == End(Status.COMPLETED, "delegated")


def test_codex_is_followed_into_the_rollout_that_a_rewind_begins(tmp_path):
    pane = CodexPane(tmp_path)
    pane.write(OURS, *codex_turn(last_agent_message="undone"))
    pane.read(pane.search)
    pane.write(f"{OURS}_{THEIRS}", *codex_turn(last_agent_message="again"))
    conversation, *_, end = pane.read(pane.search)
    assert (conversation.id, end.reply) == (OURS, "again")
