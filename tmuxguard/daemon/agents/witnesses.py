"""One pane's three witnesses. One that fails is named to the machine, and stops no other."""

import logging
from collections.abc import Callable
from pathlib import Path

from tmuxguard.core.messages import Failing, PaneInput
from tmuxguard.core.values import State
from tmuxguard.core.witnesses import Signal, Verdict
from tmuxguard.daemon.conversations.registry import Reader
from tmuxguard.providers.base import Provider
from tmuxguard.providers.transcript import AgentProcess, Search
from tmuxguard.screen import Screen

_UNREADABLE = Verdict(State.UNKNOWN, "its classifier failed")


class Witnesses:
    def __init__(self, provider: Provider, process: AgentProcess, reader: Reader) -> None:
        self.signals = provider.signals(process)
        self._provider, self._reader = provider, reader
        self._failed: dict[tuple[str, str], str] = {}
        """By witness and call, since one call that works does not mend another."""

    def hear(self, output: bytes) -> None:
        self._ask("signal", self.signals.hear, output)

    def see(self, screen: Screen) -> Verdict:
        self._ask("signal", self.signals.see, screen)
        return self._ask("screen", self._provider.classify, screen) or _UNREADABLE

    def files(self) -> set[Path]:
        return self._ask("signal", self.signals.files) or set()

    async def read(self, search: Search | None, known: dict[str, str]) -> list[PaneInput]:
        """The new marks and signals, after any change from the faults that are `known`."""
        marks = await self._reader.read(search)
        self._ask("signal", self.signals.poll)
        faults: dict[str, str | None] = dict.fromkeys(known)
        faults |= {witness: cause for (witness, _), cause in self._failed.items()}
        faults["transcript"] = self._reader.fault
        changed = [Failing(name, why) for name, why in faults.items() if why != known.get(name)]
        return [*changed, *marks, *self.signals.changes()]

    def _ask[*A, T](self, witness: str, call: Callable[[*A], T], *arguments: *A) -> T | None:
        key = (witness, call.__name__)
        try:
            answer = call(*arguments)
        except Exception as error:  # a plug-in's code
            if key not in self._failed:
                logging.getLogger(__name__).exception("%s's %s", self._provider.name, witness)
                if witness == "signal":
                    self.signals.report(Signal())
            self._failed[key] = f"{type(error).__name__}: {error}"
            return None
        self._failed.pop(key, None)
        return answer
