"""The dashboard, driven by Textual's pilot, on a real daemon with stand-in agents."""

import asyncio
import os
import re
import signal
import time
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from tests.rig import eventually, steady
from tmuxguard import AsyncGuard
from tmuxguard.core.errors import UnavailableError
from tmuxguard.core.values import Dialog, DialogKind, State
from tmuxguard.daemon.operations.branches import branch_of
from tmuxguard.dashboard import hosts
from tmuxguard.dashboard.app import Dashboard
from tmuxguard.dashboard.history import History
from tmuxguard.dashboard.preview import fit
from tmuxguard.screen import read_capture

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Person:
    def __init__(self, pilot):
        self.app, self.pilot, self.press = pilot.app, pilot, pilot.press

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.strips)

    async def until(self, check):
        deadline = time.monotonic() + 30
        while not (value := check()):
            assert time.monotonic() < deadline, self.screen
            await asyncio.sleep(0.03)
        return value

    async def sees(self, pattern):
        return await self.until(lambda: re.search(pattern, self.screen, re.M))

    async def loses(self, pattern):
        await self.until(lambda: not re.search(pattern, self.screen, re.M))

    async def types(self, text):
        await self.press(*text)


@asynccontextmanager
async def dashboard(*guards, size=(80, 24)):
    app = Dashboard(guards or [AsyncGuard()])
    async with app.run_test(size=size, notifications=True) as pilot:
        yield Person(pilot)


class Listed(AsyncGuard):
    """A guard whose listing is the test's own."""

    def __init__(self, rows, host=None):
        super().__init__()
        self.rows, self.host, self.down = rows, host, False

    async def watch(self):
        sent = None
        while not self.down:
            if sent is not self.rows:
                yield (sent := self.rows)
            await asyncio.sleep(0.02)
        raise UnavailableError("no route")


async def test_with_no_agents_it_says_how_to_start_one_and_starts_it(guard, tmp_path):
    async with dashboard() as person:
        await person.sees("tmuxguard start")
        await person.sees("s send a answer i interrupt . jump n start x stop / filter e explain q")
        await person.press("n", *"nope", "enter")
        await person.sees("unknown provider 'nope'")
        await person.press("ctrl+u", *"demo", "tab", *"api", "tab", *str(tmp_path), "enter")
        await person.sees(r"^>  api +demo +idle")
    assert [(a.name, a.cwd) for a in guard.agents()] == [("api", str(tmp_path))]


async def test_a_wrong_setting_is_shown(guard):
    guard.channel.instance.config.write_text("celing = 5")
    async with dashboard() as person:
        await person.sees("unknown setting celing")


async def test_a_row_tells_all_about_an_agent(guard, tmp_path):
    (folder := tmp_path / "shop" / ".git").mkdir(parents=True)
    (folder / "HEAD").write_text("ref: refs/heads/fix/cart\n")
    agent = guard.start("demo", name="api", cwd=folder.parent)
    agent.send("work 0.3").wait()
    async with dashboard(size=(160, 40)) as person:
        await person.sees(r"api +demo +idle +\d+s .*▄.* shop:fix/cart +work 0.3 +Worked for 0.3 s")
        agent.send("hang")
        agent.send("say later")
        await person.sees(r"api +demo +busy +\d+s +1 .* hang +$")
        await person.sees("1 queued, waiting on turn")


async def test_those_that_need_a_person_come_first_and_the_selection_stays(guard):
    agents = {name: guard.start("demo", name=name) for name in "abcd"}
    async with dashboard() as person:
        await person.sees("^>  a ")
        agents["b"].send("say done")
        await person.sees(r"\* b .*finished")
        agents["d"].send("ask")
        await person.sees(r"^ \* d .*blocked.*\n \* b .*finished.*\n>  a .*\n   c ")
        await person.sees("2 need you")
        await person.press("up", "m")
        await person.sees(r"^ \* d .*\n   a .*\n>  b .*idle")


async def test_it_sends_answers_interrupts_and_explains(guard, either):
    async with dashboard() as person:
        await person.sees(r"^> .* idle")
        await person.press("s", "enter")
        await person.sees("the text is empty")
        await person.press(*"ask make", "ctrl+j", *"it", "enter")
        await person.sees("blocked")
        await person.press("a")
        await person.sees(r"> 1\. Yes")
        await person.press("down")
        await person.sees(r"> 2\. No")
        await person.press("enter")
        await person.sees("reply +Declined")
        await person.loses(" asks ─")
        either.send("hang")
        await person.sees(r"^> .* busy")
        await person.press("e")
        await person.sees(r"rule +\w")
        await person.press("escape", "i")
        await person.sees(r"^>  .* idle[^$]*Interrupted")
    ends = [(turn.prompt, turn.completion.status) for turn in guard.log()]
    assert ends == [("ask make\nit", "completed"), ("hang", "interrupted")]


