"""Ties one process to a conversation, and reads it.

A conversation is tied because the process names it, or because it holds the turn's prompt. It is
never tied for being the newest.
"""

import logging
import math
import re
import time
from collections import deque
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from tmuxguard.core.text import ends_in_picture, squash
from tmuxguard.core.witnesses import CommandDone, Conversation, Mark, Prompt, Steer
from tmuxguard.providers.records import ParserError, lasting_failure
from tmuxguard.providers.transcript import Candidate, Feed, RecordedTurn, Search, Transcript

# This much is parsed in about a millisecond.
_SHORT_BYTES = 1 << 17
# A prompt shows in the conversation that is tied within this long, so look elsewhere only then.
_SEARCH_AFTER = 0.1
_SEARCH_EVERY = 0.01
# How often a conversation is sought again while nothing is where it was expected.
_LOCATE_EVERY = 1.0
# A turn that ended longer ago than this is not the one that the pane is showing.
_JUST_ENDED = 3.0
# A pane that has moved on is still tied to its old conversation, so a tie yields after this long.
_TIE_YIELDS = 3.0
# A failure that passes within this long, such as a lock on a database, is no fault.
_BRIEF = 0.25
_SEARCHING = "search its conversations"

type SlowWork = Callable[[], None]


class _Found(NamedTuple):
    candidate: Candidate
    turn: RecordedTurn


