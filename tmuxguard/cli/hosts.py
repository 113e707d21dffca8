"""`ls` over several machines."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import NamedTuple

from tmuxguard.cli.common import LOCAL, async_guards, emit_json, note
from tmuxguard.cli.render import print_table
from tmuxguard.client.guard import AsyncGuard
from tmuxguard.core.codec import Json, fields_of
from tmuxguard.core.errors import GuardError
from tmuxguard.core.reports import AgentInfo

# A table waits this long for the others once a host has answered. Later ones get their own.
_STRAGGLERS = 1.0


class _Listing(NamedTuple):
    host: str
    agents: Sequence[AgentInfo] = ()
    error: str | None = None


def list_hosts(
    columns: Sequence[str], row: Callable[[AgentInfo], list[str]], timeout: float, *, as_json: bool
) -> None:
    """Print every host's agents. It is an error only if no host answers."""
    listings: list[_Listing] = []

    def rows(batch: list[_Listing]) -> Iterator[list[str]]:
        for host, agents, error in batch:
            yield from ([host, *row(agent)] for agent in agents)
            if error:
                yield [host, *("down" if column == "STATE" else "" for column in columns)]

    async def gather() -> None:
        async for batch in _batches(async_guards(), timeout, None if as_json else _STRAGGLERS):
            listings.extend(batch)
            if not as_json and (table := list(rows(batch))):
                print_table(("HOST", *columns), table)

    asyncio.run(gather())
    if as_json:
        emit_json([record for listing in listings for record in _records(listing)])
    elif not any(listing.agents or listing.error for listing in listings):
        note("No agents.")
    for listing in listings:
        if listing.error:
            note(f"tmuxguard: {listing.error}")
    if all(listing.error for listing in listings):
        raise SystemExit(GuardError.exit_code)


def _records(listing: _Listing) -> list[Json]:
    if listing.error:
        return [{"host": listing.host, "name": None, "state": "down", "error": listing.error}]
    return [{"host": listing.host, **fields_of(agent)} for agent in listing.agents]


async def _batches(
    guards: list[AsyncGuard], timeout: float, patience: float | None
) -> AsyncIterator[list[_Listing]]:
    pending = [asyncio.create_task(_ask(guard, timeout)) for guard in guards]
    while pending:
        await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
        done, _ = await asyncio.wait(pending, timeout=patience)
        yield [task.result() for task in pending if task in done]
        pending = [task for task in pending if task not in done]


async def _ask(guard: AsyncGuard, timeout: float) -> _Listing:
    host = guard.host or LOCAL
    try:
        async with guard, asyncio.timeout(timeout):
            return _Listing(host, await guard.agents())
    except GuardError as error:
        return _Listing(host, error=str(error) if host in str(error) else f"{host}: {error}")
    except TimeoutError:
        return _Listing(host, error=f"cannot reach {host}: no answer in {timeout:g} s")
