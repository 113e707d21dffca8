"""Conversations in which each record names its parent, and which two processes may write at once.

A process adds only to the last record that it knows of, so each grows a branch of its own. A turn
is the branch that grows from its prompt.
"""

from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

from tmuxguard.core.codec import Json
from tmuxguard.core.values import Origin
from tmuxguard.core.witnesses import CommandDone, End, Mark, Progress, Prompt
from tmuxguard.providers.records import Parser, text_at
from tmuxguard.providers.transcript import JsonlFeed, JsonlTranscript


class _Fork(NamedTuple):
    """How things stood before a message that may be steering, or another process's prompt."""

    length: int
    parser: Parser
    reply: str


class BranchFeed(JsonlFeed):
    id_key: str
    parent_keys: tuple[str, ...]
    steers_by_prompt = False
    """Whether steering is recorded just as a prompt is. Only what follows tells them apart."""

    def __init__(
        self, transcript: JsonlTranscript, path: Path, since: float, offset: int | None
    ) -> None:
        super().__init__(transcript, path, since, offset)
        self._under_way, self._reply = False, ""
        self._branch: dict[str, None] = {}
        """The ids of the turn's records, in order."""
        self._forks: dict[str, _Fork] = {}
        """By the id of the record that each follows."""

    def may_be_shared(self) -> bool:
        """Whether another process may be writing. If not, every record is taken as it comes."""
        return True

    def marks_of(self, record: Json, moment: float | None) -> list[Mark]:
        name = text_at(record, self.id_key)
        parent = next(filter(None, (text_at(record, key) for key in self.parent_keys)), "")
        if not name or (moment is not None and moment < self.since):
            if parent in self._branch:  # the turn has been reported, so the rest is history
                self._begin()
            return super().marks_of(record, moment)
        alone = self.transcript.parser().feed(record)
        if self._is_anothers(parent, alone):
            return []
        marks = self._turn_back(parent)
        if self.steers_by_prompt and self._under_way and _is_prompt(alone):
            self._forks[parent] = _Fork(len(self._branch), deepcopy(self.parser), self._reply)
        marks += super().marks_of(record, moment)
        self._follow(marks)
        if self._branch or self._under_way:
            self._branch[name] = None
        return marks

    def _is_anothers(self, parent: str, alone: list[Mark]) -> bool:
        """`alone` is what the record means when it is read out of its place."""
        if not (self._branch and parent):
            return False
        if not self._under_way:  # a person may have gone back to an earlier message
            begins = any(isinstance(mark, Prompt | CommandDone) for mark in alone)
            odd = parent not in self._branch and not begins
        elif _is_prompt(alone):
            odd = not (self.steers_by_prompt and parent == next(reversed(self._branch)))
        else:
            odd = parent not in self._branch
        return odd and self.may_be_shared()

    def _turn_back(self, parent: str) -> list[Mark]:
        """If the turn goes on from before a message, that and all that followed were another's."""
        if not (fork := self._forks.pop(parent, None)):
            return []
        self._branch = dict.fromkeys(list(self._branch)[: fork.length])
        self.parser, self._under_way = fork.parser, True
        return [Progress(fork.reply)]

    def _follow(self, marks: list[Mark]) -> None:
        for mark in marks:
            if isinstance(mark, Prompt):
                self._begin()
                self._under_way = True
            elif isinstance(mark, End | CommandDone):
                self._under_way = False
            if isinstance(mark, End | Progress) and mark.reply is not None:
                self._reply = mark.reply

    def _begin(self) -> None:
        self._branch, self._forks, self._under_way, self._reply = {}, {}, False, ""


def _is_prompt(marks: list[Mark]) -> bool:
    return any(isinstance(mark, Prompt) and mark.origin is not Origin.AGENT for mark in marks)
