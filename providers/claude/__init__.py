"""Claude Code."""

import re
from collections.abc import Mapping, Sequence

from tmuxguard.core.codec import Json
from tmuxguard.core.text import refusal, without_invisibles
from tmuxguard.core.values import Dialog
from tmuxguard.core.witnesses import Signal, Traits
from tmuxguard.providers.base import DOWN, ENTER, Launch, Provider
from tmuxguard.providers.claude.screen import classify, in_form_field
from tmuxguard.providers.claude.session import SessionFile, read_status
from tmuxguard.providers.claude.stream import StreamParser
from tmuxguard.providers.claude.transcript import ClaudeTranscript

# No prefix stops these: white space is skipped and invisible characters are removed.
_COMMAND = re.compile(r"(/[^\s/]*)(?:\s|\Z)|(exit|quit|:w?q!?)\Z")
# A caller that runs under Claude Code has these. The agent that it starts is not part of it.
_NESTING = ("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_CHILD_SESSION")


class Claude(Provider):
    name = executable = "claude"
    tested_version = "2.1.358"
    # It is falsely idle for 5-16 ms between chained turns, and writes its transcript in batches.
    traits = Traits(flicker=0.02, lag=1.0)
    script = r"/claude-code/cli\.js$|/claude/versions/[^/]+$"
    not_interactive = frozenset(
        {"-p", "--print", "-v", "--version", "--help", "mcp", "update", "doctor", "plugin"}
    )
    # The Left arrow moves a session under this daemon, which the first pane to do so starts. The
    # hosts of its jobs outlive it.
    shared_processes = (
        r"\bclaude\S* daemon run( --|$)",
        r"\bclaude\S* (bg-pty-host )?--bg-pty-host\b",
    )
    signals = SessionFile
    transcript = ClaudeTranscript
    stream_parser = StreamParser
    classify = staticmethod(classify)

    def launch(self, args: Sequence[str]) -> Launch:
        # The shared daemon would run our agent's tools in another pane's tree, beyond `stop`.
        return Launch([self.executable, *args], {"CLAUDE_CODE_DISABLE_AGENT_VIEW": "1"}, _NESTING)

    def defuse(self, text: str) -> str:
        visible = without_invisibles(text).strip()
        if found := _COMMAND.match(visible):
            raise refusal(
                f"Claude Code would run {found[1] or found[2]!r} as a command: pass --command"
                " if you mean that, or put a word before it"
            )
        # The leading space stops a shell escape. The trailing one stops a final backslash or
        # `:emoji` from taking the Enter, and is trimmed.
        return f" {text} " if visible.startswith("!") else f"{text} "

    def move_keys(self, dialog: Dialog, option: int) -> Sequence[str]:
        keys = super().move_keys(dialog, option)
        return (DOWN,) if keys and in_form_field(dialog) else keys

    def confirm_keys(self, dialog: Dialog) -> Sequence[str]:
        # The first Enter only moves on to Accept.
        return (ENTER, ENTER) if in_form_field(dialog) else (ENTER,)

    def saved_signal(self, sidecar: Json) -> Signal:
        return read_status({"status": sidecar.get("session_status")})

    def headless(
        self, args: Sequence[str], resume: str | None, env: Mapping[str, str], cwd: str
    ) -> Launch:
        argv = [self.executable, "-p", "--output-format", "stream-json", "--verbose"]
        return Launch([*argv, *(["--resume", resume] if resume else []), *args], unset=_NESTING)

    def defuse_headless(self, text: str) -> str:
        return f" {text}" if text.startswith("/") and _COMMAND.match(text) else text


provider = Claude()
