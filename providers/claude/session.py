"""`sessions/<pid>.json`, in which Claude Code keeps its state and its conversation's id."""

from __future__ import annotations

import time
from pathlib import Path

from tmuxguard.core.codec import Json
from tmuxguard.core.witnesses import Activity, Signal
from tmuxguard.providers.jsonl import parse_line
from tmuxguard.providers.signals import Signals
from tmuxguard.providers.transcript import AgentProcess, config_folder

# An Enter is lost until the file has a status. Older versions never write one.
_STATUS_WITHIN = 4.0
# A process's start time is known only to the second.
_START_SLACK = 2.0


def home(process: AgentProcess) -> Path:
    return config_folder(process.env, process.cwd, "CLAUDE_CONFIG_DIR", ".claude")


def session_path(process: AgentProcess) -> Path:
    return home(process) / "sessions" / f"{process.pid}.json"


def read_session(path: Path, process: AgentProcess) -> Json | None:
    """Empty if there is no file of this process's; None if it is being rewritten."""
    try:
        session = parse_line(path.read_bytes())
    except OSError:
        return {}
    # SIGKILL leaves the file behind, for whichever process gets that pid next.
    match session:
        case {"startedAt": int(started)} if started / 1000 < process.started - _START_SLACK:
            return {}
    return session


def read_status(session: Json) -> Signal:
    match session.get("status"):
        case "busy":
            return Signal(Activity.WORKING)
        case "waiting":
            menu = session.get("waitingFor") == "dialog open"
            return Signal(Activity.MENU if menu else Activity.ASKING)
        case "idle" | "shell" as status:
            return Signal(Activity.RESTING, background=status == "shell")
    return Signal()


class SessionFile(Signals):
    source = "session file"

    def __init__(self, process: AgentProcess) -> None:
        super().__init__()
        self._process, self._path = process, session_path(process)

    def poll(self) -> None:
        if (session := read_session(self._path, self._process)) is None:
            return
        young = time.time() < self._process.started + _STATUS_WITHIN
        unready = young and "status" not in session
        self.report(Signal(Activity.STARTING) if unready else read_status(session))

    def files(self) -> set[Path]:
        return {self._path}
