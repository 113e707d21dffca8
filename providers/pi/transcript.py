"""Pi's session files, and its `--mode json` stream, which carries the same messages.

No record of a session says that the run has settled: a retry, a compaction or a queued prompt
may follow any ending. Only the stream's `agent_settled` is firm.
"""

import glob
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tmuxguard.core.codec import Json
from tmuxguard.core.failures import CUT_OFF, kind_of
from tmuxguard.core.values import ErrorKind, Status, Usage
from tmuxguard.core.witnesses import (
    CommandDone,
    Conversation,
    End,
    Mark,
    Progress,
    Prompt,
    Spent,
    Steer,
)
from tmuxguard.providers.branches import BranchFeed
from tmuxguard.providers.records import Counts, Parser, reply_in, text_at, text_of
from tmuxguard.providers.transcript import AgentProcess, JsonlTranscript, config_folder, files_in

SESSION_DIR = "PI_CODING_AGENT_SESSION_DIR"
_COUNTS = Counts(
    input=("input", "cacheWrite", "cacheRead"), cached=("cacheRead",), output=("output",)
)
# Each service's own word for it, which Pi keeps beside `error`.
_REFUSALS = ("content_filter", "refusal", "sensitive", "safety", "recitation", "prohibited_content")
# These are answered with a compaction, if there is anything to compact, and not after a wait.
_OVERFLOWS = (ErrorKind.CONTEXT, ErrorKind.TRUNCATED)


class SessionParser(Parser):
    def __init__(self) -> None:
        self._usage = Usage()
        self._mid_turn = False
        self._end: End | None = None

    def marks(self, record: Json) -> Iterator[Mark]:
        match record:
            case {"type": "message", "message": message}:
                yield from self._message(message)
            case {"type": "context_edit"} if self._end and kind_of(self._end) not in (
                None,
                *_OVERFLOWS,
            ):
                # A retry is due. Escape during the wait for it writes nothing.
                yield End(Status.INTERRUPTED, firm=False)
            case {"type": "compaction"}:
                yield CommandDone()

    def _message(self, message: Json) -> Iterator[Mark]:
        match message["role"]:
            case "user" if self._mid_turn:
                yield Steer(text_of(message["content"]))
            case "user":
                self._usage, self._end, self._mid_turn = Usage(), None, True
                yield Prompt(text_of(message["content"]))
            case "toolResult":
                yield Progress(may_end=True)  # a tool can end the run, and no record says so
            case "bashExecution":
                yield CommandDone(message.get("output", ""))
            case "assistant":
                yield from self._assistant(message)

    def _assistant(self, message: Json) -> Iterator[Mark]:
        reply = reply_in(message.get("content"))
        self._end = _ending(message, reply)
        self._mid_turn = self._end is None
        if usage := _COUNTS.read(message.get("usage")):
            self._usage += usage
            yield Spent(self._usage)
        yield self._end or Progress(reply)


def _ending(message: Json, reply: str | None) -> End | None:
    match message.get("stopReason"):
        case "stop":
            return End(Status.COMPLETED, reply, firm=False)
        case "aborted":
            return End(Status.INTERRUPTED, reply, firm=False)
        case "length":
            return replace(CUT_OFF, reply=reply)
        case "error":
            refused = text_at(message, "rawStopReason").lower() in _REFUSALS
            kind = ErrorKind.REFUSED if refused else None
            return End(Status.FAILED, reply, message.get("errorMessage"), firm=False, kind=kind)
    return None


class StreamParser(SessionParser):
    def marks(self, record: Json) -> Iterator[Mark]:
        match record:
            case {"type": "session", "id": str(conversation)}:
                yield Conversation(conversation)
            case {"type": "message_end", "message": {"role": "assistant"} as message}:
                yield from self._assistant(message)
            case {"type": "message_update" | "tool_execution_update" | "auto_retry_start"}:
                yield Progress()
            case {"type": "agent_settled", "aborted": True}:
                yield End(Status.INTERRUPTED)
            case {"type": "agent_settled"} if self._end:
                yield replace(self._end, firm=True)
            case {"type": "agent_settled"} if self._mid_turn:
                yield End(Status.COMPLETED)


def session_folder(env: Mapping[str, str], cwd: str) -> Path:
    """The environment's choice, else the project's settings', else the user's, else the default."""
    agent = config_folder(env, cwd, "PI_CODING_AGENT_DIR", ".pi/agent")
    chosen = env.get(SESSION_DIR) or _session_dir(Path(cwd, ".pi")) or _session_dir(agent)
    default = agent / "sessions" / ("--" + re.sub(r"[/\\:]", "-", cwd.removeprefix("/")) + "--")
    return config_folder({**env, SESSION_DIR: chosen}, cwd, SESSION_DIR, str(default))


def _session_dir(settings_folder: Path) -> str:
    with suppress(OSError, ValueError):
        match json.loads((settings_folder / "settings.json").read_bytes()):
            case {"sessionDir": str(folder)}:
                return folder
    return ""


def session_file(folder: Path, conversation: str) -> Path | None:
    return next(folder.glob(f"*_{glob.escape(conversation)}.jsonl"), None)


class _Feed(BranchFeed):
    id_key, parent_keys = "id", ("parentId",)
    steers_by_prompt = True


class Sessions(JsonlTranscript):
    """Pi holds no file open and overwrites its arguments, so only a prompt can tie a session."""

    parser = SessionParser
    feed = _Feed
    tied_by_text = True

    def __init__(self, process: AgentProcess) -> None:
        super().__init__(process)
        self._folder = session_folder(process.env, process.cwd)

    def conversation_of(self, path: Path) -> str:
        return path.stem.partition("_")[2]

    def file_of(self, conversation: str) -> Path | None:
        return session_file(self._folder, conversation)

    def candidates(self) -> tuple[Iterable[Path], bool]:
        return files_in(self._folder, "*.jsonl"), False
