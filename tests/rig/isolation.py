"""The inside of `jail`: knowing that we are there, and a home for each test."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import psutil


def in_jail() -> bool:
    """The jail's own mark, and no network but loopback: a stray variable is not enough."""
    if os.environ.get("RIG_JAIL") != "1":
        return False
    return {name for name, link in psutil.net_if_stats().items() if link.isup} <= {"lo"}


def require_jail() -> None:
    if not in_jail():
        raise RuntimeError("real agents run only in the jail: use scripts/jailed COMMAND")


@contextmanager
def scratch_home() -> Iterator[Path]:
    """Point HOME at a new directory; afterwards end what still runs with it, and remove it."""
    require_jail()
    with (
        tempfile.TemporaryDirectory(prefix="h", ignore_cleanup_errors=True) as home,
        mock.patch.dict(os.environ, HOME=home),
    ):
        try:
            yield Path(home)
        finally:
            _end_processes_of(home)


def _end_processes_of(home: str) -> None:
    # Codex's daemon and agents' tools outlive their pane, and would slow the tests that follow.
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("HOME") == home:
                process.kill()
