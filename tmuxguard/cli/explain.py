"""`explain`."""

import click

from tmuxguard.cli.common import emit, emit_json, example, guard, json_option
from tmuxguard.client.describing import describe_explanation


@click.command(epilog=example("explain api", "explain t-1f0c9a7b22de"))
@click.argument("subject", metavar="AGENT|TURN")
@json_option
def explain(subject: str, as_json: bool) -> None:
    """Say why an agent or a turn is in its state, and whether it is hung or slow."""
    explanation = guard().explain(subject)
    emit_json(explanation) if as_json else emit("\n".join(describe_explanation(explanation)))
