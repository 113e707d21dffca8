"""The sections of a run, and the sizes at which each is measured."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks import fleet, hard_cases, headless, sizes, startup, turns
from benchmarks.figures import Json
from benchmarks.fronts import FRONTS


@dataclass(frozen=True)
class Plan:
    providers: Sequence[str] = turns.PROVIDERS
    fronts: Sequence[str] = ("library",)
    rounds: int = 30
    peers: bool = False


def _turns(plan: Plan) -> Json:
    def one(provider: str) -> Json:
        peers = plan.peers and provider == "claude"
        return turns.measure(
            provider, [*FRONTS] if peers else plan.fronts, plan.rounds, peers=peers
        )

    return {provider: one(provider) for provider in plan.providers}


def _fleet(_: Plan) -> Json:
    return {kind: [fleet.measure(kind, 20, 3), fleet.measure(kind, 200, 8)] for kind in fleet.KINDS}


def _sizes(_: Plan) -> Json:
    return {
        "history": {
            "One turn": sizes.journal(0, 5),
            "A 10 MB transcript": sizes.transcript(10, 5),
            "A 100 MB transcript": sizes.transcript(100, 5),
            "A journal of 100,000 events": sizes.journal(100_000, 5),
            "A journal of 1,000,000 events": sizes.journal(1_000_000, 5),
        },
        "prompt": {
            name: sizes.prompt(size, 5)
            for name, size in {"10 bytes": 10, "100 KB": 10**5, "1 MB": 10**6}.items()
        },
    }


SECTIONS: dict[str, Callable[[Plan], Json]] = {
    "turns": _turns,
    "hard-cases": lambda _: hard_cases.measure(),
    "headless": lambda plan: {name: headless.measure(name, 7) for name in plan.providers},
    "startup": lambda _: startup.measure(40),
    "fleet": _fleet,
    "sizes": _sizes,
}
