"""One launch of a headless agent: its keeper, its three pipes and its exit."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from tmuxguard.core.run_machine import Exited
from tmuxguard.core.values import Status
from tmuxguard.core.witnesses import Mark, Outcome
from tmuxguard.process.identity import Process
from tmuxguard.process.keeper import MARK
from tmuxguard.process.launch import KeeperLine, Orders, launch
from tmuxguard.process.tree import Tree
from tmuxguard.providers.jsonl import MAX_LINE_BYTES, Lines
from tmuxguard.providers.records import Parser, lasting_failure

_CHUNK = 1 << 16
# Each line that is no JSON costs an exception, so a flood of them is taken in sips.
_FLOOD, _SIP = 1000, 1 << 10
_SIGNALS = {number.value: number.name for number in signal.Signals}
_KEPT_STDERR = 2000
# More than a pipe holds: a child that still writes to it must not keep us reading.
_LAST_CHUNKS = 32
# The whole ladder takes 32 s.
_REAPED_WITHIN = 40.0


class Attempt:
    def __init__(
        self, orders: Orders, keeper: KeeperLine, parser: Parser, hear: Callable[[list[Mark]], None]
    ) -> None:
        self.keeper = keeper
        self.process = Process(keeper.pid)
        self._over = False
        self._exit_status: int | None = None
        self.output_at: float | None = None
        self._orders, self._parser, self._hear = orders, parser, hear
        self._lines = Lines()
        self._stderr = b""
        self._read_error: OSError | None = None
        self._pipes: dict[int, Callable[[bytes], None]] = {}
        self._survivors: asyncio.Future[list[int]] = asyncio.Future()

    @classmethod
    @asynccontextmanager
    async def launch(
        cls,
        orders: Orders,
        folder: Path,
        prompt: str,
        parser: Parser,
        hear: Callable[[list[Mark]], None],
        exited: Callable[[], None],
    ) -> AsyncIterator[Attempt]:
        """However the block is left, the lifeline is cut, and the keeper ends the tree."""
        loop = asyncio.get_running_loop()
        with ExitStack() as ours:
            with ExitStack() as theirs:
                (stdin, feed), (output, stdout), (errors, stderr) = os.pipe(), os.pipe(), os.pipe()
                feeding = ours.enter_context(os.fdopen(feed, "wb", buffering=0))
                for stack, fds in ((ours, (output, errors)), (theirs, (stdin, stdout, stderr))):
                    for fd in fds:
                        stack.callback(os.close, fd)
                _, keeper = await launch(
                    orders,
                    folder,
                    lambda argv: asyncio.create_subprocess_exec(
                        *argv, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
                    ),
                )
            ours.callback(keeper.close)
            attempt = cls(orders, keeper, parser, hear)
            attempt._pipes = {output: attempt._take_output, errors: attempt._take_errors}
            for fd in attempt._pipes:
                os.set_blocking(fd, False)
                ours.callback(loop.remove_reader, fd)
            # Agents read standard input to its end, so it is closed once the prompt is through.
            writer, _ = await loop.connect_write_pipe(asyncio.Protocol, feeding)
            writer.write(prompt.encode())
            writer.close()
            ours.callback(lambda: writer.abort() if writer.get_write_buffer_size() else None)
            async with asyncio.TaskGroup() as tasks:
                following = tasks.create_task(attempt._follow_keeper(exited))
                for fd in attempt._pipes:
                    loop.add_reader(fd, attempt._read, fd)
                yield attempt
                following.cancel()

    @property
    def exit(self) -> Exited | None:
        """Once the agent has gone, or cannot be read."""
        if self._read_error:
            error = f"cannot read the output: {self._read_error}"
            return Exited(Outcome.of(Status.FAILED, "stream", error))
        if not self._over:
            return None
        status = self._exit_status
        if status is None:
            notes = ["its keeper was killed"]
        elif status < 0:
            cause = _SIGNALS.get(-status, f"signal {-status}")
            notes = [f"the agent was killed by {cause} before any result"]
        else:
            notes = [f"the agent exited with status {status} and no result"]
        if self._lines.oversized:
            notes.append(f"a line of its output was over {MAX_LINE_BYTES >> 20} MB")
        if self._lines.broken:
            notes.append(f"{self._lines.broken} line(s) of its output were not JSON")
        said = self._stderr.decode(errors="replace").strip()
        error = "; ".join(notes) + (f": {said}" if said else "")
        reported = status is not None and 0 < status < 128
        outcome = Outcome.of(Status.FAILED if reported else Status.EXITED, "process", error)
        return Exited(outcome, cleanly=status == 0)

    @property
    def fault(self) -> str | None:
        """The cause, while the parser of its output keeps failing."""
        return lasting_failure(self._parser.recent_failures)

    async def end(self, *, gently: bool) -> list[int]:
        """See the tree gone, by the ladder or at once. Returns the survivors."""
        self.keeper.turn_ended() if gently else self.keeper.end_at_once()
        with suppress(TimeoutError):
            async with asyncio.timeout(_REAPED_WITHIN):
                return await asyncio.shield(self._survivors)
        return await self._sweep()

    async def _follow_keeper(self, exited: Callable[[], None]) -> None:
        news = await self.keeper.news()
        self._exit_status = news.get("exit")
        for fd in self._pipes:
            for _ in range(_LAST_CHUNKS):
                if not self._read(fd, _CHUNK):
                    break
        self._take_output(b"\n")
        self._over = True
        exited()
        if "exit" in news:
            news = await self.keeper.news()
        self._survivors.set_result(news["survivors"] if news else await self._sweep())

    async def _sweep(self) -> list[int]:
        """The keeper's job, as well as it can be done without the keeper."""
        tree = Tree(self.process.handle, self._orders.shared, {MARK: self._orders.env[MARK]})
        return await asyncio.to_thread(tree.end)

    def _read(self, fd: int, size: int = 0) -> bool:
        try:
            data = os.read(fd, size or (_CHUNK if self._lines.broken < _FLOOD else _SIP))
        except BlockingIOError:
            return False
        except OSError as error:
            data, self._read_error = b"", error
        if data:
            self._pipes[fd](data)
        else:
            asyncio.get_running_loop().remove_reader(fd)
        return bool(data)

    def _take_output(self, data: bytes) -> None:
        self.output_at = time.monotonic()
        marks: list[Mark] = []
        for record in self._lines.feed(data):
            try:
                marks += self._parser.feed(record)
            except Exception:  # a plug-in's code; see `fault`
                if not self.fault:
                    logging.getLogger(__name__).exception("cannot parse a run's output")
        self._hear(marks)

    def _take_errors(self, data: bytes) -> None:
        self._stderr = (self._stderr + data)[-_KEPT_STDERR:]
