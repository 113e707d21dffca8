"""`claude -p --output-format stream-json`."""

from collections.abc import Iterator

from tmuxguard.core.codec import Json
from tmuxguard.core.values import Status, Usage
from tmuxguard.core.witnesses import Conversation, End, Mark, Progress, Spent
from tmuxguard.providers.claude.transcript import COUNTS
from tmuxguard.providers.records import Parser, list_of, text_at, text_of


class StreamParser(Parser):
    """Each wake-up prints a result of its own. One by a subagent still belongs to this turn."""

    def __init__(self) -> None:
        self._subagents = False
        self._rounds = self._results = 0
        self._usage = Usage()

    def marks(self, record: Json) -> Iterator[Mark]:
        match record:
            case {"type": "system", "subtype": "init", "session_id": str(conversation)}:
                self._rounds += 1
                yield Conversation(conversation)
            case {"subtype": "background_tasks_changed", "tasks": tasks}:
                self._subagents = any(text_at(task, "task_type") == "local_agent" for task in tasks)
            case {"type": "assistant", "message": {"content": content}}:
                aside = record.get("parent_tool_use_id") or record.get("is_api_error_message")
                yield Progress(None if aside else text_of(content) or None)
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
            return End(Status.COMPLETED, result.get("result"), firm=last)
        if str(result.get("terminal_reason")).startswith("aborted"):
            return End(Status.INTERRUPTED)
        # An API error has the subtype "success".
        error = text_at(result, "result") or "; ".join(list_of(str, result.get("errors")))
        return End(Status.FAILED, error=error or result.get("subtype"))
