"""`attach` and the dashboard in real tmux."""

import os
import re
import shlex
import signal

import psutil
import pytest

from tests.rig import eventually
from tests.test_remote import box  # noqa: F401
from tmuxguard.providers import get_provider

DEMO = shlex.join(get_provider("demo").launch([]).argv)


@pytest.fixture(params=["started", "adopted"])
def pair(request, guard, tmux):
    """Two agents in two windows of one session."""
    if request.param == "started":
        agents = [guard.start("demo", name=name) for name in ("one", "two")]
    else:
        agents = [tmux.adopt(), tmux.found(tmux("new-window", "-dPF#{pane_id}", DEMO).strip())]
    for agent, word in zip(agents, ("first", "second"), strict=True):
        agent.send(f"say I am the {word}").wait()
    return agents


def viewers(tmux, agent):
    return re.findall("view-.*", tmux("list-sessions", "-F#S", socket=agent.info.server))


def test_two_viewers_each_keep_their_own_agent(pair, tmux, cli, terminal):
    one = terminal(*cli.argv, "attach", pair[0].name)
    one.shows("I am the first")
    two = terminal(*cli.argv, "dash")
    two.shows(r"^> ")
    two.press("j", "Enter")
    two.shows(r"^  I am the second")
    for viewer, agent in zip((one, two), pair, strict=True):
        viewer.press(f"say typed at {agent.name}", "Enter")
        viewer.shows(f"^  typed at {agent.name}")
        eventually(lambda agent=agent: agent.refresh().last_reply == f"typed at {agent.name}")
    for viewer in (one, two):
        viewer.press("C-b", "d")
    one.shows("ended with 0")
    two.shows(f"reply +typed at {pair[1].name}")
    eventually(lambda: not viewers(tmux, pair[0]))
    two.press("q")
    two.shows("ended with 0")
    assert [agent.refresh().process_state for agent in pair] == ["live", "live"]


def test_a_viewer_is_not_handed_to_another_agent_when_its_own_stops(guard, cli, terminal):
    guard.start("demo", name="other")
    agent = guard.start("demo", name="mine")
    viewer = terminal(*cli.argv, "attach", "mine")
    viewer.shows("Ask for anything")
    agent.stop()
    viewer.shows("ended with 0")


def test_inside_tmux_a_jump_moves_the_client_or_nests(guard, tmux, cli, terminal):
    tmux.adopt().send("say I was adopted").wait()
    guard.start("demo", name="started")
    tmux.open(shlex.join([*cli.argv, "dash"]), "-s", "desk")
    client = terminal("tmux", "-S", tmux.socket, "attach", "-t", "desk")
    client.shows(r"^>  demo@.*\n   started")
    client.press("Enter")
    client.shows("^  I was adopted")
    client.press("C-b", "L")
    client.shows("x stop")
    client.press("j", "Enter")
    client.shows("Ctrl-b Ctrl-b d leaves")
    client.press("C-b", "C-b", "d")
    client.shows("x stop")


def test_another_machine_is_shown_visited_lost_and_found(box, demo_agent, cli, terminal):  # noqa: F811
    box.there.start("demo", name="far").send("say Seen from afar").wait()
    hosts = [f"--host={name}" for name in ("silent", "box", "local")]
    person = terminal(cli.argv[0], "dash", *hosts)
    person.shows(r"far +box +demo +idle.*\n.  demo +local +demo +idle")
    person.press("g")
    person.shows("^│ +Seen from afar")
    person.press("Enter")
    person.shows("^  Seen from afar")
    person.press("C-b", "d")
    person.shows("x stop")
    box.wire.down = True
    box.wire.cut()
    person.shows(r"(?s)box is down.*far +box +demo +down")
    box.wire.down = False
    person.shows(r"(?s)far +box +demo +idle.*│ +Seen from afar")
    person.press("q")
    person.shows("ended with 0")


def test_without_colour_and_with_keys_typed_ahead(demo_agent, cli, terminal):
    person = terminal("NO_COLOR=1", *cli.argv, "dash")
    person.shows("^>  demo .*idle")
    person.press("s", "ask quit six exits", "Enter")
    person.shows(r"^>\* demo .*blocked")
    person.shows("^│ quit six exits")
    assert not re.search(r"\x1b\[(\d+;)*([349][0-8]|10\d)[;m]", person.screen("-e"))


@pytest.mark.parametrize("away", [False, True], ids=["at the list", "in a pane"])
def test_a_signal_gives_the_terminal_back(demo_agent, cli, terminal, away):
    person = terminal(*cli.argv, "dash")
    person.shows("^>  demo")
    if away:
        person.press("Enter")
        person.shows("Ctrl-b d leaves")
    os.kill(psutil.Process(person.shell).children()[0].pid, signal.SIGTERM)
    person.shows("ended with 143")
    assert person.tmux("display", "-p", "#{alternate_on}#{mouse_any_flag}") == "00\n"


def test_a_stray_sigcont_starts_no_second_reader_of_the_terminal(demo_agent, cli, terminal):
    person = terminal(*cli.argv, "dash")
    person.shows("Ask for anything")
    (dash,) = psutil.Process(person.shell).children()
    threads = dash.num_threads()
    dash.send_signal(signal.SIGCONT)
    demo_agent.send("ask")
    person.shows("blocked")
    assert dash.num_threads() <= threads


def test_the_dashboard_refuses_a_pipe(cli):
    status, _, said = cli("dash")
    assert (status, "needs a terminal" in said) == (2, True)
