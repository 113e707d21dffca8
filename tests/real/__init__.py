"""Tests that run real agents. They run only inside tests/rig/jail."""

import pytest

from tests.rig import PROVIDERS


def providers(*names: str) -> pytest.MarkDecorator:
    """Run a test once for each of these agents, as `provider`. With no names, for all five."""
    return pytest.mark.parametrize("provider", names or PROVIDERS)


core = providers("claude", "codex", "pi")
kinds = pytest.mark.parametrize("kind", ["start", "adopt"])


def replies(rig) -> list[str]:
    return [event["reply"] for event in rig.events()]
