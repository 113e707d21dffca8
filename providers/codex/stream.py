"""`codex exec --json`. Its `error` events and items are reconnects and warnings, not endings."""

from collections.abc import Iterator
from dataclasses import replace

from tmuxguard.core.codec import Json
from tmuxguard.core.values import Status
from tmuxguard.core.witnesses import Conversation, End, Mark, Progress, Spent
from tmuxguard.providers.codex.errors import failure
from tmuxguard.providers.codex.transcript import COUNTS
from tmuxguard.providers.records import Parser, reply_in


class StreamParser(Parser):
    def __init__(self) -> None:
        self._replied = False

    def marks(self, record: Json) -> Iterator[Mark]:
        match record:
            case {"type": "thread.started", "thread_id": str(conversation)}:
                yield Conversation(conversation)
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self._replied = True
                yield Progress(reply_in(text))
            case {"type": "turn.started"} | {"item": _}:
                yield Progress()
            case {"type": "turn.completed"}:
                if usage := COUNTS.read(record.get("usage")):
                    yield Spent(usage)
                # A prompt that a hook refused ends the same way, and only the rollout can tell.
                yield End(Status.COMPLETED, firm=self._replied)
            case {"type": "turn.failed"}:
                # Not firm, so that the rollout is heard: only it has the cause and a limit's reset.
                yield replace(failure(record.get("error")), firm=False)
