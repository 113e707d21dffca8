"""Errors that reach users. Each says what happened, and carries its exit code."""

from collections.abc import Iterator
from contextlib import contextmanager

lazy from tmuxguard.core.events import Blocked, Limited


class GuardError(Exception):
    exit_code = 2


class RefusedError(GuardError):
    """Bad usage or bad input. Nothing was typed."""


class NotFoundError(RefusedError):
    """No such agent, turn or provider."""


class UnavailableError(GuardError):
    """The daemon, its journal or tmux cannot be used."""


class StartError(GuardError):
    """The agent was launched, and exited before it was ready."""

    exit_code = 5


class UnsettledError(GuardError):
    """Something was typed or sent, and what followed is unknown."""

    exit_code = 5


class LostError(UnsettledError, UnavailableError):
    """The daemon, its journal or tmux failed when something may have been typed already."""


class WaitTimeoutError(GuardError, TimeoutError):
    """The caller's timeout passed."""

    exit_code = 124


class BlockedError(GuardError):
    """The agent shows a dialog: answer it, then wait again."""

    exit_code = 3

    def __init__(self, event: Blocked) -> None:
        super().__init__(f"{event.agent} asks: {event.dialog.question}")
        self.event = event
        self.dialog = event.dialog


class LimitedError(GuardError):
    """The agent has reached a usage limit: wait again after `retry_at`, which may be None."""

    exit_code = 8

    def __init__(self, event: Limited) -> None:
        super().__init__(f"{event.agent} has reached a usage limit")
        self.event = event
        self.retry_at = event.retry_at


def unsettled(error: GuardError, doubt: str) -> GuardError:
    """The same failure, less the promise of exit 2 that nothing was typed."""
    if error.exit_code != GuardError.exit_code:
        return error
    kind = LostError if isinstance(error, UnavailableError) else UnsettledError
    return kind(f"{error}; {doubt}")


@contextmanager
def unsettling(doubt: str) -> Iterator[None]:
    """Around what follows a key, a paste or a launch."""
    try:
        yield
    except GuardError as error:
        raise unsettled(error, doubt) from None
