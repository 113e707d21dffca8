"""Which process under a pane is its agent."""

from typing import NamedTuple

from tmuxguard.process.identity import Process, ProcessTable, argv_of
from tmuxguard.providers import all_providers
from tmuxguard.providers.base import Provider


class Found(NamedTuple):
    provider: Provider
    process: Process
    argv: list[str]

    @property
    def may_be_headless(self) -> bool:
        """Where its command line leaves that open, only reading keys shows that it is not."""
        in_doubt = self.provider.may_be_headless(self.argv) or self.process.redirected
        return in_doubt and not self.process.reads_keys


def topmost_agent(table: ProcessTable, root_pid: int) -> Found | None:
    """The first agent under a pane that is in the foreground of a terminal, whichever that is."""
    for _, process in sorted(table.walk(root_pid), key=lambda found: found[0]):
        argv = argv_of(process)
        for provider in all_providers().values():
            if provider.recognise(argv) and (agent := Process(process.pid)).has_terminal:
                return Found(provider, agent, argv)
    return None


def recognise(table: ProcessTable, root_pid: int) -> Found | None:
    """The agent that has the pane's terminal, however many shells and launchers lead to it."""
    found = topmost_agent(table, root_pid)
    # One inside an editor's terminal, say, is in the foreground of another terminal.
    return found if found and found.process.terminal == Process(root_pid).terminal else None
