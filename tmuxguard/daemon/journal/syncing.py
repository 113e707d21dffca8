"""Puts what SQLite has committed on the disk, off the event loop.

SQLite's own `synchronous = FULL` would do that in every commit, on the loop. Syncing its
write-ahead log is all that this setting adds, so we do it ourselves, for the commits that need it.
"""

import asyncio
import fcntl
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


class LogSync:
    def __init__(self, log: Path) -> None:
        self._log = log
        self._wanted = self._synced = -1
        # Not the loop's pool, which a few trees that are slow to end would fill.
        self._thread = ThreadPoolExecutor(1)

    async def up_to(self, changes: int) -> None:
        """`changes` counts what has been committed. Those who ask together share one sync."""
        self._wanted = changes
        await asyncio.get_running_loop().run_in_executor(self._thread, self._sync, changes)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _sync(self, changes: int) -> None:
        if self._synced < changes:
            wanted = self._wanted
            # SQLite holds no lock on this file, so closing it releases none.
            with self._log.open("rb") as log:
                _to_disk(log.fileno())
            self._synced = wanted


def _to_disk(fd: int) -> None:
    if sys.platform == "darwin":  # where fsync stops at the drive's cache
        try:
            fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
        except OSError:  # a network volume lacks it
            os.fsync(fd)
    else:
        os.fdatasync(fd)
