"""`serve`."""

import click

from tmuxguard.cli.common import emit, example, note
from tmuxguard.cli.extras import needing, only_guard
from tmuxguard.instance import Instance
lazy from tmuxguard.http.server import HOST, listen, run
lazy from tmuxguard.http.token import find_token


@click.command(epilog=example("serve", "serve --port 9000"))
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=7501,
    show_default=True,
    metavar="N",
    help="0 picks a free one.",
)
def serve(port: int) -> None:
    """Serve the HTTP API on loopback, until Ctrl-C. Prints its address.

    Every request needs a bearer token: TMUXGUARD_TOKEN, else one that is made and kept in a private
    file. /openapi.json describes the routes.
    """
    with needing("http"), listen(port) as listener:
        guard, token = only_guard(), find_token(Instance())
        note(f"tmuxguard: the bearer token is in {token.source}")
        emit(f"http://{HOST}:{listener.getsockname()[1]}")
        run(guard, token, listener)
