"""Google's Gemini CLI."""

import re
from collections.abc import Mapping, Sequence

from tmuxguard.core.codec import Json
from tmuxguard.core.text import may_be_paths, refusal, without_invisibles
from tmuxguard.core.witnesses import Signal, Traits
from tmuxguard.providers.base import Launch, Provider
from tmuxguard.providers.gemini.screen import classify
from tmuxguard.providers.gemini.stream import StreamParser
from tmuxguard.providers.gemini.title import Title, read_title
from tmuxguard.providers.gemini.transcript import Sessions
from tmuxguard.providers.signals import Signals
from tmuxguard.providers.transcript import AgentProcess

# A path, with its second slash, names no command.
_COMMAND = re.compile(r"\s*+/\s*+[^\s/]*+(\s|\Z)")


class Gemini(Provider):
    name = executable = "gemini"
    tested_version = "0.72.0"
    # It looks idle for 31 ms between a turn and a queued one. An Enter within 60 ms of a paste
    # is a newline, and one line of 100,000 characters freezes it for 30 s.
    traits = Traits(flicker=0.04, submits_with_paste=False, enter_after=0.08, accepts_within=45.0)
    script = r"/gemini-cli/(bundle/gemini|dist/index)\.js$"
    not_interactive = frozenset(
        {"-p", "--prompt", "-o", "--output-format", "--acp", "--experimental-acp"}
        | {"-v", "--version", "--help", "--list-sessions", "mcp", "extensions", "skills", "hooks"}
    )
    transcript = Sessions
    stream_parser = StreamParser
    classify = staticmethod(classify)

    def defuse(self, text: str) -> str:
        # It drops spaces and zero-width spaces before a command, but not a word joiner. The
        # trailing space stops a final backslash or `@path` from taking the Enter, and is trimmed.
        # The joiner also keeps a path from being rewritten, past recognition, as an attachment.
        acts = _COMMAND.match(without_invisibles(text)) or may_be_paths(text)
        return f"\u2060{text} " if acts else f"{text} "

    def as_command(self, text: str) -> str:
        if not text.lstrip().startswith("/"):
            raise refusal("Gemini CLI runs only /commands from a paste")
        return super().as_command(text)

    def signals(self, process: AgentProcess) -> Signals:
        return Title(process.started)

    def saved_signal(self, sidecar: Json) -> Signal:
        return read_title(sidecar.get("title") or "")

    def headless(
        self, args: Sequence[str], resume: str | None, env: Mapping[str, str], cwd: str
    ) -> Launch:
        # It refuses an unknown id, but takes these for whichever conversation comes to hand.
        if resume and (resume.strip() == "latest" or resume.strip().isdecimal()):
            raise refusal(f"{resume!r} is not the id of a Gemini CLI conversation")
        resuming = [f"--resume={resume}"] if resume else []
        return Launch([self.executable, "--output-format", "stream-json", *resuming, *args])


provider = Gemini()
