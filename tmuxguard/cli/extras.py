"""What `serve` and `mcp` share: each needs an extra, and stands in front of one machine."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from tmuxguard.cli.common import async_guards
from tmuxguard.client.guard import AsyncGuard
from tmuxguard.core.errors import RefusedError, UnavailableError


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the first use of a front, which is imported lazily."""
    try:
        yield
    except ImportError as error:
        raise UnavailableError(
            f"this needs the [{extra}] extra ({error});"
            f" in tmuxguard's checkout, run: pip install '.[{extra}]'"
        ) from None


def only_guard() -> AsyncGuard:
    first, *others = async_guards()
    if others:
        raise RefusedError("this serves one machine; run it once for each")
    click.get_current_context().call_on_close(first.channel.close)
    return first
