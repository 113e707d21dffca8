"""`tmuxguard mcp`, over stdio with the SDK's client, in front of the demo agent in real tmux."""

import json
import os
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.rig import eventually
from tmuxguard import AsyncGuard
from tmuxguard.mcp import results, server, tools
from tmuxguard.providers import get_provider

TOOLS = {"list_agents", "start", "send", "wait", "interrupt", "run"}


class Session:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def arguments(self):
        listed = self._portal.call(self._client.list_tools).tools
        return {tool.name: set(tool.input_schema["properties"]) for tool in listed}

    def begin(self, tool, **arguments):
        return self._portal.start_task_soon(self._client.call_tool, tool, arguments)

    def __call__(self, tool, *, failed=False, **arguments):
        """The result's data; for a refusal, which has none, its text."""
        result = self.begin(tool, **arguments).result(90)
        assert result.is_error == failed, result
        if result.structured_content is None:
            return result.content[0].text
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content


@pytest.fixture
def open_session(guard):
    with start_blocking_portal() as portal, ExitStack() as stack:

        def open_session(to):
            client = stack.enter_context(portal.wrap_async_context_manager(Client(to)))
            return Session(portal, client)

        yield open_session


@pytest.fixture
def connect(cli, open_session):
    def connect(*flags, **env):
        command, *args = *cli.argv, "mcp", *flags
        return open_session(StdioServerParameters(command=command, args=args, env=cli.env | env))

    return connect


@pytest.fixture
def call(connect):
    return connect()


@pytest.fixture
def in_process(open_session):
    return open_session(server.build_server(AsyncGuard(), allow_answer=False, allow_args=False))


@pytest.fixture
def as_agent(cli, tmux, open_session, tmp_path_factory):
    """Gives a demo agent, and a session with a server that is its child, in a bare environment."""

    def as_agent():
        folder = tmp_path_factory.mktemp("pipes")
        for pipe in ("in", "out"):
            os.mkfifo(folder / pipe)
        kept = {"PATH", "PYTHONPATH", "TMUXGUARD_HOME"} & set(cli.env)
        bare = ["env", "-i", *(f"{name}={cli.env[name]}" for name in kept)]
        child = shlex.join([*bare, *cli.argv, "mcp"])
        script = f"{child} <in >out & exec {shlex.join(get_provider('demo').launch([]).argv)}"
        agent = tmux.adopt(shlex.join(["sh", "-c", script]), "-c", str(folder))
        relay = StdioServerParameters(command="sh", args=["-c", "cat out & cat >in"], cwd=folder)
        return agent, open_session(relay)

    return as_agent


@contextmanager
def waiting(guard, session, tool, **arguments):
    """A call that is in the middle of its wait, and is cancelled afterwards."""

    def notes():
        return [note for note in guard.channel.instance.run.glob("wait-*") if note.stat().st_size]

    before = len(notes())
    future = session.begin(tool, timeout=50, **arguments)
    eventually(lambda: len(notes()) > before)
    yield
    future.cancel()
    eventually(lambda: len(notes()) == before)


def test_an_agent_is_started_listed_and_sent_to(call, tmp_path):
    assert call("start", provider="demo", name="api", cwd=str(tmp_path))["state"] == "idle"
    listing = call("list_agents")
    assert ([row["name"] for row in listing["agents"]], listing["you"]) == (["api"], None)
    report = call("send", agent="api", text="say naïve 日本語")
    assert (report["status"], report["reply"]) == ("completed", "naïve 日本語")
    assert call("wait", turn=report["turn"]) == call("wait", turn="api") == report


def test_a_long_turn_returns_its_id_to_wait_on(call, demo_agent):
    first = call("send", agent="demo", text="hang", timeout=0)["turn"]
    eventually(lambda: call("wait", turn=first, timeout=0.1)["status"] == "running")
    second = call("send", agent="demo", text="say next", timeout=0.1)
    assert (second["status"], second["waiting_on"]) == ("queued", "turn")
    assert call("interrupt", agent="demo")["status"] == "interrupted"
    assert call("wait", turn=first, failed=True)["status"] == "interrupted"
    assert call("wait", turn=second["turn"])["reply"] == "next"
    assert call("interrupt", agent="demo")["status"] == "idle"


def test_a_wait_is_capped(in_process, demo_agent, monkeypatch):
    monkeypatch.setattr(tools, "_LONGEST_WAIT", 0.2)
    assert in_process("send", agent="demo", text="hang", timeout=1e9)["next"]


def test_a_call_ends_though_the_daemon_is_frozen(in_process, guard, demo_agent, monkeypatch):
    monkeypatch.setattr(server, "CALL_LIMIT", 0.2)
    daemon = psutil.Process(guard.daemon_status().pid)
    daemon.suspend()
    try:
        assert "no answer within" in in_process("list_agents", failed=True)
    finally:
        daemon.resume()


def test_failures_are_errors(call, demo_agent):
    report = call("send", agent="demo", text="fail no luck", failed=True)
    assert (report["status"], report["error"]) == ("failed", "no luck")
    assert "nobody" in call("send", agent="nobody", text="hi", failed=True)
    assert "empty" in call("send", agent="demo", text=" ", failed=True)
    assert "no turn" in call("wait", turn="t-000000000000", failed=True)
    assert "nothing" in call("start", provider="nothing", failed=True)


