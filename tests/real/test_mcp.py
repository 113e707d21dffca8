"""Real Claude Code as the MCP client, handing a task to a real Codex pane."""

import json
from pathlib import Path

from tests.rig import Driver


def client(rig: Driver) -> dict[str, list[str]]:
    """The options that give Claude Code the tools."""
    servers = {"tmuxguard": {"command": "tmuxguard", "args": [*rig.argv[1:], "mcp"]}}
    config = json.dumps({"mcpServers": servers})
    return {"args": ["--mcp-config", config, "--allowedTools", "mcp__tmuxguard"]}


def use(rig: Driver, claude: str, tool: str, **arguments: object) -> dict:
    """Have Claude Code call a tool, and give the result as it recorded it."""
    # Escaped, so that the script for the other agent is no part of this one.
    escaped = json.dumps(arguments).translate({ord(c): f"\\u{ord(c):04x}" for c in "<|>"})
    end = rig.send(claude, f"<<tool mcp__tmuxguard__{tool} {escaped} | say done>>")
    assert (end["status"], end["reply"]) == ("completed", "done"), end
    (transcript,) = Path.home().glob(f".claude/projects/*/{end['conversation']}.jsonl")
    records = map(json.loads, transcript.read_text().splitlines())
    return [r["message"]["content"][0] for r in records if "toolUseResult" in r][-1]


def test_claude_code_hands_a_task_to_codex(rig: Driver) -> None:
    codex, claude = rig.adopt("codex"), rig.start("claude", "lead", **client(rig))
    task = "<<shell touch handed | say It is done.>>"
    report = json.loads(use(rig, claude, "send", agent=codex, text=task)["content"])
    assert (report["status"], report["reply"]) == ("completed", "It is done.")
    assert (rig.project / "handed").exists()
    assert rig.prompts().count(task) == 1

    long = use(rig, claude, "send", agent=codex, text="<<pause 3 | say Later.>>", timeout=0)
    turn = json.loads(long["content"])["turn"]
    assert json.loads(use(rig, claude, "wait", turn=turn)["content"])["reply"] == "Later."


def test_claude_code_cannot_send_to_itself(rig: Driver) -> None:
    pane = rig.adopt("claude", **client(rig))
    refusal = use(rig, pane, "send", agent=pane, text="Hello, me")
    assert refusal["is_error"]
    assert "is you" in refusal["content"]
    assert len(rig.events("turn_queued")) == 1