class Tie:
    def __init__(self, name: str, make_transcript: Callable[[], Transcript]) -> None:
        self.transcript: Transcript | None = None
        self.feed: Feed | None = None
        self.followed: str | None = None
        """The conversation of a headless run."""
        self.read_at = time.time()
        """A conversation that is named after this time of day is read from then."""
        self.marks: deque[Mark] = deque()
        self._name, self._make_transcript = name, make_transcript
        self._conversation: Conversation | None = None
        self._located_at = self._searched_at = -math.inf
        self._scans: dict[Conversation, tuple[object, RecordedTurn | None]] = {}
        self._failures: dict[str, tuple[float, float, str]] = {}
        """For each step that fails: when it first did, when it last did, and why."""
        self._logged: set[tuple[str, type]] = set()

    @property
    def fault(self) -> str | None:
        if (feed := self.feed) and (cause := lasting_failure(feed.parser.recent_failures)):
            return f"cannot parse its records: {cause}"
        failures = list(self._failures.values())
        return next((cause for first, last, cause in failures if last - first >= _BRIEF), None)

    def update(self, search: Search | None, taken: Container[str | None]) -> Iterator[SlowWork]:
        """Add to `marks`. The caller must finish each piece of slow work before it asks for more.

        `taken` holds the conversations that other processes are tied to.
        """
        if not self.transcript:
            yield partial(self._attempt, "find its conversations", self._prepare)
        if not (transcript := self.transcript):
            return
        now, named = time.time(), None
        yield from self._read_on()
        with self._trying("tell which conversation it is in"):
            named = self.followed or transcript.named()
        if named and self._should_locate(named):
            yield partial(self._attempt, "find its conversation", self._locate, transcript, named)
            yield from self._read_on()
        if not self.followed:
            self.read_at = now
        if any(isinstance(mark, Prompt | Steer | CommandDone) for mark in self.marks):
            self._failures.pop(_SEARCHING, None)  # it has been found without one
        elif search and self._should_search(search):
            yield partial(self._attempt, _SEARCHING, self._search, transcript, search, taken)
            self._searched_at = time.monotonic()
            yield from self._read_on()

    def close(self) -> None:
        if self.transcript:
            self._attempt("close its conversations", self.transcript.close)

    def _prepare(self) -> None:
        self.transcript = self._make_transcript()

    def _read_on(self) -> Iterator[SlowWork]:
        # A read can turn up more to read: that the file was rewritten, or a subagent's file.
        for _ in range(2):
            backlog = 0.0
            with self._trying("check its conversation"):
                backlog = self.feed.backlog() if self.feed else 0
            if backlog > _SHORT_BYTES:
                yield partial(self._attempt, "read its conversation", self._read)
            elif backlog:
                self._attempt("read its conversation", self._read)

    def _read(self) -> None:
        self.marks.extend(self.feed.read() if self.feed else ())

    def _should_locate(self, named: str) -> bool:
        if self.feed and self._conversation and self._conversation.id == named:
            return self.feed.missing and time.monotonic() > self._located_at + _LOCATE_EVERY
        return True

    def _locate(self, transcript: Transcript, named: str) -> None:
        self._located_at, transcript.headless = time.monotonic(), bool(self.followed)
        if (conversation := transcript.locate(named)) and conversation != self._conversation:
            self._tie(conversation, transcript.open(conversation, self.read_at))

    def _tie(self, conversation: Conversation, feed: Feed) -> None:
        if conversation != self._conversation:
            self.marks.append(conversation)
        self._conversation, self.feed = conversation, feed
        self._scans.clear()
        self._failures.clear()

    def _should_search(self, search: Search) -> bool:
        waited = not self.feed or time.time() > search.since + _SEARCH_AFTER
        return waited and time.monotonic() > self._searched_at + _SEARCH_EVERY

    def _search(self, transcript: Transcript, search: Search, taken: Container[str | None]) -> None:
        found, unreadable = [], None
        # Another pane may have been sent the same text.
        yielded = search.text is not None and time.time() > search.since + _TIE_YIELDS
        for candidate in transcript.recent(search):
            known = candidate.conversation.path == search.path
            if not (candidate.own or known or yielded) and candidate.conversation.id in taken:
                continue
            try:
                turn = self._scan(transcript, candidate, search)
            except (OSError, ParserError) as error:  # it may be another's, so it must not hide ours
                turn, unreadable = None, error
            if turn and (search.text or known or _is_showing(candidate, turn, search.screen)):
                found.append(_Found(candidate, turn))
        if chosen := self._choose(found):
            conversation, turn = chosen.candidate.conversation, chosen.turn
            feed = self.feed if conversation == self._conversation else None
            # A search goes on while its turn is not found. To read another turn again each time
            # would complete that one each time.
            if not (feed and (feed.has_given(turn) or feed.will_reach(turn))):
                self._tie(conversation, transcript.open(conversation, turn.time, turn.position))
        elif unreadable:
            raise unreadable

    def _scan(
        self, transcript: Transcript, candidate: Candidate, search: Search
    ) -> RecordedTurn | None:
        """The first turn since `search.since` with its text; the last turn if it has no text."""
        conversation, key = candidate.conversation, (candidate.version, search.since, search.text)
        if self._scans.get(conversation, (None,))[0] != key:
            turns = iter(transcript.turns(conversation, search.since))
            if wanted := squash(search.text or ""):
                # A picture's path is recorded as an attachment, which could be any pane's.
                attached = candidate.own and ends_in_picture(search.text or "")
                like = [
                    t for t in turns if squash(t.prompt) == wanted or (attached and not t.exact)
                ]
                turns = reversed(like)
            self._scans[conversation] = (key, next(turns, None))
        return self._scans[conversation][1]

    def _choose(self, found: list[_Found]) -> _Found | None:
        if own := [one for one in found if one.candidate.own]:
            return max(own, key=lambda one: one.turn.time)
        found = [one for one in found if one.candidate.conversation == self._conversation] or found
        found = [one for one in found if not one.candidate.elsewhere] or found
        return found[0] if len(found) == 1 else None

    def _attempt[*Args](self, step: str, work: Callable[[*Args], None], *args: *Args) -> None:
        with self._trying(step):
            work(*args)

    @contextmanager
    def _trying(self, step: str) -> Iterator[None]:
        """Run a provider's code. Whatever it raises costs this step, and no other."""
        try:
            yield
        except Exception as error:
            now = time.monotonic()
            cause = f"cannot {step}: {type(error).__name__}: {error}"
            self._failures[step] = (self._failures.get(step, (now,))[0], now, cause)
            if (step, type(error)) not in self._logged:
                self._logged.add((step, type(error)))
                logging.getLogger(__name__).exception("%s: %s", self._name, cause)
        else:
            self._failures.pop(step, None)


def _is_showing(candidate: Candidate, turn: RecordedTurn, screen: Sequence[str]) -> bool:
    if turn.ended and time.time() > turn.ended + _JUST_ENDED:
        return False
    replied = len(turn.reply) > 40 and _shows(screen, turn.reply)
    return candidate.own or replied or _shows(screen, turn.prompt)


def _shows(screen: Sequence[str], text: str) -> bool:
    """Whether the screen shows this text, as a line or, if it is long, by one of its ends."""
    wanted, lines = _letters(text[:400]), [_letters(line) for line in screen]
    if len(wanted) < 16:
        return bool(wanted) and wanted in lines
    return any(end in "".join(lines) for end in (wanted[:40], _letters(text[-400:])[-40:]))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)
