"""Cursor's agent CLI. It has never been run live, so where facts are unsure nothing is typed."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath

from tmuxguard.core.codec import Json
from tmuxguard.core.text import refusal, without_invisibles
from tmuxguard.core.witnesses import Signal, Traits
from tmuxguard.providers.base import CTRL_C, Launch, Provider
from tmuxguard.providers.cursor.screen import classify
from tmuxguard.providers.cursor.stream import StreamParser
from tmuxguard.providers.cursor.title import read_title
from tmuxguard.providers.cursor.transcript import Chats
from tmuxguard.providers.jsonl import parse_line
from tmuxguard.providers.signals import Signals, TitleSignals
from tmuxguard.providers.transcript import AgentProcess, config_folder

_SCRIPT = r"/cursor-agent/versions/[^/]+/index\.js$"
_NAMES = ("agent", "cursor-agent")
# No way to stop these from running is known. `&` hands a prompt to the cloud.
_COMMAND = re.compile(r"[!&]|/[^\s/]*+(?=\s|\Z)|(exit|quit)\Z")


class Cursor(Provider):
    name = "cursor"
    executable = "cursor-agent"
    # Nothing is measured, so the waits are generous. An accepted prompt can stay in the composer,
    # where a second Enter would send it again, and a second Ctrl-C quits.
    traits = Traits(
        flicker=0.25, lag=1.0, submits_with_paste=False, enter_after=0.2, enters=0, interrupts=1
    )
    interrupt_keys = (CTRL_C,)
    clear_keys = ()
    script = _SCRIPT
    not_interactive = frozenset(
        {"-p", "--print", "-v", "--version", "--help", "worker-server", "acp", "mcp", "login"}
        | {"logout", "status", "update", "create-chat", "models"}
    )
    transcript = Chats
    stream_parser = StreamParser
    classify = staticmethod(classify)

    def recognise(self, argv: Sequence[str]) -> bool:
        # Its Node runs under the name that was typed, and `agent` is also another program's.
        script = next((arg for arg in argv[1:] if arg[:1] != "-"), "")
        renamed = re.search(_SCRIPT, script) and PurePath(argv[0]).name in _NAMES
        return super().recognise(["node", *argv[1:]] if renamed else argv)

    def defuse(self, text: str) -> str:
        if found := _COMMAND.match(without_invisibles(text).strip()):
            raise refusal(
                f"Cursor may run {found[0]!r} as a command: pass --command if you mean that,"
                " or put a word before it"
            )
        return f"{text} "  # so that a final backslash or `@path` does not take the Enter

    def signals(self, process: AgentProcess) -> Signals:
        return TitleSignals(read_title)

    def saved_signal(self, sidecar: Json) -> Signal:
        return read_title(sidecar.get("title") or "")

    def headless(
        self, args: Sequence[str], resume: str | None, env: Mapping[str, str], cwd: str
    ) -> Launch:
        if resume and not _has_chat(resume, env, cwd):  # it would start an empty one with that id
            raise refusal(f"Cursor has no conversation {resume!r} in {cwd}")
        resuming = ["--resume", resume] if resume else []
        return Launch([self.executable, "-p", "--output-format", "stream-json", *resuming, *args])


def _has_chat(conversation: str, env: Mapping[str, str], cwd: str) -> bool:
    xdg = env.get("XDG_CONFIG_HOME")
    config = config_folder(env, cwd, "CURSOR_CONFIG_DIR", f"{xdg}/cursor" if xdg else ".cursor")
    workspace = hashlib.md5(os.fsencode(Path(cwd).resolve()), usedforsecurity=False).hexdigest()
    chat = config / "chats" / workspace / conversation
    try:
        return bool((parse_line((chat / "meta.json").read_bytes()) or {}).get("hasConversation"))
    except OSError, ValueError:
        return False


provider = Cursor()
