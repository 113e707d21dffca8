"""Names and settings work in any case, and a near miss is told what it may have meant."""

import pytest

from tmuxguard.core.errors import NotFoundError, RefusedError
from tmuxguard.providers import get_provider
from tmuxguard.settings import Settings, load_settings


@pytest.fixture
def settings(tmp_path):
    def load(written="", **env):
        (tmp_path / "config.toml").write_text(written)
        return load_settings(tmp_path / "config.toml", env)

    return load


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('link = "CONTROL"', Settings(link="control")),
        ('Link = " Control "', Settings(link="control")),
        ('CEILING = "45M"', Settings(ceiling=2700)),
        ('stall-after = "500MS"', Settings(stall_after=0.5)),
        ('NOTIFY = "Say Done"', Settings(notify="Say Done")),
    ],
)
def test_a_setting_is_read_in_any_case(settings, written, meant):
    assert settings(written) == meant


def test_a_variable_in_another_case_still_overrides_the_file(settings):
    assert settings('LINK = "pipe"', TMUXGUARD_LINK="Control").link == "control"


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ('celing = "1h"', "did you mean 'ceiling'?"),
        ('link = "PIEP"', "did you mean 'pipe'?"),
        ("link = 3", "3 is not one of 'pipe', 'control'$"),
        ('colour = "red"', "the settings are .*notify$"),
        ('link = "pipe"\nLINK = "control"', "link is set twice"),
    ],
)
def test_a_mistake_in_the_settings_names_the_fix(settings, written, said):
    with pytest.raises(RefusedError, match=said):
        settings(written)


def test_a_provider_is_found_in_any_case_and_a_near_miss_is_helped():
    assert get_provider("OpenCode").name == "opencode"
    with pytest.raises(NotFoundError, match="did you mean 'claude'"):
        get_provider("Cluade")


def test_a_provider_is_recorded_under_its_own_name(guard):
    assert guard.start("Demo").info.name == "demo"
    first = guard.run("DEMO", "say once", idempotency_key="key")
    assert first.wait().provider == "demo"
    assert guard.run("Demo", "say once", idempotency_key="key").id == first.id


def test_an_agent_is_found_in_any_case_unless_that_is_ambiguous(guard):
    lower = guard.start("demo", name="api").info.id
    assert guard.agent("API").info.id == lower
    with pytest.raises(NotFoundError, match="did you mean 'api'"):
        guard.agent("apii")
    upper = guard.start("demo", name="API").info.id
    assert [guard.agent(name).info.id for name in ("api", "API")] == [lower, upper]
    with pytest.raises(NotFoundError, match="did you mean 'API' or 'api'"):
        guard.agent("Api")


def test_a_tmux_target_comes_before_a_name_in_another_case(guard, tmux):
    guard.start("demo", name="work")
    adopted = tmux.adopt(None, "-s", "Work")
    tmux.open("cat", "-s", "WORK")
    assert guard.agent("Work").info.id == adopted.info.id
    with pytest.raises(NotFoundError, match="runs no agent"):
        guard.agent("WORK")


def test_a_verb_works_in_any_case_and_a_near_miss_is_helped(cli):
    assert cli("LS", "--json")[:2] == (0, "[]\n")
    assert cli("Daemon", "Status")[0] == 0
    assert cli("completion", "Bash")[0] == 0
    assert "works only on the machine" in cli("--host", "nowhere.invalid", "Doctor")[2]
    code, _, said = cli("Strat")
    assert code == 2
    assert "Did you mean" in said and "'start'" in said
