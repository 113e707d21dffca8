"""Turns through the real daemon and real tmux, on the demo agent."""

import asyncio
import os
import shlex
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.rig import alive, eventually, steady
from tmuxguard import (
    AsyncGuard,
    BlockedError,
    Completion,
    NotFoundError,
    RefusedError,
    WaitTimeoutError,
)
from tmuxguard.instance import Instance
from tmuxguard.providers import get_provider

DEMO = shlex.join(get_provider("demo").launch([]).argv)


def completions(guard):
    return [event for event in guard.events() if isinstance(event, Completion)]


def until(agent, **fields):
    eventually(lambda: fields.items() <= vars(agent.refresh()).items())


def running(turn):
    eventually(lambda: turn.refresh().phase == "running")
    return turn


def asking(agent):
    """A turn that stays open until its dialog is answered, and then completes."""
    turn = agent.send("ask")
    until(agent, state="blocked")
    return turn


def test_each_turn_ends_once_and_the_pane_stays_live(guard, either):
    turns = [either.send(f"say {n}") for n in range(3)]
    assert [turn.wait(30).reply for turn in turns] == ["0", "1", "2"]
    assert [event.turn for event in completions(guard)] == [turn.id for turn in turns]
    info = either.refresh()
    assert (info.state, info.process_state, info.foreground_turn.busy) == ("idle", "live", False)


def test_the_async_library_is_the_same(guard):
    async def main():
        async with AsyncGuard(guard.channel.server, home=guard.channel.instance.home) as client:
            agents = await asyncio.gather(*(client.start("demo") for _ in range(3)))
            turns = [await agent.send(f"say {agent.name}") for agent in agents]
            return [result.reply for result in await asyncio.gather(*(t.wait(30) for t in turns))]

    assert sorted(asyncio.run(main())) == ["demo", "demo-2", "demo-3"]


def test_text_arrives_as_written(either):
    for text in ("a;", "#{pane_id} $HOME ~ \\", "%end 1 2 1\n%exit", "⚠️ 日本語\té", "x" * 10**6):
        assert either.send(f"say {text}").wait(60).reply == text


def test_an_idle_pane_is_never_captured(guard, either):
    either.send("say hi").wait(30)
    before = steady(lambda: guard.explain(either.name).captures)
    time.sleep(2.5)
    assert guard.explain(either.name).captures == before > 0


@pytest.mark.parametrize(
    ("prompt", "state", "key", "status", "reply"),
    [
        ("hang", "busy", "Escape", "interrupted", ""),
        ("ask", "blocked", "Enter", "completed", "Approved."),
    ],
)
def test_a_persons_turn_ends_also_if_it_began_before_the_pane_was_found(
    guard, tmux, prompt, state, key, status, reply
):
    pane = tmux.open()
    eventually(lambda: "Ask for anything" in tmux("capture-pane", "-p", "-t", pane))
    tmux("send-keys", "-t", pane, prompt, "Enter")
    eventually(lambda: f"  > {prompt}" in tmux("capture-pane", "-p", "-t", pane))
    eventually(lambda: [(r.state, r.last_prompt) for r in guard.agents()] == [(state, prompt)])
    tmux("send-keys", "-t", pane, key)
    [done] = eventually(lambda: completions(guard))
    assert (done.origin, done.prompt, done.status, done.reply) == ("human", prompt, status, reply)
    assert guard.agent(pane).info.attention


def test_a_failure_asks_for_attention_until_a_person_looks_and_our_interrupt_for_none(demo_agent):
    demo_agent.send("fail").wait(30)
    assert demo_agent.refresh().attention
    demo_agent.peek()
    assert not demo_agent.refresh().attention
    demo_agent.send("hang")
    eventually(lambda: "Working" in demo_agent.peek())
    demo_agent.interrupt()
    assert not demo_agent.refresh().attention


def test_a_follower_from_beyond_the_journals_end_misses_nothing_new(guard, demo_agent):
    followed = []

    def follow():
        for event in guard.events(10**6, follow=True):
            followed.append(event)
            if event.type == "agent_exited":
                return

    with ThreadPoolExecutor() as pool:
        following = pool.submit(follow)
        # Only an event shows that the follower has subscribed.
        eventually(lambda: demo_agent.send("say hello").wait(30) and followed)
        turn = demo_agent.send("say new")
        turn.wait(30)
        demo_agent.stop()
        following.result(30)
    assert followed == list(guard.events(followed[0].seq - 1))[: len(followed)]
    assert turn.wait() in followed


