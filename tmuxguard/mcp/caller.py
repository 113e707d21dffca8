"""Which agent is calling, and which waits of its could never end.

A process is known by marks: its pid, and its agent's id. The caller has those of all its ancestors.
While it waits it leaves a note in the instance's private folder, for other agents' servers to read.
"""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from tmuxguard.core.errors import RefusedError
from tmuxguard.core.reports import AgentInfo
from tmuxguard.core.values import ProcessState
from tmuxguard.instance import Instance

_NOTE = "wait-"


class Caller:
    def __init__(self, instance: Instance, host: str | None) -> None:
        self._instance, self._host = instance, host
        # Some clients scrub the environment, and some start their servers from another process.
        self._marks = {str(parent.pid) for parent in psutil.Process().parents()}
        self._marks.add(os.environ.get("TMUXGUARD_AGENT", ""))

    def is_(self, agent: AgentInfo) -> bool:
        return bool(self._marks & self._marks_of(agent))

    def refuse_self(self, agent: AgentInfo) -> None:
        if self.is_(agent):
            raise RefusedError(
                f"{agent.name} is you, and an agent cannot act on or wait on itself;"
                " choose another from `list_agents`"
            )

    def refuse_cycle(self, agent: AgentInfo) -> None:
        """Refuse the caller itself, and an agent that waits on it, directly or through others."""
        self.refuse_self(agent)
        waits, reached = list(self._waits()), self._marks_of(agent)
        for _ in waits:
            reached = reached.union(*(on for by, on in waits if by & reached))
        if reached & self._marks:
            raise RefusedError(
                f"{agent.name} is waiting on you, so neither turn could end;"
                " put what you have to say in your own reply"
            )

    @contextmanager
    def waiting_on(self, agent: AgentInfo) -> Iterator[None]:
        self._instance.prepare()
        prefix = f"{_NOTE}{os.getpid()}-"
        with tempfile.NamedTemporaryFile("w", dir=self._instance.run, prefix=prefix) as note:
            json.dump([list(self._marks), list(self._marks_of(agent))], note)
            note.flush()
            yield

    def _waits(self) -> Iterator[tuple[set[str], set[str]]]:
        for path in self._instance.run.glob(f"{_NOTE}*"):
            with suppress(OSError, ValueError):  # it is just being written or removed
                if psutil.pid_exists(int(path.name.split("-")[1])):
                    by, on = json.loads(path.read_text())
                    yield set(by), set(on)
                else:
                    path.unlink()

    def _marks_of(self, agent: AgentInfo) -> set[str]:
        here = self._host is None and agent.process_state is ProcessState.LIVE
        return {agent.id, str(agent.pid)} if here and agent.pid else {agent.id}
