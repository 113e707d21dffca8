"""The git branch of each agent's directory. Only the daemon is sure to be on the same machine."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path

from tmuxguard.daemon.agents.fleet import Fleet

# Agents switch branches in their turns, which are announced. A person's switch is not.
_AT_LEAST_EVERY = 15.0
_AT_MOST_EVERY = 1.0
_LONGEST_LINE = 4096


async def follow(fleet: Fleet) -> AsyncGenerator[dict[str, str]]:
    sent = None
    while True:
        changed = fleet.context.pulse.next()
        folders = {agent.record.cwd for agent in fleet.agents}
        if (found := await asyncio.to_thread(_branches, folders)) != sent:
            yield (sent := found)
        await asyncio.sleep(_AT_MOST_EVERY)
        with suppress(TimeoutError):
            async with asyncio.timeout(_AT_LEAST_EVERY):
                await changed.wait()


def branch_of(folder: Path) -> str | None:
    """The branch, or for a detached head the short commit. Reads files, and runs no git."""
    with suppress(OSError, ValueError):
        for root in (folder, *folder.parents):
            git = root / ".git"
            if git.is_file():  # a worktree or a submodule
                git = root / _first_line(git).removeprefix("gitdir: ")
            if (git / "HEAD").is_file():
                head = _first_line(git / "HEAD")
                name = head.removeprefix("ref: ").removeprefix("refs/heads/")
                # A reftable repository keeps only this placeholder in the file.
                return None if name == ".invalid" else head[:7] if name == head else name
    return None


def _branches(folders: set[str]) -> dict[str, str]:
    return {folder: branch for folder in folders if folder and (branch := branch_of(Path(folder)))}


def _first_line(path: Path) -> str:
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.readline(_LONGEST_LINE).strip()
