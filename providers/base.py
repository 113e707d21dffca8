"""The interface between tmuxguard and one kind of agent. A provider knows nothing of tmux."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from tmuxguard.core.codec import Json
from tmuxguard.core.errors import RefusedError
from tmuxguard.core.values import Dialog, State
from tmuxguard.core.witnesses import Signal, Traits, Verdict
from tmuxguard.providers.signals import Signals
from tmuxguard.providers.transcript import AgentProcess, Parser, Transcript
from tmuxguard.screen import Screen

ESCAPE, CTRL_C, ENTER, TAB = "\x1b", "\x03", "\r", "\t"
UP, DOWN, RIGHT, LEFT = "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D"

_INTERPRETER = re.compile(r"node(js)?|bun|deno|python[\d.]*")
# Packagers put a script in a program's place, and move it to `.NAME-wrapped` or `NAME.real`.
_RENAMING = re.compile(r"^\.+|(-(un)?wrapped_*)+$|[.-](real|orig|bin|exe)$")


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    """Added to the caller's environment."""
    unset: Sequence[str] = ()
    """Taken out of it."""
    wished: Sequence[str] = ()
    """Flags for a pane that not every version has. Those that its `--help` lists go first."""


class Provider(ABC):
    name: str
    executable: str
    tested_version: str | None = None
    """None if it has never been run live."""
    traits = Traits()
    interrupt_keys: Sequence[str] = (ESCAPE,)
    clear_keys: Sequence[str] = (CTRL_C,)
    """Pressed only while the composer holds our own prompt."""
    script: str | None = None
    """A pattern for the path of the program, where that is not simply `executable`."""
    not_interactive: frozenset[str] = frozenset()
    """Flags, and first arguments, with which the program is no agent to talk to."""
    hides_arguments = False
    """Whether it overwrites its command line, and those flags with it."""
    shared_processes: Sequence[str] = ()
    """Patterns for the command lines of helpers that other agents use too. They are never ended."""

    @abstractmethod
    def classify(self, screen: Screen) -> Verdict:
        """Say what the screen shows. When unsure, say `unknown`."""

    def recognise(self, argv: Sequence[str]) -> bool:
        """Whether a process with this command line is the agent, run directly or as a script."""
        if argv and _INTERPRETER.fullmatch(PurePath(argv[0]).name):
            argv = argv[next((n for n, a in enumerate(argv) if n and a[:1] != "-"), len(argv)) :]
        if not argv:
            return False
        program, *args = argv
        named = self.executable in (name := PurePath(program).name, _RENAMING.sub("", name))
        if not (named or (self.script and re.search(self.script, program))):
            return False
        flags = (arg.partition("=")[0] for arg in args if arg[:1] == "-")
        return self.not_interactive.isdisjoint([*args[:1], *flags])

    def may_be_headless(self, argv: Sequence[str]) -> bool:
        """Whether a command line that it recognises leaves that open.

        After a flag, a word may be that flag's value or a subcommand.
        """
        hidden = self.hides_arguments and len(argv) == 1
        return hidden or not self.not_interactive.isdisjoint(argv)

    def launch(self, args: Sequence[str]) -> Launch:
        return Launch([self.executable, *args])

    def defuse(self, text: str) -> str:
        """What to paste so that the model gets `text` and nothing is run. May refuse."""
        return text

    def as_command(self, text: str) -> str:
        """What to paste so that the agent runs `text`. May refuse."""
        return text.strip() + " "  # the space closes a completion menu

    def move_keys(self, dialog: Dialog, option: int) -> Sequence[str]:
        """The keys that bring the selection mark to an option."""
        steps = option - (dialog.selected or 0)
        return [DOWN if steps > 0 else UP] * abs(steps)

    def confirm_keys(self, dialog: Dialog) -> Sequence[str]:
        """The keys that pick the selected option."""
        return (ENTER,)

    def text_keys(self, dialog: Dialog) -> Sequence[str]:
        """The keys that open the field of the free-text option, once it is selected."""
        return ()

    def signals(self, process: AgentProcess) -> Signals:
        return Signals()

    def saved_signal(self, sidecar: Json) -> Signal:
        """The signal that a saved screen's sidecar notes."""
        return Signal()

    def transcript(self, process: AgentProcess) -> Transcript:
        return Transcript(process)

    def headless(
        self, args: Sequence[str], resume: str | None, env: Mapping[str, str], cwd: str
    ) -> Launch:
        """The command for one turn that reads its prompt from standard input and prints JSONL."""
        raise RefusedError(f"{self.name} has no headless mode")

    def defuse_headless(self, text: str) -> str:
        """What to write to its standard input so that the model gets `text` and nothing is run."""
        return text

    def stream_parser(self) -> Parser:
        """Reads what the headless command prints."""
        return Parser()


class Unknown(Provider):
    """Stands in for a plug-in that was removed while its agents ran. Nothing is ever typed."""

    name = executable = "unknown"

    def classify(self, screen: Screen) -> Verdict:
        return Verdict(State.UNKNOWN, "its provider is no longer installed")
