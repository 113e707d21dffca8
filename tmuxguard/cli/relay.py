"""`relay`, which `--host` runs on the other machine."""

import asyncio

import click

from tmuxguard.client.relay import serve


@click.command(hidden=True)
def relay() -> None:
    """Pass requests from standard input to the daemon. This is the far end of `--host`."""
    asyncio.run(serve())
