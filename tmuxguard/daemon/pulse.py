"""Waking tasks: all that wait for news, or one that also has a deadline."""

import asyncio
import math
from collections.abc import Callable


class Pulse:
    """Tells whoever waits that something changed. It holds no news, so none can pile up."""

    def __init__(self) -> None:
        self._event: asyncio.Event | None = None

    def fire(self) -> None:
        if self._event:
            self._event.set()
            self._event = None

    def next(self) -> asyncio.Event:
        """Take this before looking at the state, and wait on it after."""
        self._event = self._event or asyncio.Event()
        return self._event

    async def until[T](self, check: Callable[[], T | None]) -> T:
        while not (value := check()):
            await self.next().wait()
        return value


class Alarm:
    """One task's sleep, which others can cut short. Times are `time.monotonic()`."""

    def __init__(self) -> None:
        self._rung = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None

    def ring(self) -> None:
        self._rung.set()

    def ring_by(self, moment: float) -> None:
        if moment < (self._timer.when() if self._timer else math.inf):
            self.cancel()
            self._timer = asyncio.get_running_loop().call_at(moment, self.ring)

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    async def sleep(self, until: float) -> None:
        self.ring_by(until)
        try:
            await self._rung.wait()
        finally:
            self._rung.clear()
            self.cancel()
