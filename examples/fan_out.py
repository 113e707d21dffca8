"""Give one task to several agents, each in its own git worktree, and print replies as they come.

    python examples/fan_out.py claude "Speed up the parser" --count 3

Run it inside a repository. The worktrees are made beside it, on the branches attempt-1, attempt-2
and so on. They and their agents stay, so that you can compare them and follow up with the best.
Another run goes on with them. `git worktree remove DIR` and `git branch -D NAME` remove one.
"""

import argparse
import asyncio
import subprocess
import sys
from pathlib import Path

from tmuxguard import AsyncGuard, Status


def git(*args: str) -> str:
    done = subprocess.run(["git", *args], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(done.returncode)  # git has said why
    return done.stdout.strip()


def add_worktree(branch: str) -> Path:
    root = Path(git("rev-parse", "--show-toplevel"))
    worktree = root.with_name(f"{root.name}-{branch}")
    if not worktree.exists():
        git("worktree", "add", "--quiet", "-b", branch, str(worktree))
    return worktree


async def attempt(guard: AsyncGuard, provider: str, task: str, worktree: Path) -> bool:
    agent = await guard.start(provider, cwd=worktree, trust=True, reuse=True)
    turn = await agent.send(task)
    result = await turn.wait(through_dialogs=True)  # answer them in `tmuxguard dash`
    print(f"== {agent.name} in {worktree}: {result.status}\n{result.error or result.reply}")
    return result.status is Status.COMPLETED


async def fan_out(provider: str, task: str, worktrees: list[Path]) -> list[bool]:
    async with AsyncGuard() as guard:
        return await asyncio.gather(*(attempt(guard, provider, task, tree) for tree in worktrees))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("provider")
    parser.add_argument("task")
    parser.add_argument("--count", type=int, default=3)
    args = parser.parse_args()
    worktrees = [add_worktree(f"attempt-{n}") for n in range(1, args.count + 1)]
    sys.exit(0 if all(asyncio.run(fan_out(args.provider, args.task, worktrees))) else 1)
