"""Fixtures for the real agents, and the gate that keeps these tests inside the jail."""

import os
import shutil
from collections.abc import Iterator

import pytest

from tests.rig import PROVIDERS, Bench, Driver, in_jail, scratch_home
from tests.rig.bench import Gate

OUTSIDE = "real agents run only in the jail: use `make test` or `scripts/jailed pytest tests/real`"


def _obstacle() -> str | None:
    if not in_jail():
        return OUTSIDE
    if missing := [provider for provider in PROVIDERS if not shutil.which(provider)]:
        return f"not installed: {', '.join(missing)}; run tests/rig/install-agents"
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup() -> None:
    # A hook and not a fixture, so that it comes before fixtures of any scope.
    if obstacle := _obstacle():
        if os.environ.get("REQUIRE_AGENTS") == "1":
            pytest.fail(obstacle, pytrace=False)
        pytest.skip(obstacle)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """Give the reason for the skips even without `-rs`."""
    skipped = terminalreporter.stats.get("skipped", [])
    if (obstacle := _obstacle()) and any(obstacle in str(report.longrepr) for report in skipped):
        terminalreporter.line(f"tests/real was skipped: {obstacle}", yellow=True)


@pytest.fixture
def bench() -> Iterator[Bench]:
    """The scripted model and a private tmux server, under a new HOME."""
    with scratch_home(), Bench() as bench:
        yield bench


@pytest.fixture
def gate(bench: Bench) -> Gate:
    return bench.gate()


@pytest.fixture
def rig(bench: Bench) -> Iterator[Driver]:
    """The `tmuxguard` command, with `rig.bench` as the user's tmux server."""
    with Driver(bench) as driver:
        yield driver
