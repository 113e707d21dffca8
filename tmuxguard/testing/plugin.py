"""The pytest plugin. Every pytest run loads it, so it imports nothing until a fixture is used."""

from collections.abc import Iterator
from dataclasses import fields

import pytest

# Whole modules: pytest looks at each name in a plugin, which would resolve a `lazy from`.
lazy import tmuxguard.client.scratch
lazy import tmuxguard.settings

# It evaluates the fixtures' annotations too, but not what an alias stands for.
type Guard = tmuxguard.Guard
type Agent = tmuxguard.Agent


@pytest.fixture
def tmuxguard_instance() -> Iterator[Guard]:
    """A Guard with its own daemon, journal and tmux servers, which all end with the test.

    The environment points there too, so `Guard()`, `tmuxguard` and `tmux` in the code under test
    reach none of your real agents.
    """
    with pytest.MonkeyPatch.context() as patch:
        for setting in fields(tmuxguard.settings.Settings):
            patch.delenv(tmuxguard.settings.PREFIX + setting.name.upper(), raising=False)
        with tmuxguard.client.scratch.scratch_guard() as guard:
            patch.setenv("TMUXGUARD_HOME", str(guard.channel.instance.home))
            patch.setenv("TMUX", f"{guard.channel.server},0,0")
            patch.delenv("TMUX_PANE", raising=False)
            yield guard


@pytest.fixture
def demo_agent(tmuxguard_instance: Guard, tmp_path_factory: pytest.TempPathFactory) -> Agent:
    """An idle stand-in agent named `demo`, which needs no account. `work N` takes N seconds."""
    return tmuxguard_instance.start("demo", name="demo", cwd=tmp_path_factory.mktemp("demo"))


class _ShortName:
    @pytest.fixture
    def guard(self, tmuxguard_instance: Guard) -> Guard:
        """An isolated tmuxguard.Guard: `tmuxguard_instance` by a shorter name."""
        return tmuxguard_instance


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    # Of two plugins' fixtures the later wins, and `-p yours` loads before this one does.
    if not any(_offers_guard(plugin) for plugin in pluginmanager.get_plugins()):
        pluginmanager.register(_ShortName(), "tmuxguard-guard")


def _offers_guard(plugin: object) -> bool:
    members = getattr(plugin, "__dict__", {}).values()
    fixtures = (member for member in members if type(member) is type(demo_agent))
    return hasattr(plugin, "guard") or any(getattr(one, "name", "") == "guard" for one in fixtures)
