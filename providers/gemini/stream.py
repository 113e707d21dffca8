"""`gemini --output-format stream-json`. Its `error` events are warnings, not endings."""

from collections.abc import Iterator
from dataclasses import replace

from tmuxguard.core.codec import Json
from tmuxguard.core.values import Status, Usage
from tmuxguard.core.witnesses import Conversation, End, Mark, Progress, Spent
from tmuxguard.providers.records import Counts, Parser, reply_in, value_at

_COUNTS = Counts(input=("input_tokens",), cached=("cached?",), output=("output_tokens",))


def _usage(stats: Json | None) -> Usage | None:
    """Its count of output leaves thinking out, and its total does not."""
    usage, total = _COUNTS.read(stats), value_at(stats, "total_tokens")
    if usage and type(total) is int:
        return replace(usage, output_tokens=max(usage.output_tokens, total - usage.input_tokens))
    return usage


class StreamParser(Parser):
    def __init__(self) -> None:
        self._deltas: list[str] = []

    def marks(self, record: Json) -> Iterator[Mark]:
        match record:
            case {"type": "init", "session_id": str(conversation)}:
                yield Conversation(conversation)
            case {"type": "message", "role": "assistant", "content": str(delta)}:
                self._deltas.append(delta)
                yield Progress()
            case {"type": "tool_use" | "tool_result"}:
                yield Progress(self._message())
            case {"type": "result", "status": status}:
                if usage := _usage(record.get("stats")):
                    yield Spent(usage)
                if status == "success":
                    yield End(Status.COMPLETED, self._message())
                else:
                    yield End(Status.FAILED, self._message(), value_at(record, "error.message"))

    def _message(self) -> str | None:
        deltas, self._deltas = self._deltas, []
        return reply_in("".join(deltas))
