"""Why a turn of Codex's failed. A rollout names the cause, while the stream has only its words."""

from typing import Any

from tmuxguard.core.failures import kind_in
from tmuxguard.core.values import ErrorKind, Status
from tmuxguard.core.witnesses import End
from tmuxguard.providers.records import text_at, value_at

_KINDS = frozendict(
    usage_limit_exceeded=ErrorKind.USAGE_LIMIT,
    api_key_spend_limit_exceeded=ErrorKind.USAGE_LIMIT,
    project_spend_limit_exceeded=ErrorKind.USAGE_LIMIT,
    organization_spend_limit_exceeded=ErrorKind.USAGE_LIMIT,
    rate_limit_exceeded=ErrorKind.RATE_LIMIT,
    unauthorized=ErrorKind.AUTH,
    context_window_exceeded=ErrorKind.CONTEXT,
    inference_hook_denied=ErrorKind.REFUSED,
    cyber_policy=ErrorKind.REFUSED,
    bio_policy=ErrorKind.REFUSED,
    misalignment_policy_violation=ErrorKind.REFUSED,
)
# The cause that is recorded with these words is `other`.
_CUT_OFF = "Incomplete response returned, reason: max_output_tokens"


def failure(error: Any, rate_limits: Any = None) -> End:
    message = text_at(error, "message")
    match value_at(error, "codex_error_info"):
        case str(cause) if cause in _KINDS:
            kind: ErrorKind | None = _KINDS[cause]
        case _ if _CUT_OFF in message:
            kind = ErrorKind.TRUNCATED
        case dict(cause):
            kind = kind_in(message, value_at(next(iter(cause.values()), None), "http_status_code"))
        case _:
            kind = None
    retry_at = _reset(rate_limits) if kind is ErrorKind.USAGE_LIMIT else None
    return End(Status.FAILED, error=message or None, kind=kind, retry_at=retry_at)


def _reset(rate_limits: Any) -> float | None:
    """An account has two windows, such as five hours and a week. Each that is full must reset."""
    resets = []
    for window in ("primary", "secondary"):
        match value_at(rate_limits, window):
            case {"used_percent": int(used) | float(used), "resets_at": int(at)} if used >= 100:
                resets.append(at)
    return max(resets, default=None)
