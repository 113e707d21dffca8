"""OpenCode's messages, each with its `parts`, and the events of `opencode run --format json`.

Neither has a firm end for a good turn: a queued prompt or a compaction may follow any reply.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from tmuxguard.core.codec import Json
from tmuxguard.core.failures import CUT_OFF, kind_in
from tmuxguard.core.values import ErrorKind, Origin, Status, Usage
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
from tmuxguard.providers.records import Counts, Parser, reply_in, text_at, value_at

_COUNTS = Counts(
    input=("input", "cache.read", "cache.write"),
    cached=("cache.read",),
    output=("output", "reasoning"),
)
_GOES_ON = ("tool-calls", "unknown")
_KINDS = frozendict(
    ProviderAuthError=ErrorKind.AUTH,
    ContextOverflowError=ErrorKind.CONTEXT,
    MessageOutputLengthError=ErrorKind.TRUNCATED,
    ContentFilterError=ErrorKind.REFUSED,
)
# With feedback, a rejection has other words and the turn goes on.
_REJECTED = re.compile(r"The user (rejected permission [\w ]*\.$|dismissed)")
_SHELL = "The following tool was executed by the user"


def text_of_parts(parts: list[Json]) -> str | None:
    return reply_in([part for part in parts if not part.get("synthetic")])


def _failure(error: Json, reply: str | None = None) -> End:
    name = text_at(error, "name")
    if name == "MessageAbortedError":
        return End(Status.INTERRUPTED, reply)
    message = text_at(error, "data.message") or name or None
    kind = _KINDS.get(name) or kind_in(message or "", value_at(error, "data.statusCode"))
    return End(Status.FAILED, reply, message, firm=name != "ContextOverflowError", kind=kind)


def _goes_on(finish: object, parts: list[Json]) -> bool:
    """A tool's result goes back to the model, whatever reason the model gave for stopping."""
    return finish in _GOES_ON or any(
        part.get("type") == "tool"
        and not value_at(part, "metadata.providerExecuted")
        and not value_at(part, "state.metadata.interrupted")
        for part in parts
    )


def _is_rejected(part: Json) -> bool:
    return bool(_REJECTED.match(text_at(part, "state.error")))


class MessageParser(Parser):
    """Takes whole messages, in order. An assistant's message is one request to the model."""

    def __init__(self, *, headless: bool = False) -> None:
        self._headless = headless
        self._usage = Usage()
        self._prompt: str | None = None
        self._running = self._command = self._compacting = False
        self._answer: str | None = None

    def marks(self, record: Json) -> Iterator[Mark]:
        if record["role"] == "user":
            yield from self._user(record["parts"])
        elif self._command:
            yield self._command_done(record)
        else:
            if usage := _COUNTS.read(record.get("tokens")):
                self._usage += usage
                yield Spent(self._usage)
            mark = self._assistant(record)
            self._running = isinstance(mark, Progress)
            yield mark

    def _user(self, parts: list[Json]) -> Iterator[Mark]:
        text, first = text_of_parts(parts), parts[0]
        resumes, self._compacting = self._compacting, bool(first.get("auto"))
        self._command = first.get("auto") is False or first.get("text") == _SHELL
        if self._command:
            return
        # After compacting it goes on by itself, with a prompt of its own or with ours again.
        if self._compacting or (resumes and text in (None, self._prompt)):
            yield Progress()
        elif self._running and not resumes:
            yield Steer(text) if text else Progress()
        else:
            self._usage, self._prompt, self._answer, self._running = Usage(), text, None, True
            yield Prompt(text) if text else Prompt("", Origin.AGENT, exact=False)

    def _command_done(self, message: Json) -> CommandDone:
        outputs = (text_at(part, "state.output") for part in message["parts"])
        error = message.get("error")
        return CommandDone("".join(outputs), _failure(error).error if error else None)

    def _assistant(self, message: Json) -> Mark:
        finish, parts = message.get("finish"), message["parts"]
        text = None if message.get("summary") else text_of_parts(parts)
        if error := message.get("error"):
            return _failure(error, text)
        if finish is None:  # Escape during the wait for a retry
            return End(Status.INTERRUPTED, text, firm=False)
        if any(map(_is_rejected, parts)):
            return _rejection(text, headless=self._headless)
        if _goes_on(finish, parts):
            self._answer = None
            return Progress(text)
        if finish == "length" and not message.get("summary") and not self._answer:
            return replace(CUT_OFF, reply=text)
        # What it says after a compaction answers its own prompt, unless there was work left.
        if not message.get("summary"):
            self._answer = self._answer or text
        return End(Status.COMPLETED, self._answer, firm=False)


def _rejection(reply: str | None, *, headless: bool) -> End:
    if not headless:
        return End(Status.INTERRUPTED, reply, firm=False)
    error = "a tool needed permission, which a headless run cannot give"
    return End(Status.FAILED, reply, error, firm=False)


class StreamParser(Parser):
    def __init__(self) -> None:
        self._conversation: str | None = None
        self._usage = Usage()
        self._parts: list[Json] = []

    def marks(self, record: Json) -> Iterator[Mark]:
        if self._conversation is None and text_at(record, "sessionID"):
            self._conversation = record["sessionID"]
            yield Conversation(record["sessionID"])
        match record:
            case {"type": "error", "error": error}:
                yield _failure(error)
            case {"type": "step_finish", "part": {"reason": reason} as step}:
                parts, self._parts = self._parts, []
                if usage := _COUNTS.read(step.get("tokens")):
                    self._usage += usage
                    yield Spent(self._usage)
                if any(map(_is_rejected, parts)):
                    yield _rejection(None, headless=True)
                elif not _goes_on(reason, parts):
                    yield CUT_OFF if reason == "length" else End(Status.COMPLETED, firm=False)
            case {"part": {"type": _} as part}:
                self._parts = [] if part["type"] == "step-start" else [*self._parts, part]
                yield Progress(text_of_parts(self._parts))
