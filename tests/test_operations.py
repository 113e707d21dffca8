"""What follows from an operation's declaration: its checks, its exit status, its fronts."""

import asyncio
import json
import resource
import socket
import sqlite3
import sys
import threading
import time
from contextlib import closing, contextmanager

import httpx
import mcp
import pytest

from tests.rig import eventually
from tests.test_turns import asking
from tmuxguard import AsyncGuard, GuardError, UnavailableError, UnsettledError
from tmuxguard.daemon.operations.server import HANDLERS
from tmuxguard.http import server as http_server
from tmuxguard.mcp.server import build_server
from tmuxguard.operations import declared as ops
from tmuxguard.operations.forms import KINDS

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")

TYPO = 'celing = "5m"\n'


def ask(guard, op, **args):
    """The daemon's first reply to a request that no client has checked."""
    request = {"op": op, "args": args, "env": {}}
    request |= {"server": guard.channel.server, "installation": ["", "", 0]}
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(guard.channel.instance.socket))
        connection.sendall(json.dumps(request).encode() + b"\n")
        with connection.makefile() as replies:
            return json.loads(replies.readline())


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"ceiling": "soon"}, "ceiling"),
        ({"ceiling": -1}, "ceiling"),
        ({"command": "no"}, "command"),
        ({"celing": 5}, "celing"),
        ({"ceil\ud800": 5}, "ceil"),
    ],
)
def test_a_wrong_argument_on_the_socket_is_refused_by_name(guard, demo_agent, wrong, named):
    right = {"turn": "t-0123456789ab", "agent": "demo", "text": "say hi", "key": None}
    right |= {"command": False, "ceiling": None, "stall_after": None}
    reply = ask(guard, "send", **right | wrong)
    assert (reply.get("error"), named in reply.get("message", "")) == ("RefusedError", True)
    assert guard.log() == []


def test_an_environment_that_is_not_unicode_still_reaches_the_agent(cli):
    assert cli("run", "demo", "say hi", "--", "caf\udce9", **{"A\udce9": "b\udce9"})[1] == "hi\n"


def test_every_declared_operation_has_a_handler():
    assert {kind.about.name for kind in KINDS} - set(HANDLERS) == {"shutdown"}


def test_a_declaration_alone_makes_a_route_and_a_tool(demo_agent, monkeypatch):
    class Peek(ops.Peek, name="peek", route="GET /api/agents/{agent}/screen", tool="peek"):
        """Its screen."""

    monkeypatch.setattr("tmuxguard.http.routes.KINDS", [Peek])
    monkeypatch.setattr("tmuxguard.mcp.server.KINDS", [Peek])
    screen = demo_agent.peek()

    async def use_both():
        transport = httpx.ASGITransport(http_server._application(AsyncGuard()))
        async with httpx.AsyncClient(transport=transport, base_url="http://here") as api:
            assert (await api.get("/api/agents/demo/screen")).json() == screen
            assert "styled" in (await api.get("/api/agents/demo/screen?styled=7")).text
            (path,) = (await api.get("/openapi.json")).json()["paths"].values()
            assert [p["name"] for p in path["get"]["parameters"]] == ["agent", "styled", "seen"]
        tools = build_server(AsyncGuard(), allow_answer=False, allow_args=False)
        async with mcp.Client(tools) as client:
            called = await client.call_tool("peek", {"agent": "demo"})
            assert called.structured_content == {"result": screen}

    asyncio.run(use_both())


@pytest.mark.parametrize(
    ("args", "spared"),
    [
        (["ls", "--json"], {"msgspec", "tmuxguard.core.reports"}),
        (["send", "demo", "say hi"], {"msgspec", "asyncio", "logging"}),
    ],
)
def test_a_short_command_imports_nothing_slow(cli, demo_agent, args, spared):
    status, _, imports = cli(*args, PYTHONPROFILEIMPORTTIME="1")
    assert (status, spared & set(imports.split())) == (0, set())


# Exit 2 promises that nothing was typed.


@contextmanager
def full_disk(guard):
    daemon, limit = guard.daemon_status().pid, resource.RLIMIT_FSIZE
    before = resource.prlimit(daemon, limit, (1, resource.RLIM_INFINITY))
    try:
        yield
    finally:
        resource.prlimit(daemon, limit, before)


def spoil_journal(guard):
    """No later daemon can start."""
    with closing(sqlite3.connect(guard.channel.instance.journal)) as db:
        db.execute("PRAGMA user_version = 99")


def running(guard):
    return eventually(lambda: [turn for turn in guard.log() if turn.phase == "running"])[0]


@linux
def test_a_send_that_loses_the_journal_after_typing_is_unsettled(guard, cli, demo_agent):
    sending = cli.spawn("send", "demo", "hang")
    turn = running(guard)
    with full_disk(guard):
        assert cli("send", "demo", "say never")[0] == 2
        complaint = sending.communicate(timeout=60)[1]
    assert (sending.returncode, turn.id in complaint) == (5, True)


