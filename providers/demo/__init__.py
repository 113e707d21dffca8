"""The built-in stand-in agent, which needs no account. Also the example of a whole provider."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tmuxguard.core.codec import Json
from tmuxguard.core.values import ErrorKind, State, Status
from tmuxguard.core.witnesses import Conversation, End, Mark, Progress, Prompt, Traits, Verdict
from tmuxguard.providers.base import Launch, Provider
from tmuxguard.providers.signals import ProgramStatus, Signals
from tmuxguard.providers.transcript import AgentProcess, JsonlTranscript, Parser, Transcript
from tmuxguard.screen import Screen
from tmuxguard.screen.menus import find_menu, read_dialog
from tmuxguard.screen.shapes import digest, rules, typed_text

_PROGRAM = [sys.executable, "-I", "-S", str(Path(__file__).with_name("agent.py"))]


class DemoParser(Parser):
    """The transcript and the headless stream hold the same records."""

    def marks(self, record: Json) -> Iterator[Mark]:
        match record:
            case {"type": "start", "conversation": conversation}:
                yield Conversation(conversation)
            case {"type": "prompt", "text": text}:
                yield Prompt(text)
            case {"type": "step"}:
                yield Progress()
            case {"type": "end", "error": error, "resets_at": moment}:
                yield End(
                    Status.FAILED, None, error, kind=ErrorKind.USAGE_LIMIT, retry_at=int(moment)
                )
            case {"type": "end", "status": status}:
                yield End(Status(status), record.get("reply"), record.get("error"))


class DemoTranscript(JsonlTranscript):
    parser = DemoParser

    def candidates(self) -> tuple[list[Path], bool]:
        return [path for path in self.process.open_files() if path.suffix == ".jsonl"], True


class Demo(Provider):
    name = "demo"
    executable = "tmuxguard-demo-agent"
    tested_version = "built in"
    traits = Traits(flicker=0.02)
    script = r"/providers/demo/agent\.py$"
    not_interactive = frozenset({"--headless"})

    def classify(self, screen: Screen) -> Verdict:
        ruled = rules(screen)
        if not ruled:
            return Verdict(State.UNKNOWN if screen.bottom else State.STARTING, "no composer")
        below = screen.lines[ruled[-1] + 1 :]
        if menu := find_menu(below, screen.width, plain=False):
            return Verdict(State.BLOCKED, "a dialog", dialog=read_dialog(below[: menu.top], menu))
        if len(ruled) < 2 or not screen.lines[ruled[-2] + 1].startswith(">"):
            return Verdict(State.UNKNOWN, "no composer")
        top, bottom = ruled[-2:]
        activity = screen.lines[top - 1]
        return Verdict(
            State.BUSY if activity else State.IDLE,
            f"activity row {activity!r}" if activity else "a composer, and no activity above it",
            composer=True,
            draft=typed_text(screen, screen.rows[top + 1 : bottom], 2),
            content=digest(screen.lines[: top - 1]),
        )

    def launch(self, args: Sequence[str]) -> Launch:
        return Launch([*_PROGRAM, *args])

    def signals(self, process: AgentProcess) -> Signals:
        return ProgramStatus()

    def transcript(self, process: AgentProcess) -> Transcript:
        return DemoTranscript(process)

    def headless(
        self, args: Sequence[str], resume: str | None, env: Mapping[str, str], cwd: str
    ) -> Launch:
        return Launch([*_PROGRAM, "--headless", *(["--resume", resume] if resume else []), *args])

    def stream_parser(self) -> Parser:
        return DemoParser()


provider = Demo()
