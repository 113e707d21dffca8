"""`explain`."""

from __future__ import annotations

from collections.abc import Iterator

import click

from tmuxguard.cli.common import emit, emit_json, example, guard, json_option
from tmuxguard.core.reports import Explanation
from tmuxguard.core.text import format_duration


@click.command(epilog=example("explain api", "explain t-1f0c9a7b22de"))
@click.argument("subject", metavar="AGENT|TURN")
@json_option
def explain(subject: str, as_json: bool) -> None:
    """Say why an agent or a turn is in its state, and whether it is hung or slow."""
    explanation = guard().explain(subject)
    emit_json(explanation) if as_json else emit("\n".join(describe(explanation)))


def describe(told: Explanation) -> Iterator[str]:
    yield f"{told.agent}{f' {told.turn}' if told.turn else ''}: {told.state}"
    yield f"{'rule':12}{told.rule}"
    for statement in told.witnesses:
        age = "" if statement.seconds is None else f" (since {_ago(statement.seconds)})"
        yield f"{statement.witness:12}{statement.says}{age}"
    if told.since_progress is not None:
        yield f"{'progress':12}{_ago(told.since_progress)}"
    if told.elapsed is not None:
        cpu = "" if told.cpu_seconds is None else f", {format_duration(told.cpu_seconds)} of CPU"
        yield f"{'elapsed':12}{format_duration(told.elapsed)}{cpu}"
    if told.transcript:
        yield f"{'file':12}{told.transcript}"
    for n, process in enumerate(told.processes):
        about = f"{process.pid} {process.status}, {format_duration(process.cpu_seconds)} of CPU"
        command = " ".join(process.command.split())
        yield f"{'' if n else 'processes':12}{'  ' * process.depth}{about}: {command}"


def _ago(seconds: float) -> str:
    return f"{format_duration(seconds)} ago"
