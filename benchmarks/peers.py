"""The other controllers of Claude Code, each on a tmux server of its own. See `install-peers`."""

import json
import os
import select
import shlex
import shutil
import socket
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.stage import Stage
from tests.rig import eventually

PINS = dict(pin.split("==") for pin in Path(__file__).with_name("peers.txt").read_text().split())
STARTS_WITHIN = 60
ANSWERS_WITHIN = 20
FAILURES = (OSError, AssertionError, subprocess.SubprocessError)


class Answer(NamedTuple):
    ok: bool
    reply: str


class Controller(ABC):
    """Has started one agent, on the tmux server at `socket`."""

    socket: Path

    @abstractmethod
    def ask(self, prompt: str) -> Answer:
        """Raises TimeoutError after ANSWERS_WITHIN."""

    @abstractmethod
    def stop(self) -> None: ...


class Peer(Controller):
    def __init__(self, stage: Stage, name: str) -> None:
        if not (link := shutil.which(f"peer-{name}")):
            raise FileNotFoundError("it is not installed")
        self._stage, self._bin = stage, Path(link).readlink().parent
        (folder := stage.bench.root / name[:3]).mkdir()
        self.socket = folder / f"tmux-{os.getuid()}" / "default"
        path = f"{self._bin}:{os.environ['PATH']}"
        self._env = {**os.environ, "TMUX_TMPDIR": str(folder), "PATH": path}
        # They start login shells, which reset the PATH.
        (stage.bench.home / ".profile").write_text(f"PATH={shlex.quote(os.environ['PATH'])}:$PATH")

    def _spawn(self, *argv: str | Path, **options: Any) -> subprocess.Popen[str]:
        cwd = self._stage.bench.project
        process = subprocess.Popen(
            argv, env=self._env, cwd=cwd, stderr=subprocess.DEVNULL, text=True, **options
        )
        self._stage.cleanup.enter_context(process)
        self._stage.cleanup.callback(process.kill)
        return process


class Library(Peer):
    def __init__(self, stage: Stage, name: str) -> None:
        super().__init__(stage, name)
        (folder := stage.bench.home / ".claude").mkdir(exist_ok=True)
        (folder / "settings.api.json").write_text('{"skipDangerousModePermissionPrompt": true}')
        self._host = self._spawn(
            *(self._bin / "python", "-P", Path(__file__).with_name("peer_host.py")),
            *(name, stage.bench.project),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._answer(STARTS_WITHIN)

    def ask(self, prompt: str) -> Answer:
        print(json.dumps(prompt), file=self._host.stdin, flush=True)
        return self._answer(ANSWERS_WITHIN)

    def stop(self) -> None:
        self._host.communicate(timeout=ANSWERS_WITHIN)

    def _answer(self, seconds: float) -> Answer:
        assert self._host.stdout
        if not select.select([self._host.stdout], [], [], seconds)[0]:
            raise TimeoutError(f"it gave no answer in {seconds} s")
        if not (line := self._host.stdout.readline()):
            raise ChildProcessError("it raised an exception")
        return Answer(*json.loads(line))


class Orchestrator(Peer):
    """cli-agent-orchestrator's command, with its server already running."""

    SESSION = "cao-benchmark"

    def __init__(self, stage: Stage, name: str) -> None:
        super().__init__(stage, name)
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = free.getsockname()
        self._env["CAO_API_PORT"] = str(address[1])
        self._spawn("cao-server", stdout=subprocess.DEVNULL)

        def listening() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex(address) == 0

        eventually(listening, STARTS_WITHIN)
        # Without --yolo it gives Claude Code a flag that is refused to root.
        agent = ("--agents", "developer", "--provider", "claude_code", "--yolo")
        launch = ("launch", *agent, "--headless", "--session-name", self.SESSION)
        assert self._cao(STARTS_WITHIN, *launch).ok, "its launch failed"

    def ask(self, prompt: str) -> Answer:
        return self._cao(ANSWERS_WITHIN, "session", "send", self.SESSION, prompt)

    def stop(self) -> None:
        self._cao(ANSWERS_WITHIN, "shutdown", "--session", self.SESSION)

    def _cao(self, seconds: float, *args: str) -> Answer:
        command = self._spawn("cao", *args, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        try:
            printed = command.communicate(timeout=seconds)[0]
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"it gave no answer in {seconds} s") from None
        return Answer(command.returncode == 0, printed)


def start_peer(stage: Stage, name: str) -> Controller:
    """Raises one of FAILURES if it cannot be run."""
    return (Orchestrator if name == "cli-agent-orchestrator" else Library)(stage, name)
