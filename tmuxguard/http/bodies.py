"""What requests and responses carry, beyond the core's own events and reports."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Response
from pydantic import BaseModel, ConfigDict, Field

from tmuxguard.core.codec import dumps
from tmuxguard.core.text import MAX_PROMPT_BYTES

# JSON can spend six bytes on one (\u0041). The rest is room for the other fields.
MAX_BODY_BYTES = 6 * MAX_PROMPT_BYTES + (64 << 10)
NAME_PATTERN = r"^[^\x00-\x1f\x7f]+$"
LONGEST_NAME = 256
LONGEST_TIME = 365 * 86400

_Seconds = Annotated[float | None, Field(ge=0.001, le=LONGEST_TIME)]


class Target(BaseModel):
    """A request about one agent."""

    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)

    # Not in the path, where an unescaped pane id such as %253 would stand for another pane.
    agent: str = Field(pattern=NAME_PATTERN, max_length=LONGEST_NAME, examples=["api", "%3"])
    """A name, an id, or a target on the user's tmux server."""


class Send(Target):
    text: str
    """The prompt: up to 1 MB of UTF-8, with no control character but tab and line ends."""
    idempotency_key: str | None = None
    """The same key gives the same turn, so that a request is safe to repeat."""
    command: bool = False
    """Let the agent run the text, such as /clear."""
    ceiling: _Seconds = None
    """End the turn after this many seconds."""
    stall_after: _Seconds = None
    """Report a stall after this many seconds without progress."""


class Answer(Target):
    option: int | str
    """A number from 1, a label or its first words; or free text, where the dialog takes it."""
    dialog: str | None = None
    """Refuse unless this is the id of the dialog that shows."""
    as_text: bool = False
    """`option` is free text, whatever it looks like."""


class Waiting(BaseModel):
    # A misspelt `timeout` would otherwise be a wait without end.
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    timeout: float | None = Field(None, ge=0, le=LONGEST_TIME)
    """Seconds; 0 only looks. By default, no limit."""
    through_dialogs: bool = False
    """Wait on at a dialog."""


@dataclass(frozen=True)
class Pending:
    """The wait's timeout passed. The turn goes on."""

    turn: str
    type: Literal["pending"] = "pending"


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
