"""Runs the dashboard on the terminal, and gives the terminal back however it ends."""

import asyncio
import io
import signal
import sys
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from textual.drivers.linux_driver import LinuxDriver

from tmuxguard.client.guard import AsyncGuard
from tmuxguard.dashboard.app import Dashboard

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


class _Terminal(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


class _Driver(LinuxDriver):
    """Textual's own can hang when the terminal closes.

    A failed write ends its writer thread, which it then waits for. And the SIGCONT that comes with
    a hang-up makes it start a second set of threads, and lose the first.
    """

    _started = False

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        terminal = io.BufferedWriter(_Terminal(2, "w", closefd=False))
        self._file = io.TextIOWrapper(terminal, sys.stderr.encoding, errors="replace")

    def start_application_mode(self) -> None:
        if not self._started:
            super().start_application_mode()  # type: ignore[no-untyped-call]
            self._started = bool(self._key_thread and self._key_thread.is_alive())

    def stop_application_mode(self) -> None:
        self._started = False
        super().stop_application_mode()


def show(
    guards: Sequence[AsyncGuard], beside: Callable[[], Coroutine[Any, Any, None]] | None = None
) -> int:
    """Returns the exit status. `beside` runs for as long as the dashboard does."""
    before = {number: signal.getsignal(number) for number in _ENDINGS}

    async def run() -> int:
        app = Dashboard(guards, _Driver)

        async def end(number: int) -> None:
            if number == signal.SIGINT and app.viewer.away:
                return  # a Ctrl-C for ssh
            await app.viewer.come_back()
            app.exit(return_code=128 + number)

        for number in _ENDINGS:
            asyncio.get_running_loop().add_signal_handler(number, app.call_later, end, number)
        if beside:
            app.call_later(lambda: app.run_worker(beside()))
        await app.run_async()
        return app.return_code or 0

    try:
        return asyncio.run(run())
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        for guard in guards:
            guard.channel.close()
