"""The table's columns: what each shows, and how they share the width."""

from collections.abc import Sequence
from pathlib import PurePath

from rich.cells import cell_len
from rich.text import Text

from tmuxguard.core.text import format_duration
from tmuxguard.core.values import State
from tmuxguard.dashboard.history import SPANS, span_for
from tmuxguard.dashboard.hosts import Row
from tmuxguard.dashboard.wording import line, outcome, status_style

_STRIP = frozendict(
    {
        None: (" ", ""),
        State.IDLE: ("▁", "dim"),
        State.LIMITED: ("▂", "yellow"),
        State.BUSY: ("▄", "cyan"),
        State.BLOCKED: ("▇", "yellow"),
    }
)
# From this width on there is room for wider gaps, and for both the prompt and the reply.
_WIDE = 120
_MARGIN = 3


class Columns:
    def __init__(self, rows: Sequence[Row], width: int, now: float, *, hosts: bool) -> None:
        wide = width >= _WIDE
        self._gap = Text(" " * (1 + wide))
        oldest = min((row.history.began or row.info.since for row in rows), default=now)
        self._span = span_for(now - oldest)

        def fit(heading: str, texts: set[str], most: int) -> dict[str, int]:
            return {heading: max(len(heading), min(most, max(map(cell_len, texts), default=0)))}

        self._widths = {
            **fit("NAME", {row.info.name for row in rows}, width // 6),
            **(fit("HOST", {row.host.name for row in rows}, width // 10) if hosts else {}),
            **fit("PROVIDER", {row.info.provider for row in rows}, width // 10),
            **fit("STATE", {"finished", *(row.status for row in rows)}, 11),
            "FOR": 4,
            **fit("QUEUE" if wide else "Q", {str(row.info.queued) for row in rows}, 5),
            "RECENT": min(20, max(8, width // 10)),
            **fit("DIR", {_place(row) for row in rows}, width // (8 if hosts else 6)),
        }
        left = width - _MARGIN - sum(w + len(self._gap) for w in self._widths.values())
        prompt = (left - len(self._gap)) * 9 // 20
        rest = {"PROMPT": prompt, "REPLY": left - len(self._gap) - prompt}
        self._widths |= rest if wide else {"LAST": left}

    def headings(self) -> Text:
        names = {name: name for name in self._widths} | {"RECENT": f"PAST {self._span}"}
        return self._join("", {column: Text(name, "dim") for column, name in names.items()})

    def cells(self, row: Row, now: float, *, selected: bool) -> Text:
        info, said = row.info, outcome(row)
        name = _shortened(info.name, self._widths["NAME"])
        queued = Text(str(info.queued or ""))
        prompt = line(info.last_prompt, "dim")
        cells = {
            "NAME": line(name, "bold" if row.needs_attention else ""),
            "HOST": line(row.host.name),
            "PROVIDER": line(info.provider),
            "STATE": Text.assemble((row.status, status_style(row.status))),
            "FOR": Text("" if row.down else _age(now - info.since)),
            "Q": queued,
            "QUEUE": queued,
            "RECENT": Text() if row.down else self._strip(row, now),
            "DIR": line(_place(row)),
            "PROMPT": prompt,
            "REPLY": said,
            "LAST": said or prompt,
        }
        if selected:
            cells["NAME"].style = "bold reverse"
        marks = (">" if selected else " ") + ("*" if row.needs_attention else " ")
        return self._join(marks, cells)

    def _strip(self, row: Row, now: float) -> Text:
        current, cells = (row.info.since, row.info.state), self._widths["RECENT"]
        states = row.history.strip(current, now, SPANS[self._span], cells)
        return Text.assemble(*(_STRIP[state] for state in states))

    def _join(self, marks: str, cells: dict[str, Text]) -> Text:
        shown = {name: width for name, width in self._widths.items() if width > 1 or name == "Q"}
        for name, width in shown.items():
            cells[name].truncate(width, overflow="ellipsis", pad=True)
        return Text.assemble(
            (marks.ljust(_MARGIN), "bold"), self._gap.join(map(cells.__getitem__, shown))
        )


def _shortened(name: str, width: int) -> str:
    """Names that begin alike differ at the end."""
    tail = width // 3
    return name if len(name) <= width else f"{name[: width - tail - 1]}…{name[-tail:]}"


def _place(row: Row) -> str:
    folder = PurePath(row.info.cwd).name or row.info.cwd
    return f"{folder}:{row.branch}" if row.branch else folder


def _age(seconds: float) -> str:
    return f"{max(0, int(seconds))}s" if seconds < 10 else format_duration(seconds)
