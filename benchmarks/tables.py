"""Each section's figures, as Markdown."""

from collections.abc import Callable, Iterable, Sequence

from benchmarks.figures import NAMES, Json
from benchmarks.peers import PINS
from benchmarks.targets import CORE, COUNT, MB, MS, judge

_FLEET = {
    "ready": ("Launch all, until all are idle", "{:.1f} s"),
    "ls": ("`ls --json`", MS),
    "idle_daemon": ("Idle: daemon", CORE),
    "idle_tmux": ("Idle: tmux", CORE),
    "idle_captures": ("Idle: captures", COUNT),
    "busy_daemon": ("A quarter busy: daemon", CORE),
    "busy_tmux": ("A quarter busy: tmux", CORE),
    "unwatched_tmux": ("A quarter busy: tmux with no daemon", CORE),
    "memory": ("The daemon's resident memory", MB),
}


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [[str(cell) for cell in row] for row in (head, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths, strict=True))} |" for row in cells)


def label(contender: str) -> str:
    if contender in PINS:
        return f"{contender} {PINS[contender]}"
    return "the agent's floor" if contender == "floor" else f"tmuxguard {contender}"


def targets(results: Json) -> str:
    rows = [
        (
            t.measure,
            t.unit.format(t.limit),
            t.unit.format(t.value),
            "met" if t.met else "**missed**",
        )
        for t in judge(results)
    ]
    return table(("Measure", "At most", "Measured", "Target"), rows)


def _ms(row: Json, *keys: str) -> list[str]:
    return [f"{row[key]:,.0f} ms" for key in keys]


def _turns(figures: Json) -> str:
    def cells(row: Json) -> list[object]:
        if "failed" in row:
            return [f"not measured: {row['failed']}", "", "", "", 0]
        return [*_ms(row, "before", "after", "median", "p99"), row["turns"]]

    head = ("Agent", "Contender", "To the request", "After the last byte", "Median", "p99", "Turns")
    rows = ((NAMES[p], label(n), *cells(row)) for p in figures for n, row in figures[p].items())
    return table(head, rows)


def _hard_cases(figures: Json) -> str:
    names = next(iter(figures.values()))
    return table(("Case", *names), ((case, *row.values()) for case, row in figures.items()))


def _headless(figures: Json) -> str:
    rows = ((NAMES[name], *_ms(row, "direct", "library", "cli")) for name, row in figures.items())
    return table(("Agent", "Run directly", "`guard.run()`", "`tmuxguard run`"), rows)


def _startup(figures: Json) -> str:
    head = ('`python -c "import click, json, socket"`', "`tmuxguard ls --json`")
    return table(head, [_ms(figures, "python", "ls")])


def _fleet(figures: Json) -> str:
    runs = {f"{run['agents']} {kind}": run for kind in figures for run in figures[kind]}
    rows = (
        (name, *(unit.format(run[key]) for run in runs.values()))
        for key, (name, unit) in _FLEET.items()
    )
    return table(("Agents", *runs), rows)


def _sizes(figures: Json) -> str:
    history = ((name, *_ms(row, "start", "send", "ls")) for name, row in figures["history"].items())
    prompts = ((name, *_ms(row, "send", "cpu")) for name, row in figures["prompt"].items())
    return "\n\n".join(
        [
            table(("History", "Daemon start", "First `send`", "`ls --json`"), history),
            table(("Prompt", "`send`", "The daemon's CPU time"), prompts),
        ]
    )


TABLES: dict[str, Callable[[Json], str]] = {
    "turns": _turns,
    "hard-cases": _hard_cases,
    "headless": _headless,
    "startup": _startup,
    "fleet": _fleet,
    "sizes": _sizes,
}
