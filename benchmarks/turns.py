"""Overhead per turn: from the call to the model's request, and from its last byte to the reply."""

from __future__ import annotations

import random
import time
from collections.abc import Mapping, Sequence
from statistics import median

from benchmarks.figures import Json, p99
from benchmarks.floor import Floor
from benchmarks.fronts import FRONTS, Ask
from benchmarks.stage import Stage, stage

PROVIDERS = ("claude", "codex", "pi")
WARM_UP = 2
# The model's time varies, so that no contender's polling falls into step with it.
MODEL_SECONDS = (0.15, 0.25)
REST = 0.05  # for the last agent to finish drawing


def measure(provider: str, fronts: Sequence[str], rounds: int) -> Json:
    with stage(provider) as here:
        contenders: dict[str, Ask] = {"floor": Floor(here)}
        agents = {"started": here.start(), "adopted": here.adopt()}
        for front in fronts:
            for kind, agent in agents.items():
                contenders[f"{front}, {kind}"] = FRONTS[front](here, agent)
        return race(here, contenders, rounds)


def race(here: Stage, contenders: Mapping[str, Ask], rounds: int) -> Json:
    """Each round takes the contenders in a new order, so that drift hits all alike."""
    chance = random.Random(0)
    calls: dict[str, list[tuple[str, float, float]]] = {name: [] for name in contenders}
    for number in range(WARM_UP + rounds):
        for place, name in enumerate(chance.sample(list(contenders), len(contenders))):
            reply = f"done-{number}-{place}."
            prompt = f"Go on <<pause {chance.uniform(*MODEL_SECONDS):.3f} | say {reply}>>"
            time.sleep(REST)
            called = time.time()
            answer = contenders[name](prompt)
            calls[name].append((prompt, called, time.time()))
            assert reply in answer, f"{name} gave {answer!r} for {reply}"
    log = {(entry["event"], entry["prompt"].strip()): entry["t"] for entry in here.bench.truth()}
    return {name: _figures(made[WARM_UP:], log) for name, made in calls.items()}


def _figures(calls: list[tuple[str, float, float]], log: dict[tuple[str, str], float]) -> Json:
    before = [1000 * (log["request", prompt] - called) for prompt, called, _ in calls]
    after = [1000 * (returned - log["final", prompt]) for prompt, _, returned in calls]
    whole = [sum(halves) for halves in zip(before, after, strict=True)]
    return {
        "turns": len(calls),
        "before": median(before),
        "after": median(after),
        "median": median(whole),
        "p99": p99(whole),
    }
