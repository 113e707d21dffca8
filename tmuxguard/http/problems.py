"""Every error, as a status and a `Problem`."""

from collections.abc import Mapping
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from tmuxguard.core.errors import GuardError, NotFoundError, RefusedError, UnsettledError
from tmuxguard.http.bodies import JsonResponse, Problem

KINDS = {
    400: ("invalid", "The request is malformed."),
    401: ("unauthorized", "The bearer token is missing or wrong."),
    404: ("not_found", "There is no such agent, turn or route."),
    405: ("method_not_allowed", "The route takes another method."),
    409: ("refused", "The text, or the agent's state, does not allow it. Nothing was typed."),
    413: ("too_large", "The body or the prompt is over its limit."),
    502: ("unsettled", "Something was typed, and what followed is unknown."),
    503: ("unavailable", "The daemon, its journal or tmux cannot be used."),
}
_STATUSES = ((NotFoundError, 404), (RefusedError, 409), (UnsettledError, 502))
_MOST_FAULTS = 5
_LONGEST_PLACE = 100


def problem(status: int, message: str, headers: Mapping[str, str] | None = None) -> JsonResponse:
    return JsonResponse(Problem(KINDS[status][0], message), status, headers)


def problem_of(error: GuardError) -> JsonResponse:
    return problem(next((n for kind, n in _STATUSES if isinstance(error, kind)), 503), str(error))


async def _from_guard(_: Request, error: GuardError) -> JsonResponse:
    return problem_of(error)


async def _from_validation(_: Request, error: RequestValidationError) -> JsonResponse:
    return problem(400, "; ".join(map(_fault, error.errors()[:_MOST_FAULTS])))


async def _from_framework(_: Request, error: HTTPException) -> JsonResponse:
    if error.status_code == 400 and error.__cause__:
        return problem(400, f"the body is not JSON: {error.__cause__}")
    return problem(error.status_code, f"{error.detail}; see /openapi.json", error.headers)


def _fault(fault: Mapping[str, Any]) -> str:
    if fault["type"] == "json_invalid":
        return f"the body is not JSON: {fault['ctx']['error']} at character {fault['loc'][1] + 1}"
    place = str(fault["loc"][:2][-1])[:_LONGEST_PLACE]
    if fault["type"] == "string_pattern_mismatch":
        return f"{place}: it is empty or holds a control character (in a path, write % as %25)"
    return f"{place}: {fault['msg']}"


HANDLERS: dict[Any, Any] = {
    GuardError: _from_guard,
    RequestValidationError: _from_validation,
    HTTPException: _from_framework,
}
