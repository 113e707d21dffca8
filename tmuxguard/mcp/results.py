"""What the tools return: small enough for a model's context, and saying what to do next."""

import json
from dataclasses import dataclass
from typing import Annotated

from mcp.types import CallToolResult, TextContent
from msgspec import Meta

from tmuxguard.client.describing import describe_limit
from tmuxguard.core.codec import fields_of
from tmuxguard.core.events import Completion
from tmuxguard.core.reports import AgentInfo
from tmuxguard.core.values import Dialog, ErrorKind, Hold, Status

_STATUSES = [*Status, "queued", "running", "blocked", "limited", "idle"]


@dataclass(frozen=True, kw_only=True)
class Listing:
    agents: list[AgentInfo]
    you: str | None


@dataclass(frozen=True, kw_only=True)
class TurnReport:
    status: Annotated[str, Meta(extra_json_schema={"enum": _STATUSES})]
    turn: str | None
    agent: str
    reply: str | None = None
    error: str | None = None
    error_kind: ErrorKind | None = None
    retry_at: float | None = None
    conversation: str | None = None
    dialog: Dialog | None = None
    waiting_on: Hold | None = None
    next: str | None = None

    @property
    def failed(self) -> bool:
        return self.status in Status and self.status != Status.COMPLETED


def ended(end: Completion) -> TurnReport:
    return TurnReport(
        status=end.status,
        turn=end.turn,
        agent=end.agent,
        reply=end.reply,
        error=end.error,
        error_kind=end.error_kind,
        retry_at=end.retry_at,
        conversation=end.conversation,
    )


def still_open(turn: str, agent: AgentInfo) -> TurnReport:
    queued = agent.foreground_turn.id != turn
    return TurnReport(
        status="queued" if queued else "running",
        turn=turn,
        agent=agent.name,
        waiting_on=agent.waiting_on if queued else None,
        next=f"The turn goes on, so do not send it again. Call `wait` with turn {turn}.",
    )


def blocked(turn: str, agent: str, dialog: Dialog, *, may_answer: bool) -> TurnReport:
    how = "Call `answer`" if may_answer else f"Ask the user to answer (`tmuxguard attach {agent}`)"
    return TurnReport(
        status="blocked",
        turn=turn,
        agent=agent,
        dialog=dialog,
        next=f"{agent} shows a dialog. {how}, then call `wait` with turn {turn}.",
    )


def limited(turn: str, agent: str, retry_at: float | None) -> TurnReport:
    return TurnReport(
        status="limited",
        turn=turn,
        agent=agent,
        retry_at=retry_at,
        next=f"{agent} is at its {describe_limit(retry_at)}. The turn goes on after that, so do not"
        f" send it again. Tell the user, and call `wait` with turn {turn} later.",
    )


def result(value: object, *, failed: bool = False) -> CallToolResult:
    # A lone surrogate, from a transcript or a file's name, would break the SDK's writer.
    text = json.dumps(value, default=fields_of, ensure_ascii=False).encode(errors="replace")
    return CallToolResult(
        content=[TextContent(type="text", text=text.decode())],
        structured_content=json.loads(text),
        is_error=failed,
    )
