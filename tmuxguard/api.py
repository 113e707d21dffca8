"""The names that `from tmuxguard import ...` gives."""

from tmuxguard.client.blocking import Agent, Guard, Turn
from tmuxguard.client.guard import AsyncAgent, AsyncGuard, AsyncTurn
from tmuxguard.core.errors import (
    BlockedError,
    GuardError,
    NotFoundError,
    RefusedError,
    StartError,
    UnavailableError,
    UnsettledError,
    WaitTimeoutError,
)
from tmuxguard.core.events import Blocked, Completion, Event
from tmuxguard.core.reports import AgentInfo, Explanation, TurnInfo
from tmuxguard.core.values import Dialog, DialogKind, Origin, State, Status, Usage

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
    "Event",
    "Explanation",
    "Guard",
    "GuardError",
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
]
