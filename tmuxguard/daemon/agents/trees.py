"""Which processes are a retained agent's, and so end with it."""

import os
from contextlib import suppress

import psutil

from tmuxguard.daemon.journal.rows import AgentRecord
from tmuxguard.process.identity import Process
from tmuxguard.process.keeper import MARK
from tmuxguard.process.tree import Tree
from tmuxguard.providers.base import Provider


def tree_of(record: AgentRecord, process: Process, provider: Provider) -> Tree:
    shared = provider.shared_processes
    if record.started:
        keeper = Process(record.root_pid).handle if process.alive else None
        return Tree(keeper or process.handle, shared, {MARK: record.id})

    # An orphan of an adopted agent has the pane's variables, is younger than the agent, and is in
    # a session of its own. The user's own jobs share the session of the pane's shell, or behind
    # a wrapper that of the inner shell, which the agent is in too.
    sessions = {record.root_pid}
    with suppress(OSError):
        sessions.add(os.getsid(process.pid))

    def is_orphan(other: psutil.Process) -> bool:
        elsewhere = os.getsid(other.pid) not in sessions
        shells = any(up.pid == record.root_pid for up in other.parents())
        return other.create_time() > process.started and elsewhere and not shells

    names = ("TMUX", "TMUX_PANE")
    known = all(name in process.env for name in names)
    inherited = {name: process.env[name] for name in names} if known else {}
    return Tree(process.handle, shared, inherited, is_orphan)