async def test_an_answer_never_reaches_a_later_dialog(demo_agent):
    demo_agent.send("ask ls")
    async with dashboard() as person:
        await person.sees("blocked")
        await person.press("a")
        await person.sees(r"> 1\. Yes")
        demo_agent.answer("no")
        demo_agent.send("ask rm -rf /")
        await person.until(lambda: (now := demo_agent.refresh().dialog) and "rm" in now.detail)
        await person.press("1")
        await person.sees("the dialog is now")
    assert demo_agent.refresh().state == "blocked"


async def test_a_usage_limit_shows_with_its_reset(demo_agent):
    demo_agent.send("limit 3600")
    async with dashboard() as person:
        await person.sees("limited .*usage limit")


async def test_stopping_is_confirmed_and_spares_a_turn_that_began_meanwhile(demo_agent):
    async with dashboard() as person:
        await person.sees("^> .* idle")
        await person.press("x", "enter", "n")
        await person.loses("Stop demo")
        await person.press("x")
        demo_agent.send("hang")
        await person.until(lambda: demo_agent.refresh().state == "busy")
        await person.press("y")
        await person.sees("--force")
        await person.press("escape")
        await person.sees("^> .* busy")
        await person.press("x")
        await person.sees("middle of a turn")
        await person.press("y")
        await person.sees("^>.* exited")


async def test_a_headless_run_is_listed_and_can_be_interrupted(guard):
    turn = guard.run("demo", "hang")
    async with dashboard() as person:
        await person.sees(r"^>  run-\w+ +demo +busy")
        await person.press("enter")
        await person.sees("is a headless run")
        await person.press("s", *"also fix", "enter")
        await person.sees("also fix[^$]*is a headless run")
        assert turn.refresh().completion is None
        await person.press("escape", "i")
        await person.sees(r"^>  run-\w+ +demo +interrupted")
    assert turn.wait().status == "interrupted"


async def test_a_run_that_went_wrong_needs_a_person_until_it_is_dismissed(guard):
    guard.run("demo", "hang")
    [run] = eventually(lambda: [row for row in guard.agents() if row.pid])
    async with dashboard() as person:
        await person.sees(r"^>  run-\w+ +demo +busy")
        os.kill(run.pid, signal.SIGKILL)
        await person.sees(r"1 needs you[^$]*^>\* run-\w+ +demo +exited")
        await person.press("e")
        await person.sees("rule")
        await person.press("escape", "m")
        await person.sees("No agents")


async def test_when_the_selected_row_goes_no_key_hits_its_neighbour(demo_agent):
    turn = demo_agent.send("hang")
    listed = Listed([replace(demo_agent.info, id="a-0", name="brief"), demo_agent.info])
    async with dashboard(listed) as person:
        await person.sees("^>  brief")
        listed.rows = [demo_agent.info]
        await person.loses("brief")
        await person.press("i")
        await person.sees("Select an agent")
        assert turn.refresh().completion is None
        await person.press("down", "i")
        await person.until(lambda: turn.refresh().completion)


async def test_long_names_keep_the_ends_that_tell_them_apart(demo_agent):
    names = ("api-server-frontend-1", "api-server-frontend-2")
    async with dashboard(Listed([replace(demo_agent.info, id=n, name=n) for n in names])) as person:
        await person.sees(r"api-s\S*nd-1 .*\n.*api-s\S*nd-2 ")


async def test_the_preview_is_live_and_in_colour_and_watching_changes_nothing(guard, either):
    either.send("say all green")
    async with dashboard() as person:
        await person.sees(r"^│ +all green")
        await person.sees("finished")
        shown = [s for strip in person.strips for s in strip if strip.text.startswith("│")]
        assert {s.style.color.number for s in shown if s.text.strip() == "all green"} == {2}
        seq = guard.daemon_status().seq
    async with dashboard() as person:
        await person.sees(r"^│ +all green")
    assert guard.daemon_status().seq == seq
    assert either.refresh().attention


async def test_screens_come_with_output_and_end_with_the_agent(tmux, either):
    screens = either.screens()
    assert "Ask for anything" in next(screens)
    tmux.on(either, "send-keys", "-l", "a draft")
    assert any("> a draft" in screen for screen in screens)
    either.stop()
    assert len(list(screens)) < 10


async def test_a_pane_whose_pipe_is_taken_is_previewed_too(tmux):
    agent = tmux.adopt()
    tmux.on(agent, "pipe-pane", "cat > /dev/null")
    async with dashboard() as person:
        await person.sees("Ask for anything")
        await asyncio.sleep(0.5)
        tmux.on(agent, "send-keys", "-l", "unheard")
        await person.sees("^│> unheard")


async def test_a_silent_pane_is_not_captured_for_its_viewer(tmux, demo_agent):
    def captures():
        return len(tmux("show", "-gqv", "@looks", socket=demo_agent.info.server).strip())

    tmux("set-hook", "-g", "after-capture-pane", "set -ga @looks x", socket=demo_agent.info.server)
    async with dashboard() as person:
        await person.sees("Ask for anything")
        before = await asyncio.to_thread(steady, captures)
        await asyncio.sleep(2)
        assert captures() == before > 0


