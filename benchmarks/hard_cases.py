"""What each controller does when a turn is not plain. Every case gets a new Claude Code."""

import itertools
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from benchmarks.figures import Json
from benchmarks.peers import ANSWERS_WITHIN, FAILURES, PINS, Answer, Controller, start_peer
from benchmarks.stage import Stage, stage, tmux
from tests.rig import alive, eventually
from tmuxguard import Status, WaitTimeoutError

EARLIER = "the-earlier-reply"
DRAFT = "half a thought"
AT_ONCE = 4  # the cases mostly wait


class Ours(Controller):
    def __init__(self, here: Stage) -> None:
        self._agent = here.start()
        self.socket = Path(self._agent.info.server or "")

    def ask(self, prompt: str) -> Answer:
        try:
            done = self._agent.send(prompt).wait(ANSWERS_WITHIN)
        except WaitTimeoutError:
            raise TimeoutError from None
        return Answer(done.status is Status.COMPLETED, done.reply)

    def stop(self) -> None:
        self._agent.stop()


def api_error(_: Stage, controller: Controller) -> str:
    return _ending(controller, "Go on <<fail 400 9>>")


def escape(here: Stage, controller: Controller) -> str:
    prompt = "Go on <<words 600 60>>"
    with ThreadPoolExecutor() as pool:
        ending = pool.submit(_ending, controller, prompt)
        eventually(lambda: prompt in here.bench.prompts())
        time.sleep(1)
        _press(controller, "Escape")
        return ending.result()


def draft(here: Stage, controller: Controller) -> str:
    _press(controller, "-l", DRAFT)
    time.sleep(1)
    _ending(controller, "Go on")
    if any(DRAFT in prompt for prompt in here.bench.prompts()):
        return "submits the draft"
    screen = tmux(controller.socket, "capture-pane", "-p", "-t", _pane(controller))
    return "**keeps the draft**" if DRAFT in screen else "loses the draft"


def setsid_child(here: Stage, controller: Controller) -> str:
    controller.ask("Go on <<shell (setsid sleep 600 >/dev/null 2>&1 & echo $! >orphan); true>>")
    pid = (here.bench.project / "orphan").read_text()
    assert alive(pid), "the child did not start"
    controller.stop()
    time.sleep(3)
    return "leaves it running" if alive(pid) else "**ends it**"


CASES: dict[str, Callable[[Stage, Controller], str]] = {
    "The API returns an error": api_error,
    "A person presses Escape": escape,
    "A person has typed a draft": draft,
    "Stop, with a `setsid` child": setsid_child,
}


def measure() -> Json:
    names = ["tmuxguard", *PINS]
    with ProcessPoolExecutor(AT_ONCE) as pool:
        runs = {pair: pool.submit(attempt, *pair) for pair in itertools.product(CASES, names)}
        return {case: {name: runs[case, name].result() for name in names} for case in CASES}


def attempt(case: str, name: str) -> str:
    with stage("claude") as here:
        try:
            controller = Ours(here) if name == "tmuxguard" else start_peer(here, name)
            plain = controller.ask(f"Go on <<say {EARLIER}>>")
            assert EARLIER in plain.reply, "a plain turn failed"
            return CASES[case](here, controller)
        except FAILURES as error:
            return f"not measured: {error}"


def _ending(controller: Controller, prompt: str) -> str:
    """How it reports a turn that did not complete."""
    try:
        ok, reply = controller.ask(prompt)
    except TimeoutError:
        return f"no answer in {ANSWERS_WITHIN} s"
    except ChildProcessError:
        ok = False
    if not ok:
        return "**reports it**"
    if EARLIER in reply:
        return "a normal end, with the previous reply"
    return "a normal end, with the error as its reply" if "API Error" in reply else "a normal end"


def _pane(controller: Controller) -> str:
    """The newest, since some keep a first window of their own."""
    panes = tmux(controller.socket, "list-panes", "-aF", "#{pane_id}").split()
    return max(panes, key=lambda pane: int(pane[1:]))


def _press(controller: Controller, *keys: str) -> None:
    tmux(controller.socket, "send-keys", "-t", _pane(controller), *keys)
