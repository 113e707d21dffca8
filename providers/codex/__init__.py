"""OpenAI's Codex CLI."""

import re
from collections.abc import Mapping, Sequence

from tmuxguard.core.codec import Json
from tmuxguard.core.text import refusal
from tmuxguard.core.values import Dialog
from tmuxguard.core.witnesses import Signal, Traits
from tmuxguard.providers.base import TAB, Launch, Provider
from tmuxguard.providers.codex.screen import classify
from tmuxguard.providers.codex.stream import StreamParser
from tmuxguard.providers.codex.transcript import Rollouts
from tmuxguard.providers.signals import ProgramStatus, Signals, read_program_status
from tmuxguard.providers.transcript import AgentProcess


class Codex(Provider):
    name = executable = "codex"
    tested_version = "0.177.4"
    # It looks idle for up to 25 ms between a turn and a queued one. Its signal holds through that.
    traits = Traits(flicker=0.028, signal_flicker=0.02, signals_what_shows=True)
    script = r"/codex/bin/codex\.js$|/codex-(x86_64|aarch64)-[\w-]+$"
    not_interactive = frozenset(
        {"exec", "e", "review", "app-server", "mcp", "mcp-server", "login", "--version", "--help"}
    )
    # The first pane starts this daemon, which then runs the turns of every pane.
    shared_processes = (r"\bcodex\S* app-server\b",)
    transcript = Rollouts
    stream_parser = StreamParser
    classify = staticmethod(classify)

    def launch(self, args: Sequence[str]) -> Launch:
        # The shared daemon would run our agent's tools in another pane's environment and tree.
        return Launch([self.executable, *args], wished=("--no-daemon",))

    def defuse(self, text: str) -> str:
        # The spaces stop a leading `/` or `!` and a trailing `@path` or `$name`, and are trimmed.
        return f" {text} "

    def text_keys(self, dialog: Dialog) -> Sequence[str]:
        return (TAB,) if len(dialog.options) > 1 else ()  # a form's box has the keys already

    def signals(self, process: AgentProcess) -> Signals:
        return ProgramStatus()

    def saved_signal(self, sidecar: Json) -> Signal:
        return read_program_status(str(sidecar.get("osc7501"))) or Signal()

    def headless(
        self, args: Sequence[str], resume: str | None, env: Mapping[str, str], cwd: str
    ) -> Launch:
        # Codex refuses an unknown UUID, but takes any other unknown name for a new conversation.
        if resume and not re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", resume):
            raise refusal(f"{resume!r} is not the id of a Codex conversation")
        resuming = ["resume", resume] if resume else []
        return Launch([self.executable, "exec", "--json", *args, *resuming, "-"])


provider = Codex()
