"""One watcher over the folders that agents with an open turn write to.

It runs only while there is such an agent. At rest, a new turn shows as output in the pane.
"""

import asyncio
import importlib
import logging
import time
from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

lazy from watchfiles import awatch

# How often the watcher's thread looks for events. Its delay is about 1.6 times this.
_STEP_MS = 10
# A watch stays this long after it was last wanted, so that quick turns do not keep restarting it.
_LINGER = 3.0
# How often, while anything is wanted, lapsed watches are dropped and new folders taken up.
_UPKEEP_EVERY = 1.0
# No event comes on some network homes, nor on macOS for an append to a file that stays open.
_POLL_EVERY = 0.1


class _Interest(NamedTuple):
    paths: frozenset[Path]
    until: float


class _Stamp(NamedTuple):
    path: Path
    size: int
    modified: int


class FileWatch:
    def __init__(self) -> None:
        self._interests: dict[Callable[[], None], _Interest] = {}
        self._changed = asyncio.Event()

    def want(self, paths: set[Path], callback: Callable[[], None]) -> None:
        """Call back when one of these files changes, for a few seconds from now."""
        known = self._interests.get(callback)
        self._interests[callback] = _Interest(frozenset(paths), time.monotonic() + _LINGER)
        if not known or known.paths != paths:
            self._changed.set()

    async def run(self) -> None:
        # Slow to import, so neither the daemon's start nor its first turn should wait for it.
        await asyncio.to_thread(importlib.import_module, "watchfiles")
        while True:
            folders, stop = self._folders(), asyncio.Event()
            async with asyncio.TaskGroup() as tasks:
                if folders:
                    tasks.create_task(self._watch(folders, stop))
                    tasks.create_task(self._poll(stop))
                try:
                    await self._until_other_than(folders)
                finally:  # cancelling alone would wait up to 5 s for the watcher's thread
                    stop.set()

    def _paths(self) -> set[Path]:
        return {path for interest in self._interests.values() for path in interest.paths}

    def _folders(self) -> set[Path]:
        now = time.monotonic()
        self._interests = {c: i for c, i in self._interests.items() if i.until > now}
        wanted = {path.parent for path in self._paths()}
        return {folder for folder in wanted if folder.is_dir()}

    async def _until_other_than(self, folders: set[Path]) -> None:
        while self._folders() == folders:
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(_UPKEEP_EVERY if self._interests else None):
                    await self._changed.wait()

    async def _watch(self, folders: set[Path], stop: asyncio.Event) -> None:
        try:
            async for changes in awatch(
                *folders,
                watch_filter=None,
                recursive=False,
                debounce=_STEP_MS,
                step=_STEP_MS,
                stop_event=stop,
            ):
                self._announce({Path(path) for _, path in changes})
        except (OSError, RuntimeError) as error:  # the poll goes on
            logging.getLogger(__name__).warning("cannot watch transcripts: %r", error)

    async def _poll(self, stop: asyncio.Event) -> None:
        before: set[_Stamp] = set()
        while not stop.is_set():
            stamps = await asyncio.to_thread(_stamps, self._paths())  # a network can be slow
            self._announce({stamp.path for stamp in stamps - before})
            before = stamps
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), _POLL_EVERY)

    def _announce(self, changed: Set[Path]) -> None:
        for callback, interest in list(self._interests.items()):
            if not changed.isdisjoint(interest.paths):
                callback()


def _stamps(paths: Iterable[Path]) -> set[_Stamp]:
    stamps = set()
    for path in paths:
        with suppress(OSError):  # its reader reports a file that cannot be read
            found = path.stat()
            stamps.add(_Stamp(path, found.st_size, found.st_mtime_ns))
    return stamps
