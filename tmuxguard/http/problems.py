"""Responses as JSON, and every error as a status and a `Problem`."""

from collections.abc import Mapping
from dataclasses import dataclass

from starlette.responses import Response

from tmuxguard.core.codec import dumps
from tmuxguard.core.errors import GuardError, NotFoundError, RefusedError, UnsettledError
from tmuxguard.operations.forms import InvalidError

KINDS = frozendict(
    {
        400: ("invalid", "The request is malformed."),
        401: ("unauthorized", "The bearer token is missing or wrong."),
        404: ("not_found", "There is no such agent, turn or route."),
        405: ("method_not_allowed", "The route takes another method."),
        409: ("refused", "The text, or the agent's state, does not allow it. Nothing was typed."),
        413: ("too_large", "The body or the prompt is over its limit."),
        502: ("unsettled", "Something may have been typed, and what followed is unknown."),
        503: ("unavailable", "The daemon, its journal or tmux cannot be used. Nothing was typed."),
    }
)
_STATUSES = ((InvalidError, 400), (NotFoundError, 404), (RefusedError, 409), (UnsettledError, 502))


@dataclass(frozen=True)
class Problem:
    """`error` is one word for programs, and `message` names the cause."""

    error: str
    message: str


class JsonResponse(Response):
    """The very JSON that the command prints."""

    media_type = "application/json"

    def render(self, content: object) -> bytes:
        return dumps(content).encode()


def problem(status: int, message: str, headers: Mapping[str, str] | None = None) -> JsonResponse:
    return JsonResponse(Problem(KINDS[status][0], message), status, headers)


def problem_of(error: GuardError) -> JsonResponse:
    return problem(next((n for kind, n in _STATUSES if isinstance(error, kind)), 503), str(error))
