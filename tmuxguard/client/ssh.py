"""Connections to another machine's relay, each a run of the user's own `ssh`."""

import os
import re
import shlex
import socket
import subprocess
import tempfile
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress

from tmuxguard.client import framing
from tmuxguard.client.transport import Transport
from tmuxguard.core.errors import RefusedError, UnavailableError

# ssh may put the name into a ProxyCommand, which a shell runs.
_HOST = re.compile(r"(?!-)(?!.*[@/]-)[\w.@:%/+=\[\]-]+")
# As scp does, leave out whatever the user's config sets up for an interactive login.
_NO_EXTRAS = (
    *("-a", "-x", "-o", "ClearAllForwardings=yes"),
    *("-o", "RemoteCommand=none", "-o", "PermitLocalCommand=no"),
)
_NOT_RUNNABLE = (126, 127)
_KEPT_CONNECTIONS = 4
_CHUNK = 1 << 16


class HostDownError(UnavailableError):
    """No relay answers there now. One may later."""


class Ssh:
    def __init__(self, host: str, program: str, transport: Transport) -> None:
        if not _HOST.fullmatch(host):
            raise RefusedError(f"{host!r} is not a host: give a name, an alias or USER@HOST")
        self.host, self.program, self.transport = host, program, transport
        self._idle: list[SshConnection] = []

    def argv(self, options: list[str], words: list[str]) -> list[str]:
        """`program` stays unquoted, so that the remote shell expands its `~`."""
        command = f"{self.program} {shlex.join(words)}"
        return ["ssh", *options, *_NO_EXTRAS, "--", self.host, command]

    def env(self) -> dict[str, str]:
        """Less our own variables, which a broad SendEnv would pass on."""
        return {k: v for k, v in os.environ.items() if not k.startswith("TMUXGUARD_")}

    async def connect(self) -> SshConnection:
        """A connection that has just proved to be alive. Closing it keeps it for the next call."""
        with suppress(IndexError):
            if await (kept := self._idle.pop()).answers(framing.PING, framing.PONG):
                return kept
            self.hang_up()
        connection = SshConnection(self, weakref.WeakMethod(self._keep))
        if await connection.answers(b"", framing.BEAT):
            return connection
        raise HostDownError(f"cannot reach {self.host}: {self._cause(connection)}")

    def hang_up(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().hang_up()

    def _keep(self, connection: SshConnection) -> bool:
        if room := len(self._idle) < _KEPT_CONNECTIONS:
            self._idle.append(connection)
        return room

    def _cause(self, connection: SshConnection) -> str:
        if connection.status is None:
            return f"no answer in {framing.SILENCE:g} s"
        said = connection.complaint or f"ssh exited with status {connection.status}"
        if connection.status in _NOT_RUNNABLE:
            return (
                f"`{self.program}` cannot be run there ({said}). A command run by ssh often has a"
                " shorter PATH than a login: name it with --remote-program, or remote_program="
            )
        return said


class SshConnection:
    """On a bare socket, so that it is tied to no thread and no event loop."""

    def __init__(
        self, ssh: Ssh, keep: Callable[[], Callable[[SshConnection], bool] | None]
    ) -> None:
        self.status: int | None = None
        """How ssh exited, if it did so by itself."""
        self.complaint = ""
        self._ready, self._offload, self._keep = ssh.transport.ready, ssh.transport.offload, keep
        self._buffer, self._sound = bytearray(), True
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(False)
        self.hang_up = weakref.finalize(self, self._socket.close)
        """ssh then ends by itself. Killing it would cut off others who share it as a master."""
        stderr = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, stderr.close)
        try:
            with theirs:
                # BatchMode does not reach a jump host's ssh. With no terminal, that cannot ask.
                self._process = subprocess.Popen(
                    ssh.argv(["-T", "-o", "BatchMode=yes"], ["relay"]),
                    env=ssh.env() | {"SSH_ASKPASS_REQUIRE": "never"},
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=stderr,
                    start_new_session=True,
                )
        except OSError as error:
            raise UnavailableError(f"cannot run ssh: {error.strerror}; install OpenSSH") from None
        self._stderr = stderr
        threading.Thread(target=self._process.wait, daemon=True).start()

    async def answers(self, question: bytes, answer: bytes) -> bool:
        deadline = time.monotonic() + framing.SILENCE
        try:
            with suppress(ConnectionError, TimeoutError):
                await self.send(question)
                while line := await self._line(deadline):
                    if line == answer:
                        return True
                await self._offload(self._hear_last_words)
        except BaseException:
            self._abort()
            raise
        self._abort()
        return False

    async def send(self, data: bytes) -> None:
        left, self._sound = memoryview(data), False
        while left:
            if not await self._ready(self._socket, framing.SILENCE, writing=True):
                raise ConnectionError
            left = left[self._socket.send(left[:_CHUNK]) :]
        self._sound = True

    async def receive(self, timeout: float | None) -> bytes:
        deadline = None if timeout is None else time.monotonic() + timeout
        while (line := await self._line(deadline)) == framing.BEAT:
            pass
        return line

    def close(self) -> None:
        try:
            if not self._sound:
                raise ConnectionError
            self._socket.send(framing.CANCEL)
        except OSError:
            self._abort()
        else:
            if not ((keep := self._keep()) and keep(self)):
                self.hang_up()

    async def _line(self, deadline: float | None) -> bytes:
        """The relay's next line. Empty if it has gone, or has fallen silent."""
        searched = 0
        while True:
            if end := self._buffer.find(b"\n", searched) + 1:
                _, marked, line = self._buffer[:end].partition(framing.MARK)
                del self._buffer[:end]
                if marked:
                    return bytes(line)
                searched = 0
            else:
                searched = len(self._buffer)
                if not await self._fill(deadline):
                    self._sound = False
                    return b""

    async def _fill(self, deadline: float | None) -> bool:
        left = framing.SILENCE if deadline is None else deadline - time.monotonic()
        if left <= 0 or not await self._ready(self._socket, min(left, framing.SILENCE)):
            if left < framing.SILENCE:
                self._sound = False
                raise TimeoutError
            return False
        with suppress(ConnectionError):
            self._buffer += (data := self._socket.recv(_CHUNK))
            return bool(data)
        return False

    def _hear_last_words(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.status = self._process.wait(1)
        self._stderr.seek(0)
        lines = self._stderr.read().decode(errors="replace").strip().splitlines()
        self.complaint = lines[-1].strip() if lines else ""

    def _abort(self) -> None:
        self.hang_up()
        self._process.terminate()
