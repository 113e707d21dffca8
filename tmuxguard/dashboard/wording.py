"""Words and colours. Agents' text leaves here as `Text`, which nothing reads as markup.

Only the terminal's own sixteen colours are used, so they suit its background, light or dark, and
every colour repeats what a word or a shape already says.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from rich.text import Text

from tmuxguard.client.describing import describe_limit, flags, one_line, short_path
from tmuxguard.core.reports import EXCERPT
from tmuxguard.core.text import printable, without_invisibles
from tmuxguard.core.values import DialogKind, State
from tmuxguard.dashboard.hosts import Host, Row

_STYLES = frozendict(
    blocked="bold black on bright_yellow",
    stalled="bold magenta",
    limited="yellow",
    finished="bold green",
    busy="cyan",
    idle="",
    starting="dim",
    unknown="magenta",
    exited="dim",
)
ALARM = "bold red"
NO_AGENTS = """No agents yet.

Press n to start one, or run: tmuxguard start PROVIDER
One that you open in tmux yourself shows up here too."""


def plain(text: str, style: str = "") -> Text:
    # Half a surrogate pair cannot be written, and a bidi mark could reorder what is shown.
    return Text(printable(without_invisibles(text)).encode(errors="replace").decode(), style)


def line(text: str | None, style: str = "") -> Text:
    return plain(one_line(text or "", EXCERPT), style)


def status_style(status: str) -> str:
    return _STYLES.get(status, ALARM)


def outcome(row: Row) -> Text:
    """What it asks, else what it last said. A reply to an earlier prompt is not shown."""
    info = row.info
    if dialog := info.dialog:
        # Every permission dialog asks the same; what tells them apart is what is at stake.
        order = -1 if dialog.kind is DialogKind.PERMISSION else 1
        return line(" · ".join(filter(None, [dialog.question, dialog.detail][::order])), "bold")
    if info.limit:
        return line(describe_limit(info.limit.resets_at), status_style(State.LIMITED))
    return Text() if info.foreground_turn.busy and info.pane else line(info.last_reply)


def title(row: Row) -> Text:
    info = row.info
    where = f" on {row.host.name}" if row.host.guard.host else ""
    pane = "headless" if info.pane is None else "" if info.started else f"pane {info.pane}"
    seen = "m dismisses it" if row.ended_run else "m marks it seen" if info.attention else ""
    notes = (info.provider, pane, "" if info.dialog else seen)
    said = (f"· {note} " for note in notes if note)
    return Text.assemble(" ", line(info.name + where, "bold"), " ", *said)


def details(row: Row) -> list[Text]:
    """What a narrow table has no room for."""
    info = row.info
    held = [f"waiting on {info.waiting_on.replace('_', ' ')}"] if info.waiting_on else []
    notes = ", ".join([*flags(info), *held])
    branch = f" on {row.branch}" if row.branch else ""
    said, path = outcome(row), info.cwd if row.host.guard.host else short_path(info.cwd)
    lines = {
        "in": line(path + branch + (f" ({notes})" if notes else "")),
        "prompt": line(info.last_prompt),
        "asks" if info.dialog else "reply": said,
    }
    return [Text.assemble((f"{label:7}", "dim"), text) for label, text in lines.items()]


def summary(rows: Sequence[Row]) -> Text:
    needy = sum(row.needs_attention for row in rows)
    others = Counter(row.status for row in rows if not row.needs_attention)
    parts = [Text(f"{needy} need{'s' * (needy == 1)} you", "bold")] if needy else []
    parts += [
        Text(f"{others[status]} {status}", status_style(status))
        for status in (*State, "down")
        if others[status]
    ]
    return Text.assemble((" tmuxguard ", "bold reverse"), "  ", Text(" · ").join(parts))


def outages(hosts: Sequence[Host]) -> Text:
    return Text("\n").join(
        line(f"{host.name} is down, retrying: {host.trouble}", ALARM)
        if host.trouble is not None
        else line(f"Connecting to {host.name}…", "dim")
        for host in hosts
        if host.trouble is not None or not host.answered
    )


def key_hints(keys: Mapping[str, str], gap: int = 2) -> Text:
    hints = (Text.assemble((key, "bold cyan"), f" {does}") for key, does in keys.items())
    return Text(" " * gap).join(hints)
