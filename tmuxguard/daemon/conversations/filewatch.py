"""One watcher over the folders that agents with an open turn write to.

It runs only while there is such an agent. At rest, a new turn shows as output in the pane.
"""

import asyncio
import importlib
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

# How often the watcher's thread looks for events. Its delay is about 1.6 times this.
_STEP_MS = 10
# A watch stays this long after it was last wanted, so that quick turns do not keep restarting it.
_LINGER = 3.0


class _Interest(NamedTuple):
    paths: frozenset[Path]
    until: float


class FileWatch:
    def __init__(self) -> None:
        self._interests: dict[Callable[[], None], _Interest] = {}
        self._folders: set[Path] = set()
        self._restart = asyncio.Event()

    def want(self, paths: set[Path], callback: Callable[[], None]) -> None:
        """Call back when one of these files changes, for a few seconds from now."""
        known = self._interests.get(callback)
        self._interests[callback] = _Interest(frozenset(paths), time.monotonic() + _LINGER)
        if not known or known.paths != paths:
            self.refresh()

    def refresh(self) -> None:
        """Drop what is no longer wanted, and take up folders that have appeared."""
        now = time.monotonic()
        self._interests = {c: i for c, i in self._interests.items() if i.until > now}
        wanted = {path.parent for i in self._interests.values() for path in i.paths}
        folders = {folder for folder in wanted if folder in self._folders or folder.is_dir()}
        if folders != self._folders:
            self._folders = folders
            self._restart.set()

    def close(self) -> None:
        """Cancelling `run` is not enough: it would wait up to 5 s for the watcher's thread."""
        self._interests.clear()
        self.refresh()

    async def run(self) -> None:
        # Slow to import, so neither the daemon's start nor its first turn should wait for it.
        await asyncio.to_thread(importlib.import_module, "watchfiles")
        while True:
            await self._restart.wait()
            self._restart = asyncio.Event()
            if self._folders:
                await self._watch()

    async def _watch(self) -> None:
        from watchfiles import awatch

        try:
            async for changes in awatch(
                *self._folders,
                watch_filter=None,
                recursive=False,
                debounce=_STEP_MS,
                step=_STEP_MS,
                stop_event=self._restart,
            ):
                changed = {Path(path) for _, path in changes}
                for callback, interest in list(self._interests.items()):
                    if not changed.isdisjoint(interest.paths):
                        callback()
        except (OSError, RuntimeError) as error:  # open turns are also read once a second
            logging.getLogger(__name__).warning("cannot watch transcripts: %r", error)
            self._folders = set()
