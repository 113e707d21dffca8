"""Overhead per turn: from the call to the model's request, and from its last byte to the reply."""

import random
import time
from collections.abc import Mapping, Sequence
from statistics import median

from benchmarks.figures import Json, p99
from benchmarks.floor import Floor
from benchmarks.fronts import FRONTS, Ask
from benchmarks.peers import FAILURES, PINS, Controller, start_peer
from benchmarks.stage import Stage, stage

PROVIDERS = ("claude", "codex", "pi")
# The model's time varies, so that no contender's polling falls into step with it.
MODEL_SECONDS = (0.15, 0.25)
# These sleep after they have sent. A real model's time hides that, so theirs must be as long.
LONGER = {"aimax": 1.0, "cli-agent-orchestrator": 3.0}
REST = 0.05  # for the last agent to finish drawing
# To bound the run, in a race with peers these take a turn only once in so many rounds.
SELDOM = {"cli": 2, "http": 3, "mcp": 3, "claude-interactive-sdk": 4, "cli-agent-orchestrator": 8}

type Call = tuple[str, float, float]
"""A prompt, when it was given, and when its reply was in hand."""


def measure(provider: str, fronts: Sequence[str], rounds: int, *, peers: bool = False) -> Json:
    with stage(provider) as here:
        contenders: dict[str, Ask] = {"floor": Floor(here)}
        agents = {"started": here.start(), "adopted": here.adopt()}
        for front in fronts:
            for kind, agent in agents.items():
                contenders[f"{front}, {kind}"] = FRONTS[front](here, agent)
        absent: Json = {}
        for name in PINS if peers else ():
            try:
                contenders[name] = _replies_of(start_peer(here, name))
            except FAILURES as error:
                absent[name] = {"failed": str(error)}
        return race(here, contenders, rounds, SELDOM if peers else {}) | absent


def race(here: Stage, asks: Mapping[str, Ask], rounds: int, seldom: Mapping[str, int]) -> Json:
    """Each round takes the contenders in a new order, so that drift hits all alike."""
    chance, failed = random.Random(0), {}
    calls: dict[str, list[Call]] = {name: [] for name in asks}
    for number in range(-1, rounds):
        for place, name in enumerate(chance.sample(list(asks), len(asks))):
            if name in failed or (number > 0 and number % seldom.get(name.split(",")[0], 1)):
                continue
            try:
                seconds = chance.uniform(*MODEL_SECONDS) + LONGER.get(name, 0)
                calls[name].append(_call(asks[name], f"done{number}-{place}.", seconds))
            except FAILURES as error:
                if name not in PINS:
                    raise
                failed[name] = {"failed": f"in turn {len(calls[name]) + 1}, {error}"}
    log = {(entry["event"], entry["prompt"].strip()): entry["t"] for entry in here.bench.truth()}
    return {name: failed.get(name) or _figures(made[1:], log) for name, made in calls.items()}


def _call(ask: Ask, reply: str, seconds: float) -> Call:
    prompt = f"Go on <<pause {seconds:.3f} | say {reply}>>"
    time.sleep(REST)
    called, answer, returned = time.time(), ask(prompt), time.time()
    assert reply in answer, f"it gave {answer[:60]!r} for {reply!r}"
    return prompt, called, returned


def _replies_of(peer: Controller) -> Ask:
    return lambda prompt: peer.ask(prompt).reply


def _figures(calls: list[Call], log: dict[tuple[str, str], float]) -> Json:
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
