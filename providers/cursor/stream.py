"""`cursor-agent -p --output-format stream-json`. A failure may print no result at all."""

from collections.abc import Iterator

from tmuxguard.core.codec import Json
from tmuxguard.core.values import Status
from tmuxguard.core.witnesses import Conversation, End, Mark, Progress, Spent
from tmuxguard.providers.records import Counts, Parser, reply_in, text_at

_COUNTS = Counts(
    input=("inputTokens", "cacheReadTokens?", "cacheWriteTokens?"),
    cached=("cacheReadTokens?",),
    output=("outputTokens",),
)


class StreamParser(Parser):
    def __init__(self) -> None:
        self._replied = False

    def marks(self, record: Json) -> Iterator[Mark]:
        match record:
            case {"type": "system", "subtype": "init", "session_id": str(conversation)}:
                yield Conversation(conversation)
            case {"type": "assistant", "message": {"content": content}}:
                partial = "timestamp_ms" in record and "model_call_id" not in record
                segment = None if partial else reply_in(content)
                self._replied = self._replied or bool(segment)
                yield Progress(segment)
            case {"type": "thinking" | "tool_call"}:
                yield Progress()
            case {"type": "result"}:
                if usage := _COUNTS.read(record.get("usage")):
                    yield Spent(usage)
                if record.get("is_error"):
                    error = text_at(record, "result") or record.get("subtype")
                    yield End(Status.FAILED, error=error)
                else:  # `result` joins every segment, and only the last is the reply
                    yield End(Status.COMPLETED, None if self._replied else record.get("result"))
