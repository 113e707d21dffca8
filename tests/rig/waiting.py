"""Bounded waits on things that happen in other processes."""

import time
from collections.abc import Callable

import psutil


def eventually[T](check: Callable[[], T], seconds: float = 60) -> T:
    """The first true value that `check` returns."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(0.1)
    return value


def steady[T](read: Callable[[], T], quiet: float = 1) -> T:
    """What `read` returns, once that has stayed the same for `quiet` seconds."""

    def unchanged() -> list[T]:
        before = read()
        time.sleep(quiet)
        return [before] if read() == before else []

    return eventually(unchanged)[0]


def alive(pid: int | str) -> bool:
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
