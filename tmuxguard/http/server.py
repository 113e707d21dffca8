"""Puts the routes behind the gate, on a loopback port."""

import os
import socket
from functools import cache

import uvicorn
from fastapi import FastAPI

from tmuxguard.client.guard import AsyncGuard
from tmuxguard.core.errors import UnavailableError
from tmuxguard.http import openapi
from tmuxguard.http.bodies import JsonResponse
from tmuxguard.http.gate import Gate
from tmuxguard.http.problems import HANDLERS
from tmuxguard.http.routes import router
from tmuxguard.http.token import Token
from tmuxguard.version import SUMMARY, VERSION

HOST = "127.0.0.1"


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise UnavailableError(
            f"cannot listen on {HOST}:{port}: {cause}; choose another --port"
        ) from None
    # Connections inherit this. Without it, each response waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(guard: AsyncGuard, token: Token, listener: socket.socket) -> None:
    """Serve until SIGINT or SIGTERM."""
    config = uvicorn.Config(
        Gate(_application(guard), token),
        ws="none",
        lifespan="off",
        log_level="error",
        access_log=False,
        proxy_headers=False,
    )
    _Server(config).run([listener])


def _application(guard: AsyncGuard) -> FastAPI:
    app = FastAPI(
        title="tmuxguard",
        summary=SUMMARY,
        version=VERSION,
        openapi_url=None,
        exception_handlers=HANDLERS,
        redirect_slashes=False,
    )
    app.state.guard = guard
    app.include_router(router)
    document = cache(lambda: openapi.complete(app.openapi()))

    @app.get("/openapi.json", include_in_schema=False)
    async def describe() -> JsonResponse:
        return JsonResponse(document())

    return app


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Hang up first: uvicorn waits for open responses, and a stream or a wait has no end."""
        for server in self.servers:
            server.close()
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)
