"""Snapshots that the daemon gives to its clients."""

from dataclasses import dataclass

from tmuxguard.core.events import Completion
from tmuxguard.core.values import Dialog, Hold, Limit, Origin, Phase, ProcessState, State, Status

EXCERPT = 200
"""How many characters of the last prompt and reply a listing carries."""


@dataclass(frozen=True)
class ForegroundTurn:
    id: str | None = None
    busy: bool = False


@dataclass(frozen=True, kw_only=True)
class AgentInfo:
    """One row of `ls`. A headless run has no `pane` and no `server`."""

    id: str
    """Names this process for good, where `name` and `pane` may be used again."""
    name: str
    pane: str | None
    server: str | None
    provider: str
    cwd: str
    pid: int | None
    started: bool
    """Whether tmuxguard launched it."""
    state: State
    since: float
    """When it entered `state`."""
    draft: bool = False
    background: bool = False
    stalled: bool = False
    attention: bool = False
    dialog: Dialog | None = None
    limit: Limit | None = None
    queued: int = 0
    waiting_on: Hold | None = None
    process_state: ProcessState = ProcessState.LIVE
    foreground_turn: ForegroundTurn = ForegroundTurn()
    last_prompt: str | None = None
    last_reply: str | None = None
    last_status: Status | None = None


@dataclass(frozen=True, kw_only=True)
class TurnInfo:
    """One row of `log`."""

    id: str
    agent: str
    provider: str
    created: float
    phase: Phase
    origin: Origin
    prompt: str | None
    completion: Completion | None


@dataclass(frozen=True)
class Statement:
    """What one witness says, and for how many seconds it has said so."""

    witness: str
    says: str
    seconds: float | None = None
    works: bool = True
    fault: str | None = None
    """The cause, while the witness cannot be read."""


@dataclass(frozen=True)
class ProcessInfo:
    pid: int
    depth: int
    status: str
    cpu_seconds: float
    command: str


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """Why an agent or a turn is in its state."""

    agent: str
    turn: str | None
    state: str
    rule: str
    witnesses: tuple[Statement, ...] = ()
    elapsed: float | None = None
    since_progress: float | None = None
    cpu_seconds: float | None = None
    """CPU time of the live process tree since the turn began."""
    transcript: str | None = None
    processes: tuple[ProcessInfo, ...] = ()
    captures: int = 0


@dataclass(frozen=True)
class DaemonInfo:
    pid: int
    version: str
    since: float
    home: str
    agents: int
    seq: int
    """The journal's newest event."""
