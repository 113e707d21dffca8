"""The rig itself, without tmuxguard. If these fail, no other result in this folder means much."""

import os
import pwd
import socket
from pathlib import Path

import psutil

from tests.real import providers
from tests.rig import Bench, eventually

# Text that each agent draws once its composer takes input.
READY = {
    "claude": "? for shortcuts",
    "codex": "stand-in default",
    "pi": "scripted",
    "gemini": "Type your message",
    "opencode": "Ask anything",
}


@providers()
def test_the_agent_plays_a_script_with_a_tool_call(bench: Bench, provider: str) -> None:
    pane = bench.launch(provider)
    eventually(lambda: READY[provider] in bench.screen(pane), 60)
    prompt = "<<shell touch ran | words 3 0>>"
    bench.type(pane, prompt, "Enter")
    eventually(lambda: "word0 word1 word2" in bench.screen(pane), 60)
    assert bench.prompts() == [prompt]
    assert (bench.project / "ran").exists()


def test_the_jail_has_its_own_network_processes_and_home() -> None:
    addresses = psutil.net_if_addrs().values()
    ipv4 = {one.address for link in addresses for one in link if one.family == socket.AF_INET}
    assert ipv4 == {"127.0.0.1"}
    assert "jail" in psutil.Process(1).cmdline()
    assert Path.home() != Path(pwd.getpwuid(os.getuid()).pw_dir)
