"""Each target, held against the figures. One whose figures are missing is left out."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchmarks.figures import NAMES, Json
from benchmarks.fleet import KINDS


class Target(NamedTuple):
    measure: str
    value: float
    limit: float
    unit: str
    """A format for the two numbers."""

    @property
    def met(self) -> bool:
        return self.value <= self.limit


MS, TIMES, CORE, MB, COUNT = "{:.0f} ms", "{:.2f}×", "{:.1f}%", "{:.0f} MB", "{:.0f}"
_AGAINST_PEERS = (
    ("library, started", "aimax", 1 / 3),
    ("library, adopted", "aimax", 1 / 2),
    ("cli, started", "cli-agent-orchestrator", 1 / 10),
)


def _turns(figures: Json) -> Iterator[Target]:
    medians = {name: row.get("median") for name, row in figures.get("claude", {}).items()}
    for ours, peer, limit in _AGAINST_PEERS:
        if medians.get(ours) and medians.get(peer):
            ratio = medians[ours] / medians[peer]
            yield Target(f"Claude Code, {ours}: overhead against {peer}'s", ratio, limit, TIMES)
    for provider, rows in figures.items():
        for kind in KINDS:
            if ours := rows.get(f"library, {kind}"):
                for key, limit in (("median", 60), ("p99", 150)):
                    measure = f"{NAMES[provider]}, {kind}: {key} above the floor's median"
                    yield Target(measure, ours[key] - rows["floor"]["median"], limit, MS)


def _headless(figures: Json) -> Iterator[Target]:
    for provider, row in figures.items():
        for front in ("library", "cli"):
            measure = f"{NAMES[provider]}, {front}: a headless turn above a direct run"
            yield Target(measure, row[front] - row["direct"], 100, MS)


def _startup(figures: Json) -> Iterator[Target]:
    ratio = figures["ls"] / figures["python"]
    yield Target("`ls --json` against Python with click, json and socket", ratio, 1.5, TIMES)


def _fleet(figures: Json) -> Iterator[Target]:
    for kind, (few, many) in figures.items():
        who, idle = f"{many['agents']} {kind} agents", many["idle_daemon"] + many["idle_tmux"]
        yield Target(f"{who}, idle: CPU of the daemon and tmux", idle, 2, CORE)
        yield Target(f"{who}, idle: captures", many["idle_captures"], 0, COUNT)
        yield Target(f"{who}, a quarter busy: the daemon's CPU", many["busy_daemon"], 10, CORE)
        yield Target(f"{who}: the daemon's memory", many["memory"], 100, MB)
        growth = max(many[key] / few[key] for key in ("ready", "ls", "busy_daemon") if few[key])
        measure = f"{who} against {few['agents']}: the most that start, `ls` or busy CPU grows"
        yield Target(measure, growth, many["agents"] / few["agents"], TIMES)


def _sizes(figures: Json) -> Iterator[Target]:
    least, *others = figures["history"].values()
    slowest = max(row[key] / least[key] for row in others for key in least)
    yield Target("A large transcript or journal: the worst slowdown", slowest, 1.5, TIMES)
    *_, (small, usual), (large, most) = figures["prompt"].items()
    yield Target(f"`send` of {large} against {small}", most["send"] / usual["send"], 10, TIMES)


_TARGETS: dict[str, Callable[[Json], Iterator[Target]]] = {
    "turns": _turns,
    "headless": _headless,
    "startup": _startup,
    "fleet": _fleet,
    "sizes": _sizes,
}


def judge(results: Json) -> list[Target]:
    measured = (name for name in _TARGETS if name in results)
    return [target for name in measured for target in _TARGETS[name](results[name])]
