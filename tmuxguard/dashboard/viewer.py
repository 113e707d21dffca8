"""Takes the person to a pane and back."""

import asyncio
import tempfile
from contextlib import ExitStack

from textual.app import App

from tmuxguard.client.viewing import View
from tmuxguard.core.errors import UnavailableError
from tmuxguard.dashboard.hosts import Row


class Viewer:
    def __init__(self, app: App[None]) -> None:
        self._app = app
        self._visit: asyncio.Task[object] | None = None

    @property
    def away(self) -> bool:
        return self._visit is not None

    async def come_back(self) -> None:
        if self._visit:
            self._visit.cancel()
            await asyncio.wait([self._visit])

    async def jump(self, row: Row) -> None:
        view = row.host.guard.channel.view(row.info)
        await row.agent.peek()
        if self.away:
            return
        self._visit = asyncio.current_task()
        # An exception must not pass through suspend(), which would then keep the terminal.
        stack = ExitStack()
        try:
            if view.takes_terminal:
                # The streams are still read meanwhile, but nothing may be drawn.
                stack.enter_context(self._app.batch_update())
                stack.enter_context(self._app.suspend())
            await _run(view)
        finally:
            stack.close()
            self._visit = None
            self._app.screen.refresh(layout=True)


async def _run(view: View) -> None:
    with tempfile.TemporaryFile() as said:
        process = await asyncio.create_subprocess_exec(*view.argv, env=view.env, stderr=said)
        try:
            await process.wait()
        finally:
            if process.returncode is None:
                process.terminate()
                await process.wait()
        said.seek(0)
        if process.returncode and (complaint := said.read().decode(errors="replace").strip()):
            raise UnavailableError(complaint)
