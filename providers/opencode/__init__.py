"""OpenCode."""

import re
from collections.abc import Mapping, Sequence

from tmuxguard.core.text import may_be_paths, refusal
from tmuxguard.core.values import Dialog, DialogKind
from tmuxguard.core.witnesses import Traits
from tmuxguard.providers.base import DOWN, ENTER, ESCAPE, LEFT, RIGHT, Launch, Provider
from tmuxguard.providers.opencode.messages import StreamParser
from tmuxguard.providers.opencode.screen import classify
from tmuxguard.providers.opencode.transcript import Sessions

_COMMAND = re.compile(r"\s*+(/|(exit|quit|:q)\s*+\Z)")


class OpenCode(Provider):
    name = executable = "opencode"
    tested_version = "1.19.5"
    # It looks idle for 2 ms after an approval, and a first prompt takes up to 3.5 s to show.
    traits = Traits(
        flicker=0.02, lag=0.04, warm_up=10.0, accepts_within=20.0, slow_commands=("/compact",)
    )
    interrupt_keys = (ESCAPE, ESCAPE)
    script = r"/opencode-ai/bin/\.?opencode(\.exe)?$"
    not_interactive = frozenset(
        {"run", "serve", "web", "acp", "mcp", "auth", "models", "upgrade", "export", "import"}
        | {"session", "stats", "debug", "github", "db", "-v", "--version", "--help"}
    )
    transcript = Sessions
    stream_parser = StreamParser
    classify = staticmethod(classify)

    def defuse(self, text: str) -> str:
        # Both additions reach the model. A space would not do in front: a long paste is trimmed.
        # A final `@path` opens a completion, which would take the Enter. So would a path alone,
        # while it is made an attachment.
        before = "\u200b" if _COMMAND.match(text) or may_be_paths(text) else ""
        after = " " if "@" in text.rsplit(maxsplit=1)[-1] else ""
        return before + text + after

    def as_command(self, text: str) -> str:
        if not text.lstrip().startswith("/"):
            raise refusal("OpenCode runs only /commands from a paste")
        return text.strip()  # its own commands run only by way of the completion menu

    def move_keys(self, dialog: Dialog, option: int) -> Sequence[str]:
        keys = super().move_keys(dialog, option)
        in_a_row = dialog.kind is DialogKind.PERMISSION
        return [RIGHT if key == DOWN else LEFT for key in keys] if in_a_row else keys

    def text_keys(self, dialog: Dialog) -> Sequence[str]:
        return (ENTER,)

    def headless(
        self, args: Sequence[str], resume: str | None, env: Mapping[str, str], cwd: str
    ) -> Launch:
        resuming = [f"--session={resume}"] if resume else []
        # It takes its folder from PWD, which is the caller's.
        return Launch([self.executable, "run", "--format", "json", *resuming, *args], {"PWD": cwd})


provider = OpenCode()
