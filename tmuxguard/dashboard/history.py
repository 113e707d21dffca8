"""The states that an agent has lately been in, and the strip that shows them."""

from collections import deque

from tmuxguard.core.values import State

SPANS = frozendict({"1m": 60, "5m": 300, "15m": 900, "1h": 3600})
"""How far back a strip may reach."""
_KEPT = 2000
# A cell shows the last of these that it saw, so that a short turn or dialog is never lost.
_RANKED = (None, State.IDLE, State.LIMITED, State.BUSY, State.BLOCKED)


class History:
    def __init__(self) -> None:
        self._changes: deque[tuple[float, State]] = deque(maxlen=_KEPT)

    @property
    def began(self) -> float | None:
        return self._changes[0][0] if self._changes else None

    def add(self, moment: float, state: State) -> None:
        self._changes.append((moment, state))

    def strip(
        self, current: tuple[float, State], now: float, span: float, cells: int
    ) -> list[State | None]:
        """Oldest first. `current` is from the listing, which can be ahead of the events."""
        step, ranks = span / cells, [0] * cells
        # Cells lie on a fixed grid of time, or the strip would shimmer.
        first, until = int(now / step) - cells + 1, now
        for since, state in (current, *reversed(self._changes)):
            if since > until:
                continue
            rank = _RANKED.index(state) if state in _RANKED else 0
            for cell in range(max(0, int(since / step) - first), int(until / step) - first + 1):
                ranks[cell] = max(ranks[cell], rank)
            if (until := since) < first * step:
                break
        return [_RANKED[rank] for rank in ranks]


def span_for(age: float) -> str:
    """The shortest of `SPANS` that covers this many seconds, else the longest."""
    return next((name for name, seconds in SPANS.items() if age <= seconds), list(SPANS)[-1])
