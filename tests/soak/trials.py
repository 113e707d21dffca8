"""What the soak did and what should come of it, noted apart from anything tmuxguard says."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

TAG = re.compile(r"[a-z]+\d-\d{4,}")
"""A seat's name and a count. Every prompt and every reply holds its own, and no other."""
NEW_CONVERSATION = {
    "claude": "/clear",
    "codex": "/new",
    "pi": "/new",
    "gemini": "/clear",
    "opencode": "/new",
}


@dataclass
class Trial:
    """One prompt."""

    tag: str
    scene: str
    agent: str
    prompt: str
    reply: str = ""
    status: str = "completed"
    """How it ends if it is left alone."""
    attempts: float = 1
    """How often the agent may put the prompt to the model."""
    origin: str = "sent"
    turn: str | None = None
    command: bool = False
    began: float = 0.0
    erased: bool = False
    """It was a draft that its author thought better of."""
    witness: Path | None = None
    """The file to which its tool adds a line."""
    gated: bool = False
    """Its tool waits for approval, which an interrupt denies as well."""
    refused: bool = False
    upset: str | None = None
    """The status that an interrupt, a cancellation or a kill may give it."""
    upset_at: float = math.inf


@dataclass(frozen=True)
class Outage:
    """From a SIGKILL of the daemon until the next one answered."""

    began: float
    ended: float


@dataclass(frozen=True)
class Fault:
    subject: str
    why: str
