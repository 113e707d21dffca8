"""The few statistics that the benchmarks report."""

import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

type Json = dict[str, Any]
type Work = Callable[[], object]
NAMES = {"claude": "Claude Code", "codex": "Codex", "pi": "Pi"}


def p99(values: Sequence[float]) -> float:
    """By nearest rank, so with fewer than 100 values it is the worst."""
    return sorted(values)[math.ceil(0.99 * len(values)) - 1]


def milliseconds(work: Work) -> float:
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


def interleaved(works: Mapping[str, Work], rounds: int, rest: float = 0) -> dict[str, float]:
    """Each one's median in ms, after a warm-up. They take turns, so that drift hits all alike."""
    samples: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(1 + rounds):
        for name, work in works.items():
            time.sleep(rest)
            samples[name].append(milliseconds(work))
    return {name: statistics.median(taken[1:]) for name, taken in samples.items()}
