"""The agents' own features that change the screen: attachments, forms, side conversations, keys."""

import json
import struct
import sys
import zlib

from tests.real import providers
from tests.rig import eventually, mcp_server
from tests.rig.script import tool

SERVER = {"command": sys.executable, "args": [mcp_server.__file__]}
WITH_SERVER = {
    "claude": ["--mcp-config", json.dumps({"mcpServers": {"tiny": SERVER}})],
    "codex": [f"--config=mcp_servers.tiny.{key}={json.dumps(SERVER[key])}" for key in SERVER],
}
ASK = {"claude": "mcp__tiny__ask", "codex": "mcp__tiny.ask"}


def picture(path):
    header, pixels = struct.pack(">2I5B", 16, 16, 8, 2, 0, 0, 0), (b"\0" + b"\xc0\0\0" * 16) * 16
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(pixels), b"IEND")
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    return path


@providers("claude", "codex", "gemini")
def test_a_pictures_path_is_delivered(rig, provider):
    pane, path = rig.adopt(provider), picture(rig.project / "shot.png")
    for text in (f"'{path}'", f"Look:\n{path}"):
        done = rig.send(pane, text)
        assert (done["reply"], done["origin"]) == ("ok", "sent")
        assert "transcript" in done["evidence"]
    assert len(rig.events()) == 2


@providers("claude", "codex")
def test_an_mcp_tool_is_approved_and_its_form_filled_in(rig, provider):
    pane = rig.adopt(provider, approvals=True, args=WITH_SERVER[provider])
    eventually((rig.project / "listed").exists)
    asked = rig.send(pane, f"<<{tool(ASK[provider], note={'type': 'string'})} | say deployed>>")
    assert asked["dialog"]["kind"] == "permission"
    assert rig.run("answer", pane, "1").returncode == 0
    assert rig.wait(asked["turn"])["dialog"]["question"] == "Deploy?"
    assert rig.run("answer", "--text", pane, "on Monday").returncode == 0
    assert rig.wait(asked["turn"])["reply"] == "deployed"
    answer = json.loads((rig.project / "answered").read_text())
    assert (answer["action"], answer["content"]) == ("accept", {"note": "on Monday"})


def test_codexs_side_conversation_gets_no_prompt_and_ends_no_turn(rig, gate):
    pane = rig.adopt("codex", size="80x24")
    first = rig.submit(pane, f"<<{gate.stream} | say main>>")
    eventually(rig.prompts)
    rig.type(pane, "/side", "Enter")
    eventually(lambda: "Side from main" in rig.bench.screen(pane))
    rig.type(pane, "<<say aside>>", "Enter")
    eventually(lambda: "• aside" in rig.bench.screen(pane))
    second = rig.submit(pane, "<<say second>>")
    gate.open()
    assert rig.wait(first)["reply"] == "main"
    rig.until(pane, waiting_on="other_conversation")
    rig.bench.tmux("send-keys", "-t", pane, "C-_")
    assert rig.wait(second)["reply"] == "second"
    assert [event["turn"] for event in rig.events()] == [first, second]


def test_a_prompt_that_enter_does_not_submit_says_why_and_leaves_no_draft(rig):
    bindings = [{"context": "Chat", "bindings": {"enter": "chat:newline"}}]
    (rig.bench.home / ".claude").mkdir()
    (rig.bench.home / ".claude/keybindings.json").write_text(json.dumps({"bindings": bindings}))
    pane = rig.adopt("claude")
    done = rig.send(pane, "hello")
    assert done["status"] == "undelivered" and "Enter" in done["error"]
    rig.until(pane, state="idle", draft=False)
