"""The command as people and scripts meet it: what it prints where, and its exit statuses."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.rig import eventually
from tests.test_turns import completions, running, until
from tmuxguard.cli import main


@pytest.mark.parametrize(
    "verb", ["", *sorted({*main.list_commands(None)} - {"relay"}), "daemon status", "daemon stop"]
)
def test_every_help_has_an_example(verb):
    result = CliRunner().invoke(main, [*verb.split(), "--help"])
    assert result.exit_code == 0 and "Example:" in result.output


def test_piped_send_prints_only_the_reply(cli, demo_agent):
    assert cli("send", demo_agent.name, "say [b]hi[/b]") == (0, "[b]hi[/b]\n", "")
    saved_on_windows = "\ufeffsay a\r\n\r\nb".encode()
    assert cli("send", demo_agent.name, "-", stdin=saved_on_windows) == (0, "a\n\nb\n", "")
    assert cli("wait", demo_agent.name)[:2] == (0, "a\n\nb\n")


def test_on_a_terminal_send_shows_the_state_and_the_time(cli, tmux, demo_agent):
    home = f"TMUXGUARD_HOME={cli.env['TMUXGUARD_HOME']}"
    pane = tmux.open(shlex.join(["env", home, *cli.argv, "send", demo_agent.name, "hang"]))
    eventually(lambda: "is busy · " in tmux("capture-pane", "-p", "-t", pane))


def test_each_ending_has_its_exit_status(cli, demo_agent):
    name = demo_agent.name
    status, out, err = cli("send", name, "fail over quota")
    assert (status, out) == (1, "") and "failed: over quota" in err
    status, out, err = cli("send", name, "ask rm x")
    assert (status, out) == (3, "") and "rm x" in err and "1. Yes" in err
    status, out, err = cli("send", "--json", name, "say behind the dialog")
    assert (status, json.loads(out)["type"]) == (3, "blocked") and "withdrawn" in err
    assert cli("answer", name, "yes")[0] == 0
    running(demo_agent.send("hang", idempotency_key="k"))
    assert cli("send", "--timeout", "1", "--idempotency-key", "k", name, "hang")[0] == 124
    assert cli("interrupt", name)[0] == 0
    assert cli("wait", name)[0] == 4
    assert cli("send", "--ceiling", "1s", name, "hang")[0] == 7


def test_waiting_for_several_labels_each_and_gives_the_worst_status(guard, cli):
    good, bad, slow = (guard.start("demo", name=name) for name in ("good", "bad", "slow"))
    turns = [good.send("say fine"), bad.send("fail"), slow.send("hang")]
    status, out, _ = cli("wait", "good", "bad")
    assert (status, out) == (
        1,
        f"== good {turns[0].id}: completed\nfine\n== bad {turns[1].id}: failed\n",
    )
    assert cli("wait", "--any", "slow", "good")[0] == 0
    assert cli("wait", "--timeout", "1", "slow", "good")[0] == 124


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP])
def test_giving_up_withdraws_a_prompt_that_was_not_typed(guard, cli, tmux, demo_agent, ending):
    tmux.on(demo_agent, "send-keys", "a draft")
    until(demo_agent, draft=True)
    sending = cli.spawn("send", demo_agent.name, "say hi")
    assert "has a draft" in sending.stderr.readline()
    sending.send_signal(ending)
    assert "withdrawn" in sending.communicate(timeout=30)[1]
    assert [event.status for event in completions(guard)] == ["cancelled"]


def test_listings_for_people(cli, demo_agent):
    cli("send", demo_agent.name, "say [red]one[/]")
    for verb in ("ls", "log"):
        assert "[red]one[/]" in cli(verb)[1].splitlines()[1]
    assert "transcript" in cli("explain", demo_agent.name)[1]
    assert "Ask for anything" in cli("peek", demo_agent.name)[1]
    events = [json.loads(line) for line in cli("events", "--since", "2")[1].splitlines()]
    assert [event["seq"] for event in events] == list(range(3, len(events) + 3))


@pytest.mark.parametrize(
    ("args", "stdin", "cause"),
    [
        (["send", "nobody", "hi"], b"", "'nobody' is no agent"),
        (["send", "x", " \n\u200b"], b"", "empty"),
        (["send", "x", "-"], b"a\nb\x1b[201~", "line 2 holds the control character U+001B"),
        (["send", "x", "-"], b"caf\xe9", "not valid UTF-8"),
        pytest.param(["send", "x", "-"], "é".encode() * 600_000, "over the limit", id="large"),
        (["start", "nothing"], b"", "unknown provider 'nothing'"),
        (["start", "demo", "--name", "a b"], b"", "cannot name an agent"),
        (["start", "demo", "--cwd", "/no/such"], b"", "no directory /no/such"),
        (["wait", "t-000000000000"], b"", "no turn t-000000000000"),
        (["wait", "caf\udce9"], b"", "is no agent"),
    ],
)
def test_bad_input_gets_one_clear_line(cli, args, stdin, cause):
    status, out, err = cli(*args, stdin=stdin)
    assert (status, out, err.count("\n")) == (2, "", 1) and cause in err


@pytest.mark.parametrize(
    ("line", "status", "lines"),
    [
        ("send {} - <&-", 2, 1),
        ("send {} hi >&-", 0, 0),
        ("send {} hi 2>&-", 0, 0),
        ("send {} hi 1</dev/null", 74, 1),
        ("events 1</dev/null", 74, 1),
    ],
)
def test_an_unusable_stream_is_not_a_failed_turn(cli, demo_agent, line, status, lines):
    script = f"{shlex.join(cli.argv)} {line.format(demo_agent.name)}"
    done = subprocess.run(script, shell=True, env=cli.env, capture_output=True, timeout=90)
    assert (done.returncode, done.stderr.count(b"\n")) == (status, lines)


def test_a_reader_that_has_gone_is_not_a_failed_turn(cli, demo_agent):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        argv = [*cli.argv, "send", demo_agent.name, "hi"]
        done = subprocess.run(argv, env=cli.env, stdout=pipe, stderr=subprocess.PIPE, timeout=90)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_listing_survives_a_narrow_encoding(cli, demo_agent):
    demo_agent.send("say 日本").wait(30)
    status, out, _ = cli("log", PYTHONIOENCODING="ascii")
    assert status == 0 and "say ??" in out


def fake(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


@pytest.mark.parametrize(("version", "cause"), [(None, "not on the PATH"), ("3.2a", "too old")])
@pytest.mark.parametrize("args", [["ls"], ["start", "demo"], ["send", "%1", "hi"], ["demo"]])
def test_no_usable_tmux_gets_one_clear_line(cli, tmp_path, version, cause, args):
    if version:
        fake(tmp_path, "tmux", f"echo tmux {version}")
    status, _, err = cli(*args, PATH=str(tmp_path))
    assert (status, err.count("\n")) == (2, 1) and cause in err


def test_a_missing_binary_and_a_failed_launch_say_so(guard, cli, tmp_path):
    guard.agents()
    assert cli("start", "claude", PATH=str(tmp_path))[::2] == (
        2,
        "tmuxguard: claude is not on the PATH; install it first\n",
    )
    fake(tmp_path, "claude", "echo 'unknown option --nope'; exit 0")
    status, _, err = cli("start", "claude", PATH=f"{tmp_path}:{Path(sys.executable).parent}")
    assert status == 5 and "unknown option --nope" in err


@pytest.mark.parametrize(
    ("file", "env", "cause"),
    [
        ("celing = 5", {}, "unknown setting celing"),
        ('ceiling = "soon"', {}, "ceiling in"),
        ("ceiling = ", {}, "cannot read the settings"),
        ("", {"TMUXGUARD_LINK": "wire"}, "TMUXGUARD_LINK: 'wire'"),
        ("", {"TMUXGUARD_CELING": "5"}, "unknown setting TMUXGUARD_CELING"),
    ],
)
@pytest.mark.parametrize("running", [True, False])
def test_a_wrong_setting_is_named(guard, cli, file, env, cause, running):
    if running:
        guard.agents()
    guard.channel.instance.config.write_text(file)
    status, _, err = cli("ls", "--json", **env)
    assert (status, err.count("\n")) == (0, 1) and cause in err


def test_a_variable_overrides_the_file_for_its_caller_alone(guard, cli):
    guard.channel.instance.config.write_bytes('\ufeff\r\nceiling = "1h"\r\n'.encode())
    assert cli("run", "demo", "hang", TMUXGUARD_CEILING="1s")[0] == 7
    assert cli("run", "demo", "work 2") == (0, "Worked for 2 s.\n", "")
