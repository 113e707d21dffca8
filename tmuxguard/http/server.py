"""Puts the routes behind the gate, on a loopback port."""

import os
import socket
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request

from tmuxguard.client.guard import AsyncGuard
from tmuxguard.core.errors import UnavailableError
from tmuxguard.http.gate import Gate
from tmuxguard.http.openapi import Document
from tmuxguard.http.problems import JsonResponse, problem
from tmuxguard.http.routes import all_routes
from tmuxguard.http.token import Token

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


def _application(guard: AsyncGuard) -> Starlette:
    app, routes = Starlette(exception_handlers={HTTPException: _no_route}), all_routes(guard)
    app.router.redirect_slashes = False
    for route in routes:
        app.add_route(route.path, route.serve, [route.method])
    app.add_route("/openapi.json", lambda _: JsonResponse(Document(routes).json))
    return app


async def _no_route(_: Request, error: Any) -> JsonResponse:
    return problem(error.status_code, f"{error.detail}; see /openapi.json", error.headers)


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Hang up first: uvicorn waits for open responses, and a stream or a wait has no end."""
        for server in self.servers:
            server.close()
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)
