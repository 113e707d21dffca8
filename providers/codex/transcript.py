"""Rollouts: `sessions/YYYY/MM/DD/rollout-<time>-<conversation>.jsonl`.

After a rewind the conversation goes on in a new file, whose name adds `_` and another id.
"""

import glob
import math
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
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
from tmuxguard.providers.codex.errors import failure
from tmuxguard.providers.codex.hooks import REFUSED
from tmuxguard.providers.jsonl import RewrittenError, Tail, first_record
from tmuxguard.providers.records import (
    Counts,
    Parser,
    list_of,
    paragraphs,
    reply_in,
    text_at,
    text_of,
    value_at,
)
from tmuxguard.providers.transcript import (
    AgentProcess,
    JsonlFeed,
    JsonlTranscript,
    config_folder,
    files_in,
)

# A resumed rollout stays in the folder of its first day, so now and then all days are walked.
_WALK_EVERY = 0.5
_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SPAWNS_WITHIN = 3.0
_TURN_EDGES = ("task_started", "task_complete", "turn_aborted")
COUNTS = Counts(
    input=("input_tokens",), cached=("cached_input_tokens?",), output=("output_tokens",)
)


class RolloutParser(Parser):
    def __init__(self) -> None:
        self._prompted = False
        self._command = False
        self._run_lacks_prompt = False
        self._usage = Usage()
        self._total: Json | None = None
        self._plan: str | None = None
        self._rate_limits: Json | None = None
        self.subagents: set[str] = set()
        """The conversations that this turn has given work to."""

    def marks(self, record: Json) -> Iterator[Mark]:
        if record.get("type") != "event_msg":
            return
        match record["payload"]:
            case {"type": "task_started"} as started:
                self._prompted, self._command, self._usage = False, False, Usage()
                self.subagents, self._plan, self._rate_limits = set(), None, None
                trigger = text_at(started, "turn_attribution.turn_trigger") or None
                if trigger not in (None, "user"):
                    self._prompted = True
                    yield Prompt("", Origin.AGENT, exact=False)
                self._command, self._run_lacks_prompt = trigger is None, trigger == "exec"
            case {"type": "item_completed", "item": {"type": "UserMessage", "content": content}}:
                pictured = any(text_at(block, "type") != "text" for block in content)
                yield self._user(text_of(content), exact=not pictured)
            case {"type": "user_message", "message": str(text)}:
                yield self._user(text, exact=True)
            case {"type": "item_completed", "item": {"type": "AgentMessage", "content": content}}:
                yield Progress(self._reply(content))
            case {"type": "agent_message", "message": str(text)}:
                yield Progress(self._reply(text))
            case {"type": "item_completed", "item": {"type": "Plan", "text": str(plan)}}:
                self._plan = plan.rstrip()
                yield Progress(reply_in(self._plan))
            case {"type": "item_completed", "item": item} if self._prompted:
                self.subagents.update(_subagents_in(item))
                yield Progress()
            case {"type": "thread_goal_updated", "goal": {"status": "active"}} if (
                not self._prompted
            ):
                yield CommandDone()  # or `/goal` would wait behind all the turns that it begins
            case {"type": "token_count"} as count:
                self._rate_limits = count.get("rate_limits")
                yield from self._spent(count.get("info"))
            case {"type": "task_complete" | "turn_aborted"} as ended:
                yield self._end(ended)

    def _reply(self, content: object) -> str | None:
        """Codex takes a plan out of the message that held it, and shows it above the rest."""
        text = reply_in(content)
        return text and paragraphs(self._plan, text)

    def _spent(self, info: Json | None) -> Iterator[Spent]:
        # The count is repeated when only the rate limits change.
        if (total := value_at(info, "total_token_usage")) and total != self._total:
            self._total = total
            if usage := COUNTS.read(value_at(info, "last_token_usage")):
                self._usage += usage
                yield Spent(self._usage)

    def _user(self, text: str, *, exact: bool) -> Mark:
        steers, self._prompted = self._prompted, True
        self._run_lacks_prompt = False
        return Steer(text) if steers else Prompt(text, exact=exact)

    def _end(self, ended: Json) -> Mark:
        prompted, self._prompted = self._prompted, False
        if ended["type"] == "turn_aborted":
            return End(Status.INTERRUPTED)
        if self._command and not prompted:
            return CommandDone(error=text_at(ended, "error.message") or None)
        if error := ended.get("error"):
            return failure(error, self._rate_limits)
        if self._run_lacks_prompt:
            return REFUSED
        return End(Status.COMPLETED, self._reply(ended.get("last_agent_message")))


