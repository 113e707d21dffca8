"""Rollouts: `sessions/YYYY/MM/DD/rollout-<time>-<conversation>.jsonl`."""

import glob
import time
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path

from tmuxguard.core.codec import Json
from tmuxguard.core.values import Origin, Status, Usage
from tmuxguard.core.witnesses import (
    CommandDone,
    Delegating,
    End,
    Mark,
    Progress,
    Prompt,
    Spent,
    Steer,
)
from tmuxguard.providers.jsonl import backwards, parse_line
from tmuxguard.providers.transcript import (
    AgentProcess,
    JsonlTranscript,
    Parser,
    Search,
    config_folder,
    text_of,
)

# A resumed rollout stays in the folder of its first day, so now and then all days are walked.
_WALK_EVERY = 0.5
_ID_LENGTH = 36
_SPAWNS_WITHIN = 3.0
_TURN_EDGES = ("task_started", "task_complete", "turn_aborted")


def usage_of(usage: Json) -> Usage:
    return Usage(usage["input_tokens"], usage.get("cached_input_tokens", 0), usage["output_tokens"])


class RolloutParser(Parser):
    def __init__(self) -> None:
        self._prompted = False
        self._command = False
        self._usage = Usage()
        self._total: Json | None = None
        self.subagents: set[str] = set()
        """The conversations that this turn has given work to."""

    def marks(self, record: Json) -> Iterator[Mark]:
        if record.get("type") != "event_msg":
            return
        match record["payload"]:
            case {"type": "task_started"} as started:
                self._prompted, self._command, self._usage = False, False, Usage()
                self.subagents = set()
                trigger = (started.get("turn_attribution") or {}).get("turn_trigger")
                if trigger not in (None, "user"):
                    self._prompted = True
                    yield Prompt("", Origin.AGENT, exact=False)
                self._command = trigger is None
            case {"type": "item_completed", "item": {"type": "UserMessage", "content": content}}:
                pictured = any(block["type"] != "text" for block in content)
                yield self._user(text_of(content), exact=not pictured)
            case {"type": "user_message", "message": str(text)}:
                yield self._user(text, exact=True)
            case {"type": "item_completed", "item": {"type": "AgentMessage", "content": content}}:
                yield Progress(text_of(content))
            case {"type": "agent_message", "message": str(text)} | {
                "type": "item_completed",
                "item": {"type": "Plan", "text": str(text)},
            }:
                yield Progress(text)
            case {"type": "item_completed", "item": item} if self._prompted:
                self.subagents.update(item.get("receiver_thread_ids") or ())
                yield Progress()
            case {"type": "token_count", "info": {"total_token_usage": total} as info}:
                if total != self._total:  # the count is repeated when only the rate limits change
                    self._total = total
                    self._usage += usage_of(info["last_token_usage"])
                    yield Spent(self._usage)
            case {"type": "task_complete" | "turn_aborted"} as ended:
                yield self._end(ended)

    def _user(self, text: str, *, exact: bool) -> Mark:
        steers, self._prompted = self._prompted, True
        return Steer(text) if steers else Prompt(text, exact=exact)

    def _end(self, ended: Json) -> Mark:
        prompted, self._prompted = self._prompted, False
        error = (ended.get("error") or {}).get("message")
        if ended["type"] == "turn_aborted":
            return End(Status.INTERRUPTED)
        if self._command and not prompted:
            return CommandDone(error=error)
        if error:
            return End(Status.FAILED, error=error)
        return End(Status.COMPLETED, ended.get("last_agent_message"))


class Rollouts(JsonlTranscript):
    parser = RolloutParser
    tied_by_text = True

    def __init__(self, process: AgentProcess) -> None:
        super().__init__(process)
        self._sessions = (
            config_folder(process.env, process.cwd, "CODEX_HOME", ".codex") / "sessions"
        )
        self._walked_at = 0.0
        self._subagents: dict[str, _Subagent] = {}
        self._held: End | None = None

    def files(self) -> set[Path]:
        return super().files() | {agent.path for agent in self._subagents.values() if agent.path}

    def read(self, search: Search | None) -> list[Mark]:
        """Codex ends its turn while subagents run on, so that end is held back until they stop."""
        marks: list[Mark] = []
        for mark in super().read(search):
            if self._held and isinstance(mark, Prompt):
                marks, self._held = [*marks, self._held], None
            marks.append(mark)
        assert isinstance(self._parser, RolloutParser)
        known = self._subagents
        self._subagents = {id: known.get(id) or _Subagent(id) for id in self._parser.subagents}
        if [agent for agent in self._subagents.values() if agent.has_moved(self)]:
            marks.insert(0, Progress())
        if any(agent.working for agent in self._subagents.values()):
            if marks and isinstance(end := marks[-1], End) and end.status is Status.COMPLETED:
                self._held, marks[-1:] = end, [Progress(end.reply), Delegating()]
        elif self._held:
            marks, self._held = [*marks, self._held], None
        return marks

    def conversation_of(self, path: Path) -> str:
        return path.stem[-_ID_LENGTH:]

    def file_of(self, conversation: str) -> Path | None:
        return next(self._rollouts(glob.escape(conversation)), None)

    def candidates(self) -> tuple[Iterable[Path], bool]:
        # With the shared daemon, the pane's process holds neither a rollout nor a lock open.
        held = self.process.open_files()
        paths = [path for path in held if path.match("rollout-*.jsonl")]
        locked = {path.stem for path in held if path.parent.name == "thread-writer-locks"}
        if locked:  # it may be reading another pane's rollout just now
            paths = [path for path in paths if self.conversation_of(path) in locked]
        own = bool(paths or locked)
        self.tied_by_text = not own
        return filter(_is_a_panes, paths if own else self._rollouts("*")), own

    def _rollouts(self, conversation: str) -> Iterator[Path]:
        today = datetime.now()
        days = [f"{today + timedelta(days=offset):%Y/%m/%d}" for offset in (0, -1, 1)]
        if time.monotonic() > self._walked_at + _WALK_EVERY:
            self._walked_at = time.monotonic()
            days.append("*/*/*")
        for day in days:
            yield from self._sessions.glob(f"{day}/rollout-*-{conversation}.jsonl")


class _Subagent:
    def __init__(self, conversation: str) -> None:
        self.path: Path | None = None
        self._conversation, self._spawned_at = conversation, time.monotonic()
        self._last: tuple[int, str | None] = (0, None)

    @property
    def working(self) -> bool:
        young = time.monotonic() < self._spawned_at + _SPAWNS_WITHIN
        return self._last[1] == "task_started" or (self._last[1] is None and young)

    def has_moved(self, rollouts: Rollouts) -> bool:
        self.path = self.path or rollouts.file_of(self._conversation)
        records = backwards(self.path) if self.path else iter(())
        if (size := next(records, (0, None))[0]) == self._last[0]:
            return False
        kinds = ((record.get("payload") or {}).get("type") for _, record in records)
        self._last = (size, next((kind for kind in kinds if kind in _TURN_EDGES), None))
        return True


def _is_a_panes(path: Path) -> bool:
    """Whether it is a person's conversation, and not a subagent's or a headless run's."""
    try:
        return not _about(path).get("parent_thread_id") and _about(path).get("source") != "exec"
    except OSError, LookupError:
        return False


@lru_cache(maxsize=4096)
def _about(path: Path) -> Json:
    """The gist of the first record. One that is not whole yet raises, and so is not cached."""
    with path.open("rb") as file:
        payload = (parse_line(file.readline()) or {})["payload"]
    return {key: payload.get(key) for key in ("parent_thread_id", "source")}
