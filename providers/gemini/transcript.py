"""`tmp/<project>/chats/session-<time>-<the id's first eight>.jsonl`.

No record ends a turn: a response that calls tools is first written without them.
"""

import glob
import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tmuxguard.core.codec import Json
from tmuxguard.core.values import Status, Usage
from tmuxguard.core.witnesses import End, Mark, Progress, Prompt, Spent
from tmuxguard.providers.jsonl import first_record, parse_line
from tmuxguard.providers.records import Counts, Parser, list_of, reply_in, text_at
from tmuxguard.providers.transcript import AgentProcess, JsonlTranscript, config_folder, files_in

_COUNTS = Counts(input=("input",), cached=("cached",), output=("output", "thoughts?"))
_OWN_WORDS = ("<session_context>", "<hook_context>", "[System: ", "System: ")


class SessionParser(Parser):
    """Compression writes the history again as new records, with a summary for a prompt.

    Only a message that is really new is followed at once by a `$set`, so a prompt waits for it.
    """

    def __init__(self) -> None:
        self._first = True
        self._held: Prompt | None = None
        self._usage: dict[str, Usage] = {}

    def marks(self, record: Json) -> Iterator[Mark]:
        first, self._first = self._first, False
        held, self._held = self._held, None
        match record:
            case {"$set": _} if held:
                self._usage = {}
                yield held
            case {"type": "user"}:
                prompt = _prompt(record)
                if prompt and not first:
                    self._held = prompt
                else:
                    yield prompt or Progress()
            case {"type": "gemini", "content": str(text)}:
                if usage := _COUNTS.read(record.get("tokens")):
                    self._usage[text_at(record, "id")] = usage
                    yield Spent(sum(self._usage.values(), Usage()))
                if record.get("toolCalls"):
                    yield Progress(reply_in(text))
                else:
                    yield End(Status.COMPLETED, reply_in(text), firm=False)
            case {"type": "error", "content": str(error)}:
                # A failed hook or tool server is recorded the same way, and the turn goes on.
                yield End(Status.FAILED, error=error, firm=False)
            case {"type": "info", "content": "Request cancelled." | "User cancelled the request."}:
                yield End(Status.INTERRUPTED)


def _prompt(record: Json) -> Prompt | None:
    content = record.get("displayContent") or record.get("content")
    parts = [{"text": content}] if isinstance(content, str) else list_of(dict, content)
    text = parts[0].get("text") if parts else None
    if not isinstance(text, str) or text.startswith(_OWN_WORDS):
        return None
    return Prompt(text, exact=len(parts) == 1)  # later parts are the files that `@` attached


class Sessions(JsonlTranscript):
    """No file is held open and none names a process, so only a prompt can tie a session."""

    parser = SessionParser
    tied_by_text = True

    def __init__(self, process: AgentProcess) -> None:
        super().__init__(process)
        self._home = config_folder(process.env, process.cwd, "GEMINI_CLI_HOME", "")

    def conversation_of(self, path: Path) -> str:
        return text_at(first_record(path), "sessionId") or path.stem

    def is_a_panes(self, path: Path) -> bool:
        return bool(first_record(path))  # until that is whole, the file has no id

    def file_of(self, conversation: str) -> Path | None:
        return min(self._sessions(f"*-{glob.escape(conversation[:8])}"), default=None)

    def candidates(self) -> tuple[Iterable[Path], bool]:
        return self._sessions("*"), False

    def _sessions(self, pattern: str) -> Iterator[Path]:
        # Under the sandbox of macOS, it writes to the second.
        for home in (self._home / ".gemini", self._home / ".cache/.gemini"):
            for project in _projects(home, self.process.cwd):
                yield from files_in(home / "tmp" / project / "chats", f"session-{pattern}.jsonl")


def _projects(home: Path, cwd: str) -> list[str]:
    """The folder's name, and its worktrees': `--worktree` moves to one after the launch."""
    names = {cwd: hashlib.sha256(cwd.encode(errors="replace")).hexdigest()}
    with suppress(FileNotFoundError):
        match parse_line((home / "projects.json").read_bytes()):
            case {"projects": dict(listed)}:
                names |= listed
    return [str(name) for folder, name in names.items() if _is_reached_from(cwd, folder)]


def _is_reached_from(cwd: str, folder: str) -> bool:
    repository, is_worktree, _ = folder.partition("/.gemini/worktrees/")
    return folder == cwd or (bool(is_worktree) and Path(cwd).is_relative_to(repository))
