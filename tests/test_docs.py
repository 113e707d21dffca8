"""The manual's examples run, with the demo agent in the place of a real one, and its links hold."""

import dataclasses
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tmuxguard import AgentInfo, Completion
from tmuxguard.cli import VERBS
from tmuxguard.core.values import Hold
from tmuxguard.settings import Settings, load_settings

ROOT = Path(__file__).parents[1]
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)
    return [(language, code) for language, code in found if language in languages]


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md", "docs/library.md"])
def test_the_examples_run(guard, page, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    for language, code in blocks(page, *RUNNERS):
        stand_in = re.sub(r"\b(claude|codex)\b", "demo", code)
        subprocess.run([*RUNNERS[language], stand_in], cwd=tmp_path, check=True, timeout=120)
    assert {turn.completion.status for turn in guard.log()} == {"completed"}


def test_the_settings_shown_are_the_defaults(tmp_path):
    [(_, shown)] = blocks("docs/commands.md", "toml")
    (tmp_path / "config.toml").write_text(shown)
    assert load_settings(tmp_path / "config.toml", {}) == Settings()


def test_the_reference_names_every_verb_field_and_setting():
    reference = (ROOT / "docs/commands.md").read_text()
    fields = [
        f.name for kind in (AgentInfo, Completion, Settings) for f in dataclasses.fields(kind)
    ]
    names = {*VERBS, *fields, *Hold} - {"relay"}
    assert [name for name in names if not re.search(rf"(?m)(`|^){name}\b", reference)] == []


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
