"""`events` and `log`."""

import json
import sys
import time

import click

from tmuxguard.cli.common import emit_json, example, guard, json_option
from tmuxguard.cli.render import print_table
from tmuxguard.client.describing import one_line
from tmuxguard.core.reports import TurnInfo
from tmuxguard.core.text import format_duration


@click.command(epilog=example("events --follow", "events --since 120"))
@click.option(
    "--since",
    type=click.IntRange(0, 2**63 - 1),
    default=0,
    metavar="SEQ",
    help="Only later events.",
)
@click.option("--follow", "-f", is_flag=True, help="Go on printing events as they happen.")
@click.option("--json", is_flag=True, hidden=True, expose_value=False)
def events(since: int, follow: bool) -> None:
    """Print the journal, a JSON object to a line."""
    for record in guard().event_records(since, follow=follow):
        sys.stdout.write(json.dumps(record) + "\n")
        if follow:
            sys.stdout.flush()


@click.command(epilog=example("log api -n 5", "log --forget t-1f0c9a7b22de"))
@click.argument("agent", required=False)
@click.option(
    "-n", "--limit", type=click.IntRange(1, 10**9), default=20, help="How many. By default, 20."
)
@click.option("--forget", metavar="TURN", help="Remove this finished turn from the journal now.")
@json_option
def log(agent: str | None, limit: int, forget: str | None, as_json: bool) -> None:
    """List past turns, of one agent or of all."""
    if forget:
        guard().turn(forget).forget()
        return
    turns = guard().log(agent, limit=limit)
    if as_json:
        emit_json(turns)
    else:
        print_table(("TURN", "WHEN", "AGENT", "STATE", "TOOK", "PROMPT → REPLY"), map(_row, turns))


def _row(turn: TurnInfo) -> list[str]:
    end = turn.completion
    asked = one_line(turn.prompt or f"({turn.origin})", 40)
    return [
        turn.id,
        time.strftime("%m-%d %H:%M", time.localtime(turn.created)),
        turn.agent,
        end.status if end else turn.phase,
        format_duration(end.duration) if end else "",
        f"{asked} → {end.error or end.reply}" if end else asked,
    ]
