"""`projects/<folder>/<conversation>.jsonl`, which is written in batches about 100 ms late."""

import glob
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tmuxguard.core.codec import Json
from tmuxguard.core.values import Origin, Status, Usage
from tmuxguard.core.witnesses import CommandDone, End, Mark, Progress, Prompt, Spent, Steer
from tmuxguard.providers.claude.session import home, shown_by
from tmuxguard.providers.transcript import AgentProcess, JsonlTranscript, Parser, Search, text_of

_PASTED = re.compile(r'\n{0,2}<pasted_content (id="\w+")>\n(.*?)\n</pasted_content \1>\n?', re.S)
_TAG = re.compile(r"<(command-name|command-args|bash-input|local-command-std\w+)>(.*?)</\1>", re.S)
# A path becomes an image, and a tag that could pass for the paste's wrapper is escaped.
_ALTERED = re.compile(r"\[Image #|<\\+/?(?i:pasted.?content)")
_STYLE = re.compile(r"\x1b\[[0-9;]*m")
# For what takes a walk through folders.
_SLOW_EVERY = 1.0


def usage_of(usage: Json) -> Usage:
    cached = usage.get("cache_read_input_tokens") or 0
    fresh = usage["input_tokens"] + (usage.get("cache_creation_input_tokens") or 0)
    return Usage(fresh + cached, cached, usage["output_tokens"])


class TranscriptParser(Parser):
    def __init__(self) -> None:
        self._usage: dict[str, Usage] = {}
        self._message: tuple[str | None, str] = (None, "")
        self._delegating = False

    def marks(self, record: Json) -> Iterator[Mark]:
        match record:
            case {"isSidechain": True}:
                yield Progress()
            case {"type": "user", "message": {"content": content}}:
                yield from self._user(record, content)
            case {"type": "assistant", "isApiErrorMessage": True, "message": message}:
                yield End(Status.FAILED, error=text_of(message["content"]))
            case {"type": "assistant", "message": message}:
                yield from self._assistant(message)
            case {"attachment": {"type": "queued_command", "commandMode": "prompt", **queued}}:
                yield Steer(_unwrapped(text_of(queued["prompt"])))
            case {"type": "system"}:
                yield from self._system(record)

    def _user(self, record: Json, content: str | list[Json]) -> Iterator[Mark]:
        text = text_of(content)
        headless = record.get("promptSource") == "sdk"
        kind = (record.get("origin") or {}).get("kind") or ("human" if headless else None)
        results = not isinstance(content, str) and any("tool_use_id" in b for b in content)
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
        elif kind not in (None, "human") or (not kind and text.startswith("<task-notification>")):
            yield Progress() if self._delegating else self._begin(Prompt(text, Origin.AGENT))
        elif results or record.get("hookFeedback"):
            yield Progress()
        elif not (record.get("isMeta") or record.get("isCompactSummary") or (tags and not kind)):
            text = _unwrapped(text)
            prompt = Prompt(text, exact=not _ALTERED.search(text))
            yield Steer(text) if self._delegating else self._begin(prompt)

    def _begin(self, prompt: Prompt) -> Prompt:
        self._usage.clear()
        return prompt

    def _assistant(self, message: Json) -> Iterator[Mark]:
        if message.get("model") == "<synthetic>":  # "No response requested.", after a kill
            return
        # A message is written as one record for each block, every one with the whole usage.
        before = self._message[1] if self._message[0] == message.get("id") else ""
        self._message = (message.get("id"), before + text_of(message["content"]))
        yield Progress(self._message[1] or None)
        if message.get("stop_reason") == "end_turn":  # a Stop hook may yet make it go on
            yield End(Status.COMPLETED, self._message[1], firm=False)
        if usage := message.get("usage"):
            self._usage[message.get("id", "")] = usage_of(usage)
            yield Spent(sum(self._usage.values(), Usage()))

    def _system(self, record: Json) -> Iterator[Mark]:
        content = record.get("content") or ""
        match record.get("subtype"):
            case "turn_duration":
                self._delegating = bool(record.get("pendingBackgroundAgentCount"))
                yield Progress() if self._delegating else End(Status.COMPLETED)
            case "informational" if record.get("promptSubmitEnding"):
                yield self._begin(Prompt("", exact=False))
                yield End(Status.FAILED, error=content.partition("\n\nOriginal prompt")[0])
            case "informational" if content.startswith("Unknown command"):
                yield CommandDone(error=content)
            case "local_command" if content.startswith("<local-command-std"):
                yield _command_done(dict(_TAG.findall(content)))


def _unwrapped(text: str) -> str:
    return _PASTED.sub(r"\2", text)


def _command_done(tags: dict[str, str]) -> CommandDone:
    output = _STYLE.sub("", tags.get("local-command-stdout", "")).strip()
    return CommandDone(output, tags.get("local-command-stderr") or None)


class ClaudeTranscript(JsonlTranscript):
    parser = TranscriptParser

    def __init__(self, process: AgentProcess) -> None:
        super().__init__(process)
        self._shown = shown_by(process)
        self._projects = home(process) / "projects"
        self._folder = self._projects / re.sub(r"[^A-Za-z0-9]", "-", process.cwd)
        self._named: tuple[str, Path] | None = None
        self._sought_at = self._counted_at = 0.0
        self._subagents_wrote = 0

    @property
    def tied_by_text(self) -> bool:  # type: ignore[override]
        return self._named is None

    def named_file(self) -> Path | None:
        session = self._shown.read()
        conversation = self.following or (session or {}).get("sessionId")
        if self._shown.parked and session == {}:  # only a prompt can tell which job it shows
            self._named = None
        if conversation and not (self._named and self._named[0] == conversation):
            self._named, self._sought_at = (conversation, self._folder / f"{conversation}.jsonl"), 0
        if self._named and time.monotonic() > self._sought_at + _SLOW_EVERY:
            # The folder's name is lossy, and a resumed conversation stays in its first folder.
            self._sought_at = time.monotonic()
            if not self._named[1].exists() and (path := self.file_of(self._named[0])):
                self._named = (self._named[0], path)
        return self._named[1] if self._named else None

    def file_of(self, conversation: str) -> Path | None:
        return next(self._projects.glob(f"*/{glob.escape(conversation)}.jsonl"), None)

    def candidates(self) -> tuple[Iterable[Path], bool]:
        if self._named:
            return [self._named[1]], True
        return (p for p in self._folder.glob("*.jsonl") if not p.name.startswith("agent-")), False

    def read(self, search: Search | None) -> list[Mark]:
        marks = super().read(search)
        if self._named and time.monotonic() > self._counted_at + _SLOW_EVERY:
            self._counted_at = time.monotonic()
            with suppress(OSError):
                files = self._named[1].with_suffix("").glob("subagents/*.jsonl")
                wrote, before = sum(file.stat().st_size for file in files), self._subagents_wrote
                self._subagents_wrote = wrote
                if wrote > before > 0:
                    marks.insert(0, Progress())
        return marks
