"""What the journal holds and every client receives."""

from dataclasses import dataclass

from tmuxguard.core.codec import Json, decode
from tmuxguard.core.values import Dialog, ErrorKind, Origin, ProcessState, State, Status, Usage


@dataclass(frozen=True, kw_only=True)
class Event:
    """The turn machine fills in what happened; the journal adds `seq`, `time` and to whom."""

    seq: int = 0
    time: float = 0.0
    type: str = ""
    agent: str = ""
    pane: str | None = None
    provider: str = ""
    turn: str | None = None


@dataclass(frozen=True, kw_only=True)
class AgentFound(Event):
    type: str = "agent_found"
    cwd: str


@dataclass(frozen=True, kw_only=True)
class StateChanged(Event):
    type: str = "state_changed"
    state: State


@dataclass(frozen=True, kw_only=True)
class TurnQueued(Event):
    type: str = "turn_queued"
    prompt: str


@dataclass(frozen=True, kw_only=True)
class TurnStarted(Event):
    type: str = "turn_started"
    origin: Origin


@dataclass(frozen=True, kw_only=True)
class Blocked(Event):
    type: str = "blocked"
    dialog: Dialog


@dataclass(frozen=True, kw_only=True)
class Limited(Event):
    """The agent has reached a usage limit. `turn` is the one that waits it out, if any does."""

    type: str = "limited"
    retry_at: float | None


@dataclass(frozen=True, kw_only=True)
class TurnStalled(Event):
    type: str = "turn_stalled"
    silent_for: float
    terminal_event_seen: bool


@dataclass(frozen=True, kw_only=True)
class Completion(Event):
    """The one event in which every turn ends."""

    type: str = "unified_completion"
    status: Status
    reply: str
    error: str | None
    prompt: str | None
    origin: Origin
    steered: bool
    evidence: tuple[str, ...]
    duration: float
    usage: Usage | None
    conversation: str | None
    process_state: ProcessState
    error_kind: ErrorKind | None = None
    retry_at: float | None = None


@dataclass(frozen=True, kw_only=True)
class AgentExited(Event):
    type: str = "agent_exited"
    reason: str
    survivors: tuple[int, ...] = ()
    """Processes of its tree that outlasted SIGKILL."""


_KINDS = {kind.type: kind for kind in Event.__subclasses__()}


def decode_event(data: Json) -> Event:
    return decode(_KINDS.get(data["type"], Event), data)
