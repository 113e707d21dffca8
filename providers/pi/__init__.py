"""Pi."""

import re
from collections.abc import Mapping, Sequence

from tmuxguard.core.text import refusal
from tmuxguard.core.witnesses import Traits
from tmuxguard.providers.base import Launch, Provider
from tmuxguard.providers.pi.screen import classify
from tmuxguard.providers.pi.transcript import (
    SESSION_DIR,
    Sessions,
    StreamParser,
    session_file,
    session_folder,
)
from tmuxguard.providers.signals import ProgramStatus, Signals
from tmuxguard.providers.transcript import AgentProcess

_COMMAND = re.compile(r"\s*(!|/[^\s/]*(\s|\Z))")


class Pi(Provider):
    name = executable = "pi"
    tested_version = "1.12.0"
    # It rests for 6-16 ms between a compaction and the run that follows.
    traits = Traits(flicker=0.02)
    script = r"/pi-coding-agent/.*cli\.js$"
    not_interactive = frozenset({"-p", "--print", "--mode", "--version", "--help"})
    hides_arguments = True
    transcript = Sessions
    stream_parser = StreamParser
    classify = staticmethod(classify)

    def launch(self, args: Sequence[str]) -> Launch:
        return Launch(
            [self.executable, *args], {"PI_PROGRAM_STATUS": "1", **_session_dir_variable(args)}
        )

    def defuse(self, text: str) -> str:
        # Only a zero-width space stops a command, and it reaches the model. The trailing space
        # stops a final backslash from taking the Enter, and is trimmed.
        return f"\u200b{text} " if _COMMAND.match(text) else f"{text} "

    def signals(self, process: AgentProcess) -> Signals:
        return ProgramStatus()

    def headless(
        self, args: Sequence[str], resume: str | None, env: Mapping[str, str], cwd: str
    ) -> Launch:
        added = _session_dir_variable(args)
        resuming = ["--session", _file_to_resume(resume, {**env, **added}, cwd)] if resume else []
        return Launch([self.executable, "--mode", "json", "-p", *resuming, *args], added)

    def defuse_headless(self, text: str) -> str:
        # Templates and extensions' commands run here too. A shell escape does not.
        return f"\u200b{text}" if text.lstrip()[:1] == "/" and _COMMAND.match(text) else text


def _session_dir_variable(args: Sequence[str]) -> dict[str, str]:
    """`--session-dir` as a variable: Pi overwrites its arguments, but not its environment."""
    given = "--session-dir" in args[:-1]
    return {SESSION_DIR: args[args.index("--session-dir") + 1]} if given else {}


def _file_to_resume(conversation: str, env: Mapping[str, str], cwd: str) -> str:
    """Given an id, Pi takes any that begins so, creates one that looks like a file's name, and
    reads the prompt as its answer to whether it may fork another folder's.
    """
    folder = session_folder(env, cwd)
    if not (path := session_file(folder, conversation)):
        raise refusal(f"Pi has no conversation {conversation!r} in {folder}")
    return str(path)


provider = Pi()
