"""Send follow-ups to coding agents that live in tmux, and get exactly one true completion."""

# Lazy, because every keeper and every run of a user's pytest imports this package too.
lazy from tmuxguard.client.blocking import Agent, Guard, Turn
lazy from tmuxguard.client.guard import AsyncAgent, AsyncGuard, AsyncTurn
lazy from tmuxguard.core.errors import (
    BlockedError,
    GuardError,
    LimitedError,
    LostError,
    NotFoundError,
    RefusedError,
    StartError,
    UnavailableError,
    UnsettledError,
    WaitTimeoutError,
)
lazy from tmuxguard.core.events import Blocked, Completion, Event, Limited
lazy from tmuxguard.core.reports import AgentInfo, Explanation, TurnInfo
lazy from tmuxguard.core.values import (
    Dialog,
    DialogKind,
    ErrorKind,
    Limit,
    Origin,
    State,
    Status,
    Usage,
)
lazy from tmuxguard.version import VERSION as __version__

__all__ = [
    "Agent",
    "AgentInfo",
    "AsyncAgent",
    "AsyncGuard",
    "AsyncTurn",
    "Blocked",
    "BlockedError",
    "Completion",
    "Dialog",
    "DialogKind",
    "ErrorKind",
    "Event",
    "Explanation",
    "Guard",
    "GuardError",
    "Limit",
    "Limited",
    "LimitedError",
    "LostError",
    "NotFoundError",
    "Origin",
    "RefusedError",
    "StartError",
    "State",
    "Status",
    "Turn",
    "TurnInfo",
    "UnavailableError",
    "UnsettledError",
    "Usage",
    "WaitTimeoutError",
    "__version__",
]
