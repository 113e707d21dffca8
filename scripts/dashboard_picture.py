"""Draw docs/dashboard.svg: the real dashboard, on a real daemon, with the demo's stand-in agents.

.venv/bin/python scripts/dashboard_picture.py
"""

import asyncio
import io
import os
import re
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme

from tmuxguard import AsyncGuard
from tmuxguard.cli.stand_ins import play
from tmuxguard.client.scratch import scratch_guard
from tmuxguard.dashboard.app import Dashboard

PICTURE = Path(__file__).parent.parent / "docs" / "dashboard.svg"
COLUMNS, ROWS = 120, 27
# Long enough for the strips to have something to tell.
PLAY_FOR = 28
# The dashboard has no colours of its own, so the picture needs a terminal's.
_PALETTE = "1d1f21 e06c75 98c379 e5c07b 61afef c678dd 56b6c2 dcdfe4 6b7280"
_COLOURS = [tuple(bytes.fromhex(colour)) for colour in _PALETTE.split()]
TERMINAL = TerminalTheme(_COLOURS[0], _COLOURS[7], _COLOURS[:8], [_COLOURS[8], *_COLOURS[1:8]])


async def draw(guard: AsyncGuard) -> str:
    app = Dashboard([guard])
    async with app.run_test(size=(COLUMNS, ROWS)):
        app.run_worker(play(guard))
        await asyncio.sleep(PLAY_FOR)
        console = Console(width=COLUMNS, file=io.StringIO(), record=True, color_system="truecolor")
        console.print(app.screen._compositor.render_update(full=True, simplify=True))
    svg = console.export_svg(title="tmuxguard dash", theme=TERMINAL, unique_id="dash")
    return re.sub(r"@font-face \{.*?\}", "", svg, flags=re.S)  # it must fetch nothing


if __name__ == "__main__":
    with scratch_guard() as scratch:
        os.environ["HOME"] = str(scratch.channel.instance.home)  # so that paths begin with ~
        team = AsyncGuard(scratch.channel.server, home=scratch.channel.instance.home)
        PICTURE.write_text(asyncio.run(draw(team)), encoding="utf-8")