def test_a_send_that_loses_the_daemon_after_typing_is_unsettled(guard, cli, demo_agent):
    sending = cli.spawn("send", "demo", "hang")
    running(guard)
    spoil_journal(guard)
    guard.stop_daemon()
    complaint = sending.communicate(timeout=60)[1]
    assert (sending.returncode, "format 99" in complaint) == (5, True)
    assert cli("send", "demo", "say never")[0] == 2


@linux
@pytest.mark.parametrize("verb", ["interrupt", "cancel"])
def test_a_verb_that_loses_the_journal_after_its_key_is_unsettled(guard, cli, demo_agent, verb):
    demo_agent.send("hang")
    running(guard)
    with full_disk(guard):
        assert cli(verb, "demo")[0] == 5


@linux
def test_a_program_that_catches_unavailable_still_catches_a_lost_wait(guard, tmux, demo_agent):
    turn = asking(demo_agent)
    with full_disk(guard), pytest.raises(UnavailableError) as lost:
        tmux.on(demo_agent, "send-keys", "Enter")
        turn.wait(30, through_dialogs=True)
    assert (isinstance(lost.value, UnsettledError), lost.value.exit_code) == (True, 5)


@pytest.mark.parametrize(
    ("replies", "exit_code"),
    [
        ([None, {"error": "UnavailableError", "message": "no journal"}], 5),
        ([None, {"error": "NotFoundError", "message": "no agent"}], 5),
        ([{"restarting": True}, {"error": "UnavailableError", "message": "no journal"}], 2),
    ],
)
def test_a_request_that_may_have_arrived_is_never_refused_later(guard, replies, exit_code):
    def stand_in(listener):
        for reply in replies:
            with listener.accept()[0] as connection, connection.makefile("rw") as lines:
                lines.readline()
                if reply:
                    print(json.dumps(reply), file=lines)

    instance = guard.channel.instance
    instance.prepare()
    with socket.create_server(str(instance.socket), family=socket.AF_UNIX) as listener:
        threading.Thread(target=stand_in, args=[listener], daemon=True).start()
        with pytest.raises(GuardError) as failed:
            guard.send("demo", "say hi")
    instance.socket.unlink()
    assert failed.value.exit_code == exit_code


@pytest.mark.parametrize(
    ("broken", "error", "args"),
    [
        ("answering.answer", "KeyError", ["answer", "demo", "1"]),
        ("answering.answer", "errors.UnavailableError", ["answer", "demo", "1"]),
        ("pane_agent.PaneAgent.stop", "errors.UnavailableError", ["stop", "demo"]),
        ("starting.until_ready", "errors.RefusedError", ["start", "demo", "--trust"]),
    ],
)
def test_a_failure_in_the_middle_of_acting_is_unsettled(guard, cli, tmp_path, broken, error, args):
    guard.start("demo")
    guard.stop_daemon()
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "if 'tmuxguard.daemon' in sys.orig_argv:\n"
        "    from tmuxguard.core import errors\n"
        f"    from tmuxguard.daemon.agents import {broken.partition('.')[0]}\n"
        f"    async def fail(*_, **__): raise {error}('half done')\n"
        f"    {broken} = fail\n"
    )
    status, _, complaint = cli(*args, PYTHONPATH=str(tmp_path))
    assert (status, "half done" in complaint) == (5, True)


# A mistake in the settings.


@pytest.mark.parametrize("daemon", ["running", "stopped"])
@pytest.mark.parametrize("verb", [["interrupt"], ["cancel"], ["stop", "--force"]], ids=str)
def test_a_wrong_setting_is_shown_and_keeps_no_agent_running(guard, cli, demo_agent, verb, daemon):
    turn = demo_agent.send("hang")
    running(guard)
    if daemon == "stopped":
        guard.stop_daemon()
    guard.channel.instance.config.write_text(TYPO)
    status, _, warning = cli(*verb, "demo")
    assert (status, warning.count("unknown setting celing")) == (0, 1)
    assert turn.wait(30).status in ("interrupted", "cancelled")


def test_a_wrong_setting_refuses_the_turns_that_it_would_bound(guard, cli, demo_agent):
    guard.channel.instance.config.write_text(TYPO)
    for args in (["send", "demo", "hi"], ["run", "demo", "hi"]):
        status, _, complaint = cli(*args)
        assert (status, complaint.count("unknown setting celing")) == (2, 1)
    assert guard.log() == []


def test_no_turn_is_dropped_while_the_settings_are_wrong(guard, demo_agent):
    demo_agent.send("say kept").wait(30)
    guard.stop_daemon()
    with closing(sqlite3.connect(guard.channel.instance.journal)) as db, db:
        db.execute("UPDATE turns SET finished = ?", [time.time() - 90 * 86400])
    guard.channel.instance.config.write_text('retension = "365d"')
    assert len(guard.log()) == 1
    guard.channel.instance.config.write_text('retention = "1s"')
    eventually(lambda: guard.log() == [])


def test_a_wrong_variable_of_the_daemon_is_shown_to_later_commands(cli):
    cli("ls", TMUXGUARD_LINK="wire")
    status, _, warning = cli("ls")
    assert (status, "TMUXGUARD_LINK" in warning, "daemon stop" in warning) == (0, True, True)
