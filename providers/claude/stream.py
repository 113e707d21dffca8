"""`claude -p --output-format stream-json`."""

from collections.abc import Iterator
from dataclasses import replace

from tmuxguard.core.codec import Json
from tmuxguard.core.values import Status, Usage
from tmuxguard.core.witnesses import Conversation, End, Mark, Progress, Spent
from tmuxguard.providers.claude.transcript import COUNTS, Message, failure_in
from tmuxguard.providers.records import Parser, list_of, text_at


class StreamParser(Parser):
    """Each wake-up prints a result of its own. One by a subagent still belongs to this turn."""

    def __init__(self) -> None:
        self._subagents = False
        self._rounds = self._results = 0
        self._usage, self._message = Usage(), Message()
        self._reply: str | None = None
        self._limit: Json = {}
        self._failure = End(Status.FAILED)

    def marks(self, record: Json) -> Iterator[Mark]:
        match record:
            case {"type": "system", "subtype": "init", "session_id": str(conversation)}:
                self._rounds += 1
                yield Conversation(conversation)
            case {"subtype": "background_tasks_changed", "tasks": tasks}:
                self._subagents = any(text_at(task, "task_type") == "local_agent" for task in tasks)
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"} as info}:
                self._limit = {"apiError": "usage_limit_reached", "quotaLimits": info}
            case {"type": "assistant", "is_api_error_message": True}:
                self._failure = failure_in(record | self._limit)
                yield Progress()
            case {"type": "assistant", "message": dict(message)}:
                reply = None if record.get("parent_tool_use_id") else self._message.add(message)
                self._reply = reply or self._reply
                yield Progress(reply)
            case {"type": "user"} | {"subtype": "task_progress"}:
                yield Progress()
            case {"type": "result"}:
                self._results += 1
                if usage := COUNTS.read(record.get("usage")):
                    self._usage += usage
                    yield Spent(self._usage)
                yield self._end(record)

    def _end(self, result: Json) -> End:
        if not result.get("is_error"):
            last = self._results >= self._rounds and not self._subagents
            # `result` holds only the last block of the last message, even if that is empty.
            return End(Status.COMPLETED, self._reply or result.get("result"), firm=last)
        if str(result.get("terminal_reason")).startswith("aborted"):
            return End(Status.INTERRUPTED)
        # An API error has the subtype "success".
        error = text_at(result, "result") or "; ".join(list_of(str, result.get("errors")))
        return replace(self._failure, error=error or result.get("subtype"), firm=True)
