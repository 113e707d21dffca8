"""A turn ends when the agent has really stopped, and says why, whatever features it used."""

import json
import random
import time

import pytest

from tests.real import providers
from tests.rig import eventually

# The screen shows this without its stars, so only a transcript can give it.
EXACT = "**exact**"
TERMINATES = """export default (pi) => pi.on("tool_call", async () => (
  { block: true, reason: "Enough", terminate: true }));
"""
WORK = (
    "shell true",
    "think 0.1 | shell false",
    "say aside | shell true",
    "say aside | finish stop | shell true",
)


def outcome(done):
    return done["status"], done["error_kind"], done["reply"]


@providers()
def test_a_retained_turn_and_a_headless_run_end_alike(rig, provider):
    work = random.Random(provider).choice(WORK)
    scripts = {
        f"<<{WORK[-1]} | say whole>>": ("completed", None, "whole"),
        f"<<{work} | say half | finish length>>": ("failed", "truncated", "half"),
    }
    rig.bench.repository()
    pane = rig.adopt(provider)
    for script, expected in scripts.items():
        cut_off = "length" in script
        retained = outcome(rig.send(pane, script))
        if not (cut_off and provider == "claude"):  # it asks the model to go on
            assert retained == expected
        if not (cut_off and provider == "gemini"):  # only its screen tells
            assert outcome(rig.headless(provider, script)) == retained


def test_a_headless_codex_run_tells_when_its_limit_resets(rig):
    began = time.time()
    done = rig.headless("codex", "<<limit 600>>")
    assert outcome(done) == ("failed", "usage_limit", "")
    assert began + 599 <= done["retry_at"] <= time.time() + 601


@pytest.mark.parametrize("kind", ["start", "adopt"], ids=["signal", "no_signal"])
def test_a_tool_that_ends_pis_run_ends_the_turn(rig, kind):
    (extension := rig.bench.root / "terminates.js").write_text(TERMINATES)
    agent = getattr(rig, kind)("pi", args=["--extension", str(extension)])
    assert outcome(rig.send(agent, f"<<say {EXACT} | shell true>>")) == ("completed", None, EXACT)
    after = rig.send(agent, f"<<say next {EXACT}>>")
    assert (after["reply"], after["steered"], len(rig.events())) == (f"next {EXACT}", False, 2)


def test_a_prompt_that_a_codex_hook_refuses_ends_with_the_reason(rig):
    command = "if grep -q forbidden; then echo 'Not on Fridays' >&2; exit 2; fi"
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": command}]}]}
    (home := rig.bench.home / ".codex").mkdir()
    (home / "hooks.json").write_text(json.dumps({"hooks": hooks}))
    trust = "--dangerously-bypass-hook-trust"
    pane = rig.adopt("codex", args=[trust])
    done = rig.send(pane, "forbidden")
    assert outcome(done) == ("failed", "refused", "") and "Not on Fridays" in done["error"]
    assert outcome(rig.send(pane, "<<say next>>")) == ("completed", None, "next")
    _, env = rig.bench.prepare("codex", rig.project)
    run = ("--cwd", str(rig.project), "codex", "forbidden", "--", trust, "--skip-git-repo-check")
    assert outcome(rig.event("run", *run, env=env)) == ("failed", "refused", "")


def test_a_turn_of_a_codex_goal_completes_once(rig, gate):
    pane = rig.adopt("codex")
    # Setting a goal adds a tool's result, so its turn plays what follows the call.
    rig.send(pane, f"<<fail 400 1 | shell true | {gate.stream}>>")
    assert rig.send(pane, "/goal keep going", "--command")["status"] == "completed"
    eventually(lambda: sum(entry["event"] == "request" for entry in rig.bench.truth()) == 2)
    eventually(lambda: len(rig.events("turn_started")) == 3)
    assert rig.run("interrupt", pane).returncode == 0
    assert rig.send(pane, "<<say next>>")["reply"] == "next"
    ends = [(event["origin"], event["status"]) for event in rig.events()[2:]]
    assert ends == [("agent", "interrupted"), ("sent", "completed")]


def test_gemini_is_followed_into_a_worktree(rig):
    rig.bench.repository()
    argv, env = rig.bench.prepare("gemini", rig.project, args=["--worktree", "side"])
    path = rig.bench.home / ".gemini/settings.json"
    settings = json.loads(path.read_text()) | {"experimental": {"worktrees": True}}
    path.write_text(json.dumps(settings))
    where = ("--name", "g", "--cwd", str(rig.project))
    started = rig.run("start", "gemini", *where, "--", *argv[1:], env=env)
    assert started.returncode == 0, started.stderr
    assert outcome(rig.send("g", f"<<say {EXACT}>>")) == ("completed", None, EXACT)