def test_a_sender_that_gives_up_withdraws_only_what_was_not_typed(guard, either):
    typed, held = either.send("hang"), either.send("say later", idempotency_key="k")
    until(either, state="busy")
    for turn in (typed, held):
        with pytest.raises(WaitTimeoutError):
            turn.wait(0.2, withdraw=True)
    assert [(event.turn, event.status) for event in completions(guard)] == [(held.id, "cancelled")]
    assert either.interrupt().status == "interrupted"
    assert either.send("say later", idempotency_key="k").wait(30).reply == "later"


def test_a_turn_that_two_senders_share_is_withdrawn_by_neither(demo_agent):
    running(demo_agent.send("hang"))
    patient, hasty = (demo_agent.send("say both", idempotency_key="k") for _ in range(2))
    with pytest.raises(WaitTimeoutError):
        hasty.wait(0.1, withdraw=True)
    demo_agent.interrupt()
    assert patient.wait(30).reply == "both"


def test_a_runs_key_is_refused_for_another_provider(guard):
    guard.run("demo", "say once", idempotency_key="k").wait(30)
    with pytest.raises(RefusedError, match="used for the provider demo"):
        guard.run("codex", "say once", idempotency_key="k")


def test_an_agent_that_takes_the_terminal_from_a_suspended_one_is_found(guard, tmux):
    pane = tmux.open("bash --norc")
    tmux("send-keys", "-t", pane, DEMO, "Enter")
    os.kill(first := tmux.found(pane).info.pid, signal.SIGSTOP)
    eventually(lambda: "Stopped" in tmux("capture-pane", "-p", "-t", pane))
    tmux("send-keys", "-t", pane, DEMO, "Enter")
    eventually(lambda: guard.agent(pane).info.pid != first)
    assert guard.send(pane, "say second").wait(30).reply == "second"


def test_every_spelling_of_a_home_is_one_instance(tmp_path):
    (home := tmp_path / ("long" * 30)).mkdir()
    (tmp_path / "link").symlink_to(home)
    assert len({Instance(path).socket for path in (home, home / "a/..", tmp_path / "link")}) == 1


def test_a_key_gives_the_same_turn_and_refuses_other_text(demo_agent):
    first = demo_agent.send("say once", idempotency_key="k")
    first.wait(30)
    assert demo_agent.send("say once", idempotency_key="k").id == first.id
    with pytest.raises(RefusedError, match="other text"):
        demo_agent.send("say twice", idempotency_key="k")


def test_a_dialog_is_data_and_only_the_right_answer_answers_it(either):
    turn = either.send("ask make deploy")
    with pytest.raises(BlockedError) as blocked:
        turn.wait(30)
    dialog = blocked.value.dialog
    assert (dialog.kind, dialog.detail, dialog.options) == (
        "permission",
        "make deploy",
        ("Yes", "No"),
    )
    for option, options in ((3, {}), ("maybe", {}), (1, {"dialog": "d-0"}), (1, {"as_text": True})):
        with pytest.raises(RefusedError, match="nothing was typed"):
            either.answer(option, **options)
    either.answer("no", dialog=dialog.id)
    assert turn.wait(30).reply == "Declined."
    with pytest.raises(RefusedError, match="no dialog"):
        either.answer(1)


@pytest.mark.parametrize(
    ("hold", "begin", "end"),
    [
        ("draft", ["send-keys", "mine"], ["send-keys", "C-c"]),
        ("copy_mode", ["copy-mode"], ["send-keys", "-X", "cancel"]),
        ("input_off", ["select-pane", "-d"], ["select-pane", "-e"]),
    ],
)
def test_people_come_first(tmux, either, hold, begin, end):
    tmux.on(either, *begin)
    if hold == "draft":
        until(either, draft=True)
    turn = either.send("say after")
    until(either, waiting_on=hold, queued=1)
    time.sleep(1)
    assert turn.refresh().phase == "queued"
    tmux.on(either, *end)
    assert turn.wait(30).reply == "after"
    assert tmux("list-buffers", socket=either.info.server) == ""


def test_synchronized_panes_get_none_of_our_keys(tmux, tmp_path):
    agent = tmux.adopt()
    tmux.on(agent, "split-window", "-dl3", f"stty raw; exec cat > {tmp_path}/leak")
    tmux.on(agent, "set", "-w", "synchronize-panes", "on")
    eventually((tmp_path / "leak").exists)
    agent.send("hang")
    until(agent, state="busy")
    assert agent.interrupt().status == "interrupted"
    assert agent.send("say hi").wait(30).reply == "hi"
    assert (tmp_path / "leak").read_bytes() == b""


