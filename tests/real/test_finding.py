"""Real agents that their command lines alone would not tell from headless runs."""

import shlex

import pytest

from tests.rig import eventually
from tests.rig.bench import command_line


@pytest.mark.parametrize(
    ("provider", "args"),
    [("pi", ["-p"]), ("codex", ["-m", "x", "exec", "--skip-git-repo-check"])],
    ids=["pi", "codex"],
)
def test_a_headless_run_in_a_pane_is_not_listed(rig, provider, args):
    rig.bench.launch(provider, args=[*args, "<<hang>>"])
    eventually(rig.prompts)
    assert rig.agents() == []


def test_pi_behind_script_is_found_once_it_has_overwritten_its_arguments(rig):
    command = command_line(*rig.bench.prepare("pi", rig.project))
    new = ("new-session", "-dP", "-F#{pane_id}", "-x120", "-y36", "-c", str(rig.project))
    pane = rig.bench.tmux(*new, shlex.join(["script", "-qc", command, "/dev/null"])).strip()
    eventually(lambda: "─" in rig.bench.screen(pane))
    done = rig.send(pane, "<<say through>>")
    assert (done["reply"], "transcript" in done["evidence"]) == ("through", True)
