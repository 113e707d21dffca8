"""The daemon's side of a keeper."""

import asyncio
import json
import secrets
import socket
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tmuxguard.core.codec import Json, dumps
from tmuxguard.core.errors import RefusedError

_CALLS_WITHIN = 20.0


class LaunchError(RefusedError):
    """The agent never ran."""


@dataclass(frozen=True)
class Orders:
    program: str
    argv: Sequence[str]
    env: dict[str, str]
    cwd: str
    umask: int
    terminal: bool
    shared: Sequence[str]


@dataclass(frozen=True)
class KeeperLine:
    pid: int
    """The agent's."""
    _reader: asyncio.StreamReader
    _writer: asyncio.StreamWriter

    async def news(self) -> Json:
        """The keeper's next message. Empty when it has gone."""
        try:
            return dict(json.loads(await self._reader.readline() or "{}"))
        except OSError:
            return {}

    def turn_ended(self) -> None:
        self._writer.write(b"\n")

    def end_at_once(self) -> None:
        if not self._writer.is_closing():
            self._writer.write_eof()

    def close(self) -> None:
        self._writer.close()


async def launch[T](
    orders: Orders, folder: Path, spawn: Callable[[list[str]], Awaitable[T]]
) -> tuple[T, KeeperLine]:
    """Have `spawn` run a keeper's command line, and give that keeper its orders."""
    path = folder / f"{secrets.token_hex(6)}.keeper"
    try:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(path))
            listener.listen()
            listener.setblocking(False)
            spawned = await spawn(
                [sys.executable, "-P", "-m", "tmuxguard.process.keeper", str(path)]
            )
            async with asyncio.timeout(_CALLS_WITHIN):
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
        reader, writer = await asyncio.open_unix_connection(sock=connection)
    except OSError as error:
        raise LaunchError(f"cannot launch {orders.argv[0]}: {error!r}") from error
    finally:
        path.unlink(missing_ok=True)
    message = dumps(orders).encode()
    writer.write(b"%d\n%b" % (len(message), message))
    news = await KeeperLine(0, reader, writer).news()
    if "pid" not in news:
        writer.close()
        raise LaunchError(news.get("error", f"the keeper of {orders.argv[0]} died"))
    return spawned, KeeperLine(news["pid"], reader, writer)