def test_a_suspended_agents_shell_gets_nothing(tmux):
    pane = tmux.open("bash --norc")
    tmux("send-keys", "-t", pane, f"env A=1 {DEMO}", "Enter")
    agent = tmux.found(pane)
    os.kill(agent.info.pid, signal.SIGSTOP)
    eventually(lambda: "Stopped" in tmux("capture-pane", "-p", "-t", pane))
    turn = agent.send("say woken")
    until(agent, waiting_on="suspended")
    assert "woken" not in agent.peek()
    tmux("send-keys", "-t", pane, "C-j", "fg", "C-j")
    assert turn.wait(30).reply == "woken"


def test_a_stalled_turn_is_reported_once_and_explained(guard, either):
    turn = either.send("hang", stall_after=1)
    until(either, stalled=True)
    told = guard.explain(turn.id)
    assert told.rule == "the signal says working" and told.since_progress >= 1
    assert either.info.pid in [process.pid for process in told.processes]
    time.sleep(2)
    assert [event.turn for event in guard.events() if event.type == "turn_stalled"] == [turn.id]


def test_a_ceiling_ends_the_turn_and_leaves_the_pane_usable(either):
    assert either.send("hang", ceiling=1).wait(30).status == "timed_out"
    assert either.send("say next").wait(30).reply == "next"


def test_a_dead_agent_ends_its_turns_and_stays_listed(guard, either):
    running, queued = either.send("hang"), either.send("say never")
    eventually(lambda: running.refresh().phase == "running")
    os.kill(either.info.pid, signal.SIGKILL)
    assert [turn.wait(30).status for turn in (running, queued)] == ["exited", "undelivered"]
    assert [(row.state, row.process_state) for row in guard.agents()] == [("exited", "exited")]
    with pytest.raises(RefusedError, match="has exited"):
        either.send("say hi")


def test_stopping_a_busy_agent_takes_force_and_leaves_the_users_shell(tmux):
    pane = tmux.open("bash --norc")
    tmux("send-keys", "-t", pane, "sleep 600 &", "Enter", DEMO, "Enter")
    agent = tmux.found(pane)
    shell = int(tmux.on(agent, "display", "-p", "#{pane_pid}"))
    turn, queued = agent.send("hang"), agent.send("say never")
    until(agent, state="busy")
    with pytest.raises(RefusedError, match="--force"):
        agent.stop()
    agent.stop(force=True)
    assert [t.wait(30).status for t in (turn, queued)] == ["interrupted", "undelivered"]
    assert not alive(agent.info.pid) and alive(shell)
    tmux("send-keys", "-t", pane, "C-j", "jobs; kill %1", "C-j")
    eventually(lambda: "Running" in tmux("capture-pane", "-p", "-t", pane))


def test_targets_name_agents_exactly_and_a_crowded_one_is_refused(guard, tmux):
    first = tmux.adopt(None, "-s", "work")
    for target in ("work", "work:0", "work:0.0", first.pane):
        assert guard.agent(target).name == first.name
    second = tmux.found(tmux("split-window", "-P", "-F#{pane_id}", "-t", "work", DEMO).strip())
    assert guard.agent("work:0.1").name == second.name
    with pytest.raises(RefusedError, match="several agents"):
        guard.agent("work")
    for target in ("wor", "%99", "work:7", "", "a; kill-server"):
        with pytest.raises(NotFoundError):
            guard.agent(target)


def test_an_agent_behind_a_slow_launcher_is_found_with_no_listing(guard, tmux):
    agent = get_provider("demo").launch([]).argv
    script = f"import subprocess, time; time.sleep(6); subprocess.run({agent!r})"
    tmux.open("exec " + shlex.join([sys.executable, "-c", script]))
    guard.agents()
    eventually(lambda: [event for event in guard.events() if event.type == "agent_found"])


def test_callers_that_reuse_at_once_share_one_agent(guard):
    async def race():
        client = AsyncGuard(guard.channel.server, home=guard.channel.instance.home)
        return await asyncio.gather(*(client.start("demo", reuse=True) for _ in range(3)))

    guard.agents()
    assert [agent.name for agent in asyncio.run(race())] == ["demo"] * 3


def test_a_name_is_taken_once_unless_reused(guard):
    first = guard.start("demo", name="api")
    with pytest.raises(RefusedError, match="already named api"):
        guard.start("demo", name="api")
    assert guard.start("demo", name="api", reuse=True).info.id == first.info.id
    first.stop()
    assert guard.start("demo", name="api").send("say new").wait(30).reply == "new"
