"""The words that every layer shares."""

import os
from dataclasses import dataclass
from enum import StrEnum


def new_turn_id() -> str:
    return "t-" + os.urandom(6).hex()


class State(StrEnum):
    STARTING = "starting"
    IDLE = "idle"
    BUSY = "busy"
    BLOCKED = "blocked"
    LIMITED = "limited"
    UNKNOWN = "unknown"
    EXITED = "exited"


class ProcessState(StrEnum):
    LIVE = "live"
    EXITED = "exited"


class Status(StrEnum):
    """How a turn ended."""

    COMPLETED = "completed"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    CANCELLED = "cancelled"
    EXITED = "exited"
    UNCONFIRMED = "unconfirmed"
    UNDELIVERED = "undelivered"
    TIMED_OUT = "timed_out"

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self]


_EXIT_CODES = {
    Status.COMPLETED: 0,
    Status.FAILED: 1,
    Status.INTERRUPTED: 4,
    Status.CANCELLED: 4,
    Status.EXITED: 5,
    Status.UNCONFIRMED: 5,
    Status.UNDELIVERED: 6,
    Status.TIMED_OUT: 7,
}


class ErrorKind(StrEnum):
    """Why a turn failed."""

    USAGE_LIMIT = "usage_limit"
    RATE_LIMIT = "rate_limit"
    AUTH = "auth"
    CONTEXT = "context"
    TRUNCATED = "truncated"
    REFUSED = "refused"
    """By a content filter or a hook."""
    OTHER = "other"


class Origin(StrEnum):
    """Who began a turn: tmuxguard, a person at the pane, or the agent waking itself."""

    SENT = "sent"
    HUMAN = "human"
    AGENT = "agent"


class Phase(StrEnum):
    QUEUED = "queued"
    TYPED = "typed"
    RUNNING = "running"
    DONE = "done"


class Hold(StrEnum):
    """Why an agent's queue is held: the values of `waiting_on`."""

    TURN = "turn"
    DIALOG = "dialog"
    LIMIT = "limit"
    DRAFT = "draft"
    PERSON = "person"
    STARTING = "starting"
    UNKNOWN_SCREEN = "unknown_screen"
    COPY_MODE = "copy_mode"
    INPUT_OFF = "input_off"
    SUSPENDED = "suspended"
    SAME_TEXT = "same_text"
    SAME_CONVERSATION = "same_conversation"
    OTHER_CONVERSATION = "other_conversation"
    JOURNAL = "journal"


class DialogKind(StrEnum):
    PERMISSION = "permission"
    QUESTION = "question"
    PLAN = "plan"
    TRUST = "trust"
    LOGIN = "login"
    UPDATE = "update"
    MENU = "menu"


@dataclass(frozen=True)
class Dialog:
    """Something on the screen that takes the keys in the composer's place."""

    kind: DialogKind
    question: str
    detail: str = ""
    """The command, diff or plan at stake, as far as the screen shows it."""
    options: tuple[str, ...] = ()
    selected: int | None = None
    """The index of the option under the selection mark; None if no key can choose one now."""
    text_option: int | None = None
    """The index of the option that takes free text."""
    id: str = ""


@dataclass(frozen=True)
class Limit:
    """A usage limit that the agent has reached."""

    resets_at: float | None = None
    """In seconds since 1970, if the agent says."""


@dataclass(frozen=True)
class Usage:
    """Tokens, summed over a turn's requests. `input_tokens` includes the cached ones."""

    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens,
            self.cached_input_tokens + other.cached_input_tokens,
            self.output_tokens + other.output_tokens,
        )