def test_a_headless_run_is_waited_on_resumed_and_interrupted(call):
    done = call("run", provider="demo", text="say hi")
    again = call("run", provider="demo", text="say more", resume=done["conversation"])
    assert (done["reply"], again["conversation"]) == ("hi", done["conversation"])
    long = call("run", provider="demo", text="hang", timeout=0.1)
    assert long["status"] == call("wait", turn=long["turn"], timeout=0)["status"] == "running"
    eventually(lambda: call("interrupt", agent=long["agent"])["status"] == "interrupted")


def test_a_dialog_is_data_and_only_the_user_lets_it_be_answered(call, connect, demo_agent):
    report = call("send", agent="demo", text="ask make")
    assert (report["status"], report["dialog"]["options"]) == ("blocked", ["Yes", "No"])
    call("answer", agent="demo", option=1, failed=True)
    assert call("wait", turn=report["turn"]) == report
    connect("--allow-answer")("answer", agent="demo", option=2, dialog=report["dialog"]["id"])
    assert call("wait", turn=report["turn"])["reply"] == "Declined."


def test_a_usage_limit_is_a_report_and_the_turn_stays_queued(call, guard, demo_agent):
    failed = demo_agent.send("limit 3600").wait(60)
    report = call("send", agent="demo", text="say later")
    assert (report["status"], report["retry_at"]) == ("limited", failed.retry_at)
    assert guard.turn(report["turn"]).refresh().phase == "queued"


def test_trust_and_launch_arguments_each_take_their_flag(call, connect, guard):
    offered = call.arguments()
    assert set(offered) == TOOLS
    assert not {"trust", "args"} & set.union(*offered.values())
    assert "--allow-answer" in call("start", provider="demo", trust=True, failed=True)
    assert "--allow-args" in call("start", provider="demo", args=["-x"], failed=True)
    assert "--allow-args" in call("run", provider="demo", text="hi", args=["-x"], failed=True)
    assert (guard.agents(), guard.log()) == ([], [])

    allowed = connect("--allow-args")
    assert allowed.arguments()["start"] - offered["start"] == {"args"}
    assert "--allow-answer" in allowed("start", provider="demo", trust=True, failed=True)
    assert "-x" in psutil.Process(allowed("start", provider="demo", args=["-x"])["pid"]).cmdline()


def test_an_agent_is_known_by_ancestry_and_cannot_wait_on_itself(as_agent, guard):
    me, call = as_agent()
    own = me.send("hang")
    assert call("list_agents")["you"] == me.name
    for name in (me.name, me.pane, me.info.id):
        assert "is you" in call("send", agent=name, text="hi", timeout=0, failed=True)
    for subject in (own.id, me.pane):
        assert "is you" in call("wait", turn=subject, timeout=0, failed=True)
    assert "is you" in call("interrupt", agent=me.name, failed=True)
    assert [turn.id for turn in guard.log()] == [own.id]


def test_an_agent_is_known_by_its_environment_too(connect, demo_agent):
    call = connect("--allow-answer", TMUXGUARD_AGENT=demo_agent.info.id)
    assert "is you" in call("send", agent="demo", text="ask", failed=True)
    assert "is you" in call("answer", agent="demo", option=1, failed=True)


def test_agents_cannot_wait_on_each_other_in_a_ring(as_agent, guard):
    (a, as_a), (b, as_b), (c, as_c) = as_agent(), as_agent(), as_agent()
    with (
        waiting(guard, as_a, "send", agent=b.name, text="hang"),
        waiting(guard, as_b, "send", agent=c.name, text="hang"),
    ):
        assert "waiting on you" in as_c("send", agent=a.name, text="say hi", failed=True)
        assert "waiting on you" in as_c("wait", turn=b.name, timeout=0, failed=True)
    assert as_c("send", agent=a.name, text="say hi")["reply"] == "hi"


def test_a_cancelled_call_withdraws_an_untyped_prompt_and_ends_a_run(call, guard, demo_agent):
    demo_agent.send("hang")
    with waiting(guard, call, "send", agent="demo", text="say never"):
        pass
    with waiting(guard, call, "run", provider="demo", text="hang"):
        pass
    expected = [None, "cancelled", "cancelled"]
    eventually(lambda: [t.completion and t.completion.status for t in guard.log()] == expected)


def test_text_that_is_not_unicode_still_reaches_the_client():
    assert "a?b" in results.result({"reply": "a\ud800b"}).model_dump_json()


@pytest.mark.parametrize("ending", ["end of input", "Ctrl-C"])
def test_stdout_holds_only_protocol_and_it_ends_in_mid_call(cli, guard, demo_agent, ending):
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    send = {"name": "send", "arguments": {"agent": "demo", "text": "hang", "timeout": 50}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": send},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": sys.stderr}
    with subprocess.Popen([*cli.argv, "mcp"], env=cli.env, text=True, **pipes) as process:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
        eventually(guard.log, 60)
        process.send_signal(signal.SIGINT) if ending == "Ctrl-C" else process.stdin.close()
        process.wait(30)
        assert {json.loads(line)["jsonrpc"] for line in process.stdout} == {"2.0"}