def _subagents_in(item: Json) -> list[str]:
    """There are two kinds, and the model decides which is used."""
    named = value_at(item, "receiver_thread_ids") or [value_at(item, "agent_thread_id")]
    return list_of(str, named)


class _Feed(JsonlFeed):
    """Codex ends its turn while subagents run on, so that end is held back until they stop."""

    parser: RolloutParser
    _subagents: Mapping[str, _Subagent] = frozendict()
    _held: End | None = None

    def files(self) -> set[Path]:
        tails = (agent.tail for agent in self._subagents.values())
        return super().files() | {tail.path for tail in tails if tail}

    def backlog(self) -> float:
        theirs = sum(agent.backlog() for agent in self._subagents.values())
        return super().backlog() + theirs + bool(self._held)

    def read(self) -> Iterator[Mark]:
        moved = [agent for agent in self._subagents.values() if agent.has_moved(self.transcript)]
        marks: list[Mark] = [Progress()] if moved else []
        for mark in super().read():
            if self._held and isinstance(mark, Prompt):
                marks, self._held = [*marks, self._held], None
            marks.append(mark)
        known = self._subagents
        self._subagents = {id: known.get(id) or _Subagent(id) for id in self.parser.subagents}
        if any(agent.working for agent in self._subagents.values()):
            if marks and isinstance(end := marks[-1], End) and end.status is Status.COMPLETED:
                self._held, marks[-1:] = end, [Progress(end.reply), Delegating()]
        elif self._held:
            marks, self._held = [*marks, self._held], None
        yield from marks


class _Subagent:
    def __init__(self, conversation: str) -> None:
        self.tail: Tail | None = None
        self._conversation, self._spawned_at = conversation, time.monotonic()
        self._last_edge: str | None = None

    @property
    def working(self) -> bool:
        young = time.monotonic() < self._spawned_at + _SPAWNS_WITHIN
        return self._last_edge == "task_started" or (self._last_edge is None and young)

    def backlog(self) -> float:
        return self.tail.backlog() if self.tail else math.inf

    def has_moved(self, rollouts: JsonlTranscript) -> bool:
        if not self.tail and (path := rollouts.file_of(self._conversation)):
            self.tail = Tail(path)
        kind = None
        with suppress(RewrittenError):
            for record in self.tail.read() if self.tail else ():
                if (kind := text_at(record, "payload.type")) in _TURN_EDGES:
                    self._last_edge = kind
        return kind is not None


class Rollouts(JsonlTranscript):
    parser = RolloutParser
    feed = _Feed
    tied_by_text = True

    def __init__(self, process: AgentProcess) -> None:
        super().__init__(process)
        home = config_folder(process.env, process.cwd, "CODEX_HOME", ".codex")
        self._sessions = home / "sessions"
        self._walked_at = 0.0

    def conversation_of(self, path: Path) -> str:
        return found[0] if (found := _ID.search(path.stem)) else path.stem

    def file_of(self, conversation: str) -> Path | None:
        paths = self._rollouts(f"{glob.escape(conversation)}*")
        return max(paths, key=lambda path: path.stat().st_mtime, default=None)

    def candidates(self) -> tuple[Iterable[Path], bool]:
        # With the shared daemon, the pane's process holds neither a rollout nor a lock open.
        held = self.process.open_files()
        paths = [path for path in held if path.match("rollout-*.jsonl")]
        locked = {path.stem for path in held if path.parent.name == "thread-writer-locks"}
        if locked:  # it may be reading another pane's rollout just now
            paths = [path for path in paths if self.conversation_of(path) in locked]
        own = bool(paths or locked)
        self.tied_by_text = not own
        return paths if own else self._rollouts("*"), own

    def is_a_panes(self, path: Path) -> bool:
        about = first_record(path).get("payload")
        aside = text_at(about, "parent_thread_id") or text_at(about, "source") == "exec"
        return about is not None and not aside

    def _rollouts(self, conversation: str) -> Iterator[Path]:
        name = f"rollout-*-{conversation}.jsonl"
        for offset in (0, -1, 1):
            day = datetime.now() + timedelta(days=offset)
            yield from files_in(self._sessions / f"{day:%Y/%m/%d}", name)
        if time.monotonic() > self._walked_at + _WALK_EVERY:
            self._walked_at = time.monotonic()
            yield from self._sessions.glob(f"*/*/*/{name}")
