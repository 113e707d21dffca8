"""Why a turn failed, where the agent gives only the words of the service that refused it."""

import re

from tmuxguard.core.values import ErrorKind, Status
from tmuxguard.core.witnesses import End

# An error can quote a whole response, and its cause comes first.
_READ_CHARACTERS = 2000
# The first that fits decides: a used-up quota comes with the status of a rate limit.
_WORDS = frozendict(
    {
        ErrorKind.USAGE_LIMIT: r"usage.limit|(insufficient|current|daily).quota|credit balance",
        ErrorKind.RATE_LIMIT: r"rate.?limit|too many requests|resource.exhausted|\b429\b",
        ErrorKind.AUTH: r"unauthori[sz]ed|authenticat|invalid.api.key|key not valid|\b40[13]\b",
        ErrorKind.CONTEXT: r"context.(length|window)|(prompt|input) is too long|too many tokens",
        ErrorKind.TRUNCATED: r"response was truncated",
        ErrorKind.REFUSED: r"content.?filter|content (management )?policy|response was blocked",
    }
)
_STATUSES = ((401, ErrorKind.AUTH), (403, ErrorKind.AUTH), (429, ErrorKind.RATE_LIMIT))

CUT_OFF = End(
    Status.FAILED,
    error="the reply was cut off at the model's limit on output",
    firm=False,
    kind=ErrorKind.TRUNCATED,
)
"""For an agent that records no error then. It may yet ask the model to go on."""


def kind_of(end: End) -> ErrorKind | None:
    if end.status is not Status.FAILED:
        return None
    return end.kind or kind_in(end.error or "") or ErrorKind.OTHER


def kind_in(error: str, http_status: object = None) -> ErrorKind | None:
    """What the service's words say, or else its status."""
    said = error[:_READ_CHARACTERS]
    fits = [kind for kind, words in _WORDS.items() if re.search(words, said, re.IGNORECASE)]
    fits += [kind for status, kind in _STATUSES if status == http_status]
    return fits[0] if fits else None
