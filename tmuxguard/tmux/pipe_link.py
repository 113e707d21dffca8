"""The link for a user's server: `pipe-pane` for output, and a short-lived client for each command.

With a control client attached, two panes that end together can crash tmux, so none is.
"""

import asyncio
import os
import shlex
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from subprocess import PIPE

from tmuxguard.tmux.link import ANSWER_WITHIN, Link, LinkError, Listener, TmuxError, decode
from tmuxguard.tmux.syntax import command, equals, literal, sequence


@dataclass
class _Pipe:
    path: Path
    fd: int
    listener: Listener


@dataclass(eq=False)
class _Query:
    commands: str
    lines: list[str] | None = None


class PipeLink(Link):
    def __init__(self, socket: str, folder: Path) -> None:
        super().__init__(socket)
        self._folder = folder
        self._say_token = command("display-message", "-p", self.token)
        self._pipes: dict[str, _Pipe] = {}
        self._taken: set[Listener] = set()
        self._queries: list[_Query] = []
        self._querying = asyncio.Lock()

    async def run(self, commands: str) -> list[str]:
        # Given on standard input, commands have no size limit and show in no process list.
        try:
            client = await asyncio.create_subprocess_exec(
                *self.client, "source-file", "-", stdin=PIPE, stdout=PIPE, stderr=PIPE
            )
        except OSError as error:
            raise TmuxError(f"cannot run tmux: {error.strerror}") from error
        try:
            async with asyncio.timeout(ANSWER_WITHIN):
                output, errors = await client.communicate(os.fsencode(commands + "\n"))
        except TimeoutError:
            raise LinkError(f"the tmux server at {self.socket} does not answer") from None
        finally:
            with suppress(ProcessLookupError):
                client.terminate()
        # A user's hook that fails sets the status too, though our commands ran and printed.
        if client.returncode and not output:
            raise TmuxError(f"tmux: {errors.decode(errors='replace').strip()}")
        return decode(output)

    async def query(self, commands: str) -> list[str]:
        """A client costs far more than a capture, so those that come together share one."""
        self._queries.append(mine := _Query(commands))
        async with self._querying:
            if mine in self._queries:
                batch, self._queries = self._queries, []
                if len(batch) == 1:
                    return await self.run(commands)
                with suppress(TmuxError):  # each then asks alone, and learns whose failure it was
                    await self._run_together(batch)
        return await self.run(commands) if mine.lines is None else mine.lines

    async def listen(self, pane: str, key: str, listener: Listener) -> None:
        # A pane has one pipe. A user's is left alone, and one taken from us is never taken back.
        if pane in self._pipes or listener in self._taken:
            return
        path = self._path(key)
        try:
            with suppress(FileExistsError):
                os.mkfifo(path, 0o600)
            pipe = _Pipe(path, os.open(path, os.O_RDONLY | os.O_NONBLOCK), listener)
        except OSError as error:
            raise TmuxError(f"cannot make {path}: {error.strerror}") from error
        self._pipes[pane] = pipe
        piped = False
        try:
            # After a crash, the last daemon's pipe may still be in place.
            piped = _has_writer(pipe.fd) or await self._open(pane, path)
        finally:
            if piped:
                asyncio.get_running_loop().add_reader(pipe.fd, self._read, pane)
            else:
                self._close(pane)

    async def unlisten(self, pane: str, listener: Listener) -> None:
        self._taken.discard(listener)
        if (pipe := self._pipes.get(pane)) and pipe.listener is listener:
            ours = _has_writer(pipe.fd)
            self._close(pane)
            if ours:
                with suppress(TmuxError):
                    await self.run(command("pipe-pane", "-t", pane))

    async def abandon(self, pane: str, key: str) -> None:
        with suppress(OSError, TmuxError):
            fd = os.open(path := self._path(key), os.O_RDONLY | os.O_NONBLOCK)
            try:
                path.unlink()
                if _has_writer(fd):
                    await self.run(command("pipe-pane", "-t", pane))
            finally:
                os.close(fd)

    def hears(self, pane: str) -> bool:
        return pane in self._pipes

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.pipe"

    async def _run_together(self, batch: list[_Query]) -> None:
        lines = await self.run("\n".join(f"{query.commands}\n{self._say_token}" for query in batch))
        if lines.count(self.token) == len(batch):
            printed = iter(lines)
            for query in batch:
                # One that printed nothing may have failed, which it learns by asking alone.
                query.lines = list(takewhile(lambda line: line != self.token, printed)) or None

    async def _open(self, pane: str, path: Path) -> bool:
        # tmux expands the command as a format, and then as a time.
        copy = literal(f"exec cat > {shlex.quote(str(path))}").replace("%", "%%")
        opening = sequence(command("pipe-pane", "-O", "-t", pane, copy), self._say_token)
        unless_in_use = command("if", "-F", "-t", pane, equals("pane_pipe", 0), opening)
        return self.token in await self.run(unless_in_use)

    def _read(self, pane: str) -> None:
        pipe = self._pipes[pane]
        with suppress(BlockingIOError):
            if data := os.read(pipe.fd, 1 << 16):
                pipe.listener.output(data)
            else:
                self._close(pane)
                self._taken.add(pipe.listener)
                pipe.listener.missed()

    def _close(self, pane: str) -> None:
        pipe = self._pipes.pop(pane)
        asyncio.get_running_loop().remove_reader(pipe.fd)
        os.close(pipe.fd)
        pipe.path.unlink(missing_ok=True)


def _has_writer(fd: int) -> bool:
    try:
        return bool(os.read(fd, 1 << 16))
    except BlockingIOError:
        return True
