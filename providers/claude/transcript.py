"""`projects/<folder>/<conversation>.jsonl`, which is written in batches about 100 ms late."""

import glob
import math
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from tmuxguard.core.codec import Json
from tmuxguard.core.values import ErrorKind, Origin, Status, Usage
from tmuxguard.core.witnesses import (
    AwaitsReset,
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
from tmuxguard.providers.claude.session import home, processes_in, shown_by
from tmuxguard.providers.records import Counts, Parser, list_of, text_at, text_of, value_at
from tmuxguard.providers.transcript import AgentProcess, JsonlTranscript, files_in

_PASTED = re.compile(r'\n{0,2}<pasted_content (id="\w+")>\n(.*?)\n</pasted_content \1>\n?', re.S)
_TAG = re.compile(r"<(command-name|command-args|bash-input|local-command-std\w+)>(.*?)</\1>", re.S)
# A path becomes an image, and a tag that could pass for the paste's wrapper is escaped.
_ALTERED = re.compile(r"\[Image #|<\\+/?(?i:pasted.?content)")
_WAKE_UP = re.compile(r"<task-notification>|(.*\n)?<teammate-message ")
_STYLE = re.compile(r"\x1b\[[0-9;]*m")
# Subagents' files only show that a turn has not stalled, and it takes a listing to see them.
_COUNT_EVERY = 1.0
# Seeking a file that has gone takes a walk through every project.
_SEEK_EVERY = 0.5
COUNTS = Counts(
    input=("input_tokens", "cache_creation_input_tokens?", "cache_read_input_tokens?"),
    cached=("cache_read_input_tokens?",),
    output=("output_tokens",),
)
_KINDS = frozendict(
    usage_limit_reached=ErrorKind.USAGE_LIMIT,
    billing_error=ErrorKind.USAGE_LIMIT,
    rate_limit=ErrorKind.RATE_LIMIT,
    authentication_failed=ErrorKind.AUTH,
    max_output_tokens=ErrorKind.TRUNCATED,
    refusal=ErrorKind.REFUSED,
)


def failure_in(record: Json) -> End:
    """Of an API error's record. At a usage limit, a notice that it will go on may follow."""
    names = (text_at(record, path) for path in ("apiError", "message.stop_reason", "error"))
    kind = next((_KINDS[name] for name in names if name in _KINDS), None)
    limited, resets_at = kind is ErrorKind.USAGE_LIMIT, value_at(record, "quotaLimits.resetsAt")
    error = text_of(value_at(record, "message.content"))
    retry_at = resets_at if limited and isinstance(resets_at, int | float) else None
    return End(Status.FAILED, error=error, firm=not limited, kind=kind, retry_at=retry_at)


class Message:
    """The text of the latest message, which is written as one record for each block."""

    def __init__(self) -> None:
        self._id, self._blocks = "", list[str]()

    def add(self, message: Json) -> str | None:
        before = self._blocks if text_at(message, "id") == self._id != "" else []
        self._id, self._blocks = text_at(message, "id"), [*before, text_of(message.get("content"))]
        return "\n\n".join(filter(None, self._blocks)) or None


class TranscriptParser(Parser):
    def __init__(self) -> None:
        self._usage: dict[str, Usage] = {}
        self._message = Message()
        self._delegating = self._goes_on = False
        self._limit: End | None = None

    def marks(self, record: Json) -> Iterator[Mark]:
        match record:
            case {"isSidechain": True}:
                yield Progress(aside=True)
            case {"type": "user", "message": {"content": str() | list() as content}}:
                yield from self._user(record, content)
            case {"type": "assistant", "isApiErrorMessage": True}:
                yield (failure := failure_in(record))
                self._limit = failure if failure.kind is ErrorKind.USAGE_LIMIT else None
                yield from self._waits()
            case {"type": "assistant", "message": message}:
                yield from self._assistant(message)
            case {"attachment": {"type": "queued_command", "commandMode": "prompt", **queued}}:
                yield Steer(_unwrapped(text_of(queued["prompt"])))
            case {"type": "system"}:
                yield from self._system(record)

    def _user(self, record: Json, content: str | list[Json]) -> Iterator[Mark]:
        text = text_of(content)
        headless = record.get("promptSource") == "sdk"
        kind = text_at(record, "origin.kind") or ("human" if headless else None)
        results = any(block.get("type") == "tool_result" for block in list_of(dict, content))
        # Only the agent's own records lack an origin, and only a command lacks a source, so a
        # person's text cannot imitate either.
        tagged = text.startswith("<") and "promptSource" not in record
        tags = dict(_TAG.findall(text)) if tagged else {}
        if not kind and text.startswith("[Request interrupted by user"):
            self._delegating = False
            yield End(Status.INTERRUPTED)
        elif not kind and text.startswith("<local-command-std"):
            yield _command_done(tags)
        elif not kind and text.startswith("<bash-stdout>"):
            yield End(Status.COMPLETED, firm=False)
        elif not kind and "bash-input" in tags:
            yield self._begin(Prompt("!" + tags["bash-input"], exact=False))
        elif "command-name" in tags and (kind or text.startswith("<command-message>")):
            command = f"{tags['command-name']} {tags.get('command-args', '')}".strip()
            yield self._begin(Prompt(command))
        elif kind == "auto-continuation":
            yield Prompt(text, Origin.AGENT)  # its usage adds to that of the turn that it resumes
        elif kind not in (None, "human") or ("promptSource" not in record and _WAKE_UP.match(text)):
            yield Progress() if self._delegating else self._begin(Prompt(text, Origin.AGENT))
        elif results or record.get("hookFeedback"):
            yield Progress()
        elif not (record.get("isMeta") or record.get("isCompactSummary") or (tags and not kind)):
            text = _unwrapped(text)
            prompt = Prompt(text, exact=not _ALTERED.search(text))
            yield Steer(text) if self._delegating else self._begin(prompt)

    def _begin(self, prompt: Prompt) -> Prompt:
        self._usage.clear()
        self._limit = None
        return prompt

    def _waits(self) -> Iterator[Mark]:
        """The error and the notice come in either order."""
        if self._limit and self._goes_on:
            self._goes_on = False
            yield AwaitsReset(self._limit.retry_at)

    def _assistant(self, message: Json) -> Iterator[Mark]:
        if message.get("model") == "<synthetic>":  # "No response requested.", after a kill
            return
        self._limit = None
        yield Progress(reply := self._message.add(message))
        if message.get("stop_reason") == "end_turn":  # a Stop hook may yet make it go on
            yield End(Status.COMPLETED, reply, firm=False)
        # Each block's record has the whole usage.
        if usage := COUNTS.read(message.get("usage")):
            self._usage[text_at(message, "id")] = usage
            yield Spent(sum(self._usage.values(), Usage()))

    def _system(self, record: Json) -> Iterator[Mark]:
        content = text_at(record, "content")
        match record.get("subtype"):
            case "turn_duration" if not self._limit:
                self._delegating = bool(record.get("pendingBackgroundAgentCount"))
                yield Progress() if self._delegating else End(Status.COMPLETED)
            case "informational" if record.get("promptSubmitEnding"):
                yield self._begin(Prompt("", exact=False))
                reason = content.partition("\n\nOriginal prompt")[0]
                yield End(Status.FAILED, error=reason, kind=ErrorKind.REFUSED)
            case "informational" if "set to continue automatically" in content:
                self._goes_on = True
                yield from self._waits()
            case "informational" if content.startswith("Automatic continue cancelled"):
                yield End(Status.INTERRUPTED)
            case "informational" if content.startswith("Unknown command"):
                yield CommandDone(error=content)
            case "local_command" if content.startswith("<local-command-std"):
                yield _command_done(dict(_TAG.findall(content)))


def _unwrapped(text: str) -> str:
    return _PASTED.sub(r"\2", text)


def _command_done(tags: dict[str, str]) -> CommandDone:
    output = _STYLE.sub("", tags.get("local-command-stdout", "")).strip()
    return CommandDone(output, tags.get("local-command-stderr") or None)


class _Feed(BranchFeed):
    """What a subagent writes is progress too. A move to a worktree takes the file along."""

    id_key, parent_keys = "uuid", ("parentUuid", "logicalParentUuid")

    _counted_at = -math.inf
    _counting = False
    _wrote = 0
    _sought_at = -math.inf

    def may_be_shared(self) -> bool:
        # An early Escape writes nothing, so a process's own next prompt can look like another's.
        return processes_in(self.path.stem, self.transcript.process) > 1

    def backlog(self) -> float:
        if self._has_moved():
            return math.inf
        due = time.monotonic() > self._counted_at + _COUNT_EVERY
        self._counting = due and self.path.with_suffix("").exists()
        return math.inf if self._counting else super().backlog()

    def read(self) -> Iterator[Mark]:
        if self._tail and self._has_moved():
            self._sought_at = time.monotonic()
            if (path := self.transcript.file_of(self.path.stem)) and path.exists():
                self.path = self._tail.path = path
                yield Conversation(path.stem, str(path))
        if self._counting:
            self._counted_at = time.monotonic()
            files = self.path.with_suffix("").glob("subagents/*.jsonl")
            before, self._wrote = self._wrote, sum(f.stat().st_size for f in files)
            if self._wrote > before > 0:
                yield Progress(aside=True)
        yield from super().read()

    def _has_moved(self) -> bool:
        due = time.monotonic() > self._sought_at + _SEEK_EVERY
        return due and not (self.missing or self.path.exists())


class ClaudeTranscript(JsonlTranscript):
    parser = TranscriptParser
    feed = _Feed
    tied_by_text = True

    def __init__(self, process: AgentProcess) -> None:
        super().__init__(process)
        self._shown = shown_by(process)
        self._projects = home(process) / "projects"
        self._folder = self._projects / re.sub(r"[^A-Za-z0-9]", "-", process.cwd)
        self._named: str | None = None

    def named(self) -> str | None:
        session = self._shown.read()
        if self._shown.parked and session == {}:  # only a prompt can tell which job it shows
            self._named = None
        self._named = text_at(session, "sessionId") or self._named
        self.tied_by_text = not self._named
        return self._named

    def file_of(self, conversation: str) -> Path:
        # The folder's name is lossy, and a resumed conversation stays in its first folder.
        expected = self._folder / f"{conversation}.jsonl"
        elsewhere = self._projects.glob(f"*/{glob.escape(expected.name)}")
        return expected if expected.exists() else next(elsewhere, expected)

    def candidates(self) -> tuple[Iterable[Path], bool]:
        if self._named:
            return [self.file_of(self._named)], True
        return files_in(self._folder, "*.jsonl"), False

    def is_a_panes(self, path: Path) -> bool:
        return not path.name.startswith("agent-")
