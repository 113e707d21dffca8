"""Drives a peer's library from the peer's own environment: `python peer_host.py NAME CWD`.

Each line of input is a prompt in JSON, and is answered with `[ok, reply]`. The end of input stops
the agent, in the peer's own way.
"""

import asyncio
import json
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

type Ask = Callable[[str], Awaitable[tuple[bool, str]]]
POLL = 0.05  # aimax leaves the wait to its caller


@asynccontextmanager
async def aimax(cwd: str) -> AsyncIterator[Ask]:
    import aimax

    backend, session = aimax.get("tmux-claude-code"), {"sessionId": "benchmark"}

    def replies() -> list[Any]:
        entries = backend.get_history("benchmark")["entries"]
        return [entry["message"] for entry in entries if entry.get("type") == "assistant"]

    async def finished(known: int) -> tuple[bool, str]:
        # Just after a send it still reports the last turn's end, so a new reply is awaited too.
        while backend.is_working("benchmark") or len(found := replies()) == known:  # noqa: ASYNC110
            await asyncio.sleep(POLL)
        return True, "".join(block.get("text", "") for block in found[-1]["content"])

    async def ask(prompt: str) -> tuple[bool, str]:
        nonlocal known
        await backend.no_pause_current_and_queue_query_at_session(session | {"prompt": prompt})
        answer = await finished(known)
        asyncio.get_running_loop().call_soon(count)
        return answer

    def count() -> None:
        nonlocal known
        known = len(replies())

    opening = {"cwd": cwd, "initialPrompt": "Hello", "useProxy": False}
    await backend.create_new_session(session | opening)
    await finished(known := 0)
    count()
    yield ask
    await backend.terminate_session("benchmark")


@asynccontextmanager
async def interactive_sdk(cwd: str) -> AsyncIterator[Ask]:
    from claude_interactive_sdk import ClaudeAgentOptions, ClaudeInteractiveClient

    async def ask(prompt: str) -> tuple[bool, str]:
        await client.query(prompt)
        result = [message async for message in client.receive_response()][-1]
        return not result.is_error, result.result or ""

    options = ClaudeAgentOptions(cwd=cwd, permission_mode="acceptEdits")
    async with ClaudeInteractiveClient(options) as client:
        yield ask


async def main(name: str, cwd: str) -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    async with {"aimax": aimax, "claude-interactive-sdk": interactive_sdk}[name](cwd) as ask:
        print(json.dumps([True, "ready"]), file=answers, flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            print(json.dumps(await ask(json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
