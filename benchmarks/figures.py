"""The few statistics that the benchmarks report."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Json = dict[str, Any]


def p99(values: Sequence[float]) -> float:
    """By nearest rank, so with fewer than 100 values it is the worst."""
    return sorted(values)[math.ceil(0.99 * len(values)) - 1]


def milliseconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


def interleaved(works: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each one's median in ms. They take turns, so that drift hits all alike."""
    for work in works.values():
        work()
    samples = [{name: milliseconds(work) for name, work in works.items()} for _ in range(rounds)]
    return {name: statistics.median(sample[name] for sample in samples) for name in works}
