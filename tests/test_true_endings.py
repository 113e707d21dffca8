"""How each agent's records say that a turn ended. They are real ones, cut down to what is read."""

import pytest

from tests.test_transcripts import marks_of
from tmuxguard.core.failures import kind_of
from tmuxguard.core.turn import Heard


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
