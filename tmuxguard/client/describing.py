"""Reports in words, for every front that a person reads."""

import time
from collections.abc import Iterator
from pathlib import Path

from tmuxguard.core.reports import AgentInfo, Explanation
from tmuxguard.core.text import format_duration, printable
from tmuxguard.core.values import State, Status

LABEL_WIDTH = 12
"""Each line of an explanation but the first begins with a label, padded to this."""


def one_line(text: str, limit: int = 120) -> str:
    line = " ".join(printable(text[: 4 * limit]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def describe_limit(resets_at: float | None) -> str:
    if resets_at is None:
        return "usage limit, with no known reset"
    left = format_duration(max(0.0, resets_at - time.time()))
    return f"usage limit until {time.strftime('%a %H:%M', time.localtime(resets_at))} ({left})"


def short_path(path: str) -> str:
    home = Path.home()
    return str("~" / Path(path).relative_to(home)) if Path(path).is_relative_to(home) else path


def standing(agent: AgentInfo) -> str:
    """Its state, or a word for why it needs a person."""
    unseen = agent.state is State.IDLE and agent.attention
    if agent.last_status and (unseen or agent.pane is None):
        return "finished" if agent.last_status is Status.COMPLETED else agent.last_status
    return "stalled" if agent.stalled and agent.state is not State.BLOCKED else agent.state


def flags(agent: AgentInfo) -> list[str]:
    raised = [flag for flag in ("draft", "background", "stalled") if getattr(agent, flag)]
    return raised + ([f"{agent.queued} queued"] if agent.queued else [])


def describe_explanation(told: Explanation) -> Iterator[str]:
    yield f"{told.agent}{f' {told.turn}' if told.turn else ''}: {told.state}"
    yield f"{'rule':{LABEL_WIDTH}}{told.rule}"
    for statement in told.witnesses:
        age = "" if statement.seconds is None else f" (for {format_duration(statement.seconds)})"
        yield f"{statement.witness:{LABEL_WIDTH}}{statement.says}{age}"
    if told.since_progress is not None:
        yield f"{'progress':{LABEL_WIDTH}}{format_duration(told.since_progress)} ago"
    if told.elapsed is not None:
        cpu = "" if told.cpu_seconds is None else f", {format_duration(told.cpu_seconds)} of CPU"
        yield f"{'elapsed':{LABEL_WIDTH}}{format_duration(told.elapsed)}{cpu}"
    if told.transcript:
        yield f"{'file':{LABEL_WIDTH}}{told.transcript}"
    for n, process in enumerate(told.processes):
        about = f"{process.pid} {process.status}, {format_duration(process.cpu_seconds)} of CPU"
        command = " ".join(process.command.split())
        yield f"{'' if n else 'processes':{LABEL_WIDTH}}{'  ' * process.depth}{about}: {command}"