async def test_agents_text_is_never_markup_or_escape_codes(demo_agent):
    nasty = "[/x][b]\x1b]0;t\x07\ud83d\u202eend"
    dialog = Dialog(DialogKind.QUESTION, nasty, nasty, (nasty, "[red]"), selected=0)
    fields = dict.fromkeys(("name", "cwd", "last_prompt", "last_reply"), nasty)
    rows = [replace(demo_agent.info, **fields, state=State.BLOCKED, dialog=dialog)]
    literally = re.escape(r"[/x][b]\x1b]0;t\x07?end")
    async with dashboard(Listed(rows), size=(200, 40)) as person:
        for keys, before in [("", "prompt "), ("s", "Send to "), ("x", "Stop "), ("a", r"1\. ")]:
            await person.types(keys)
            await person.sees(before + literally)
            assert not re.search("[\x1b\x07\ud83d\u202e]", person.screen)
            await person.press("escape")
        await person.press("i")
        await person.sees(literally + " was in no turn")


async def test_200_agents_can_be_scrolled_filtered_and_clicked(demo_agent):
    rows = [replace(demo_agent.info, id=f"a-{n}", name=f"agent-{n}") for n in range(200)]
    async with dashboard(Listed(rows[::-1])) as person:
        await person.sees(r"^>  agent-0 .*\n   agent-1 .*\n   agent-2 ")
        await person.press("end")
        await person.sees(r"^>  agent-199 ")
        await person.press("/", *"idle t-12")
        await person.sees(r"NAME.*\n.  agent-12 .*\n.  agent-120 ")
        await person.press("enter", "home")
        await person.pilot.click(offset=(5, 4))
        await person.sees(r"^>  agent-121 ")
        await person.press("/", "end", *"qx")
        await person.sees("No agent matches")
        await person.press("escape")
        await person.sees(r"agent-0 ")


async def test_a_host_that_is_down_holds_up_no_other_and_is_retried(demo_agent, monkeypatch):
    monkeypatch.setattr(hosts, "RETRY_AFTER", 0.05)
    far = Listed([replace(demo_agent.info, name="far")], host="build")
    far.down = True
    async with dashboard(far, AsyncGuard()) as person:
        await person.sees("build is down, retrying: no route")
        await person.sees("demo +local +demo +idle")
        far.down = False
        await person.sees("far +build +demo +idle")
        await person.loses("is down")
        far.down = True
        await person.sees("far +build +demo +down")


async def test_following_a_host_ends_though_it_is_cancelled_as_it_fails(monkeypatch):
    class Failing(AsyncGuard):
        async def watch(self):
            yield []
            await asyncio.Event().wait()

        async def daemon_status(self):
            following.cancel()
            self.daemon_status = asyncio.Event().wait
            raise UnavailableError("no route")

        async def branches(self):
            yield {}

    monkeypatch.setattr(hosts, "RETRY_AFTER", 0)
    following = asyncio.create_task(hosts.Host(Failing(), lambda: None).follow())
    assert (await asyncio.wait([following], timeout=10))[0]


async def test_it_reconnects_when_the_daemon_dies(guard, demo_agent):
    async with dashboard() as person:
        await person.sees("Ask for anything")
        os.kill(guard.daemon_status().pid, signal.SIGKILL)
        await person.press("s", *"say back again", "enter")
        await person.sees(r"^│ +back again")
        await person.sees("reply +back again")


async def test_history_begins_near_the_end_of_the_journal(guard, demo_agent, monkeypatch):
    asked = []

    class Noting(AsyncGuard):
        def event_records(self, since=0, *, follow=False):
            asked.append(since)
            return super().event_records(since, follow=follow)

    demo_agent.send("work 0.1").wait()
    monkeypatch.setattr(hosts, "BACKLOG", 2)
    async with dashboard(Noting()) as person:
        assert await person.until(lambda: asked) == [guard.daemon_status().seq - 2]


def test_a_strip_keeps_the_briefest_dialog():
    history = History()
    for moment, state in [(25, "idle"), (31, "busy"), (52, "blocked"), (52.1, "busy")]:
        history.add(moment, State(state))
    strip = history.strip((61, State.IDLE), now=75, span=70, cells=7)
    assert strip == [None, "idle", "busy", "busy", "blocked", "busy", "idle"]


def test_a_wide_tall_pane_is_fitted_without_losing_words():
    rows = ["one two three four five six", *[""] * 20, "╭" + "─" * 60 + "╮", "a" + " " * 60 + "b"]
    lines = [line.plain.rstrip() for line in fit(read_capture("\n".join(rows)), 20, 6)]
    assert lines == ["one two three four", "five six", "", f"╭{'─' * 18}╮", f"a{' ' * 18}b"]


def test_the_branch_is_found_from_a_subfolder_a_worktree_and_a_detached_head(tmp_path):
    for path, text in {
        "repo/.git/HEAD": "ref: refs/heads/main",
        "repo/.git/worktrees/w/HEAD": "0123456789" * 4,
        "w/.git": "gitdir: ../repo/.git/worktrees/w",
    }.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text + "\n")
    assert [branch_of(tmp_path / name) for name in ("repo/src", "w")] == ["main", "0123456"]
