"""Listings and dialogs, for people. Agents' text is never read as markup or escape codes."""

import sys
import textwrap
from collections.abc import Iterable, Sequence

lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from tmuxguard.cli.common import global_options
from tmuxguard.client.describing import one_line
from tmuxguard.core.values import Dialog

_COLOURS = frozendict(
    idle="green",
    completed="green",
    busy="cyan",
    running="cyan",
    blocked="bold yellow",
    limited="yellow",
    failed="red",
    timed_out="red",
    exited="dim",
)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The last column gives way when the terminal is narrow. A pipe gets whole rows."""
    console = Console(width=None if sys.stdout.isatty() else 1000)
    table = Table(box=None, pad_edge=False, header_style="dim", expand=sys.stdout.isatty())
    for column in columns:
        table.add_column(column, no_wrap=True, ratio=1 if column == columns[-1] else None)
    for row in rows:
        cells = (one_line(cell) for cell in row)
        table.add_row(
            *(
                Text(cell, _COLOURS.get(cell.split(" ")[0], "") if column == "STATE" else "")
                for column, cell in zip(columns, cells, strict=True)
            )
        )
    for line in console.render_lines(table, pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        console.print(text, no_wrap=True)


def describe_dialog(agent: str, dialog: Dialog) -> str:
    lines = [f"{agent} is blocked on a {dialog.kind} dialog ({dialog.id}):"]
    lines += [textwrap.indent(text, "  ") for text in (dialog.detail, dialog.question) if text]
    lines += [f"    {n}. {option}" for n, option in enumerate(dialog.options, 1)]
    answerable = dialog.options and dialog.selected is not None
    how = f"answer {agent} NUMBER" if answerable else f"attach {agent}"
    where = "".join(f"--host {host} " for host in global_options().hosts)
    return "\n".join([*lines, f"Answer it with: tmuxguard {where}{how}"])
