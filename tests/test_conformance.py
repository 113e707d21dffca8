"""Every built-in provider passes the suite that third parties run, and theirs are found."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tmuxguard.core.errors import RefusedError
from tmuxguard.core.values import State, Status, Usage
from tmuxguard.core.witnesses import End, Spent, Verdict
from tmuxguard.providers import all_providers, get_provider
from tmuxguard.providers.base import Provider
from tmuxguard.providers.transcript import Parser
from tmuxguard.testing.conformance import Conformance

FIXTURES = Path(__file__).parents[1] / "fixtures"
MISLEADING = {
    "codex": {"busy__v0.79.0-escape-ignored", "busy__v0.79.0-streaming"},
    "pi": {"busy__looks-idle-before-settle"},
    "opencode": {"busy__looks-idle-after-enter"},
}


class TestBuiltIn(Conformance):
    @pytest.fixture(autouse=True, params=sorted(all_providers()))
    def _each_provider(self, request):
        name = request.param
        self.provider, self.misleading = get_provider(name), MISLEADING.get(name, ())
        folders = (FIXTURES / kind / name for kind in ("screens", "headless"))
        self.screens, self.streams = (folder if folder.exists() else None for folder in folders)


class CarelessParser(Parser):
    def marks(self, record):
        if record["type"] == "result":
            yield Spent(Usage(record["usage"]["inputTokens"]))
            yield End(Status.COMPLETED, record["result"])


class Careless(Provider):
    name = executable = "careless"
    stream_parser = CarelessParser

    def classify(self, screen):
        return Verdict(State.IDLE, "nothing else matched")

    def recognise(self, argv):
        return self.executable in argv

    def defuse(self, text):
        return text.lstrip("/")


@pytest.mark.parametrize(
    "test",
    [
        Conformance.test_it_is_found_under_a_plain_name,
        Conformance.test_it_recognises_no_program_that_merely_names_it,
        Conformance.test_a_screen_without_the_agent_is_never_idle,
        Conformance.test_each_screen_is_read_as_it_is_labelled,
        Conformance.test_defusing_keeps_every_word_or_refuses,
        Conformance.test_damage_to_a_streams_numbers_costs_neither_its_end_nor_its_reply,
    ],
)
def test_the_suite_fails_a_careless_provider(test):
    suite = Conformance()
    suite.provider, suite.screens = Careless(), FIXTURES / "screens" / "cursor"
    suite.streams = FIXTURES / "headless" / "cursor"
    with pytest.raises(AssertionError):
        test(suite)


PLUG_IN = """
from tmuxguard.providers.demo import Demo

class Mine(Demo):
    name = executable = "mine"

provider = Mine()
"""
ENTRY_POINTS = """
[tmuxguard.providers]
mine = plug_in:provider
absent = no_such_module:provider
a-class = plug_in:Mine
"""
REPORT = """
import json
from tmuxguard.core.errors import NotFoundError
from tmuxguard.providers import get_provider

def load(name):
    try:
        return get_provider(name).name
    except NotFoundError as error:
        return str(error)

print(json.dumps([load(name) for name in ("mine", "absent", "a-class", "demo")]))
"""


def test_an_installed_provider_is_found_and_a_broken_one_is_reported(tmp_path):
    (tmp_path / "plug_in.py").write_text(PLUG_IN)
    (info := tmp_path / "plug_in-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: plug-in\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    env = {**os.environ, "PYTHONPATH": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", REPORT], env=env, timeout=60)
    mine, absent, a_class, demo = json.loads(printed)
    assert (mine, demo) == ("mine", "demo")
    assert "failed to load: ModuleNotFoundError" in absent
    assert "plug_in:Mine is not an instance of Provider" in a_class


@pytest.mark.parametrize(
    ("name", "command_line", "recognised"),
    [
        ("gemini", "node --max-old-space-size=9 /usr/lib/node_modules/.bin/gemini", True),
        ("gemini", "node /x/@google/gemini-cli/dist/index.js --yolo", True),
        ("gemini", "node /usr/bin/gemini -p hello", False),
        ("opencode", "/x/opencode-ai/bin/.opencode --continue", True),
        ("opencode", "opencode serve", False),
        ("cursor", "/x/bin/agent --use-system-ca /x/cursor-agent/versions/1/index.js", True),
        ("cursor", "node /x/cursor-agent/versions/1/index.js --resume abc", True),
        ("cursor", "cursor-agent /x/cursor-agent/versions/1/index.js worker-server", False),
        ("cursor", "vim /x/cursor-agent/versions/1/index.js", False),
        ("cursor", "/x/bin/agent", False),
    ],
)
def test_a_process_is_recognised_by_its_command_line(name, command_line, recognised):
    assert get_provider(name).recognise(command_line.split()) is recognised


@pytest.mark.parametrize(("name", "resume"), [("gemini", "latest"), ("gemini", "1")])
def test_a_word_that_would_resume_any_conversation_is_refused(name, resume):
    with pytest.raises(RefusedError, match="not the id"):
        get_provider(name).headless([], resume, {}, "/")
