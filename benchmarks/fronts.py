"""One turn through each of tmuxguard's fronts: a prompt in, its reply out."""

import http.client
import itertools
import json
import os
import subprocess
from collections.abc import Callable

from benchmarks.figures import Json
from benchmarks.stage import Stage
from tmuxguard import Agent

type Ask = Callable[[str], str]
TOKEN = "made-up-token-for-the-benchmark-0123456789"


def library(_: Stage, agent: Agent) -> Ask:
    return lambda prompt: agent.send(prompt).wait(60).reply or ""


def cli(stage: Stage, agent: Agent) -> Ask:
    return lambda prompt: stage.run("send", "--timeout", "60", agent.name, prompt)


def over_http(stage: Stage, agent: Agent) -> Ask:
    server = _serve(stage, "serve", "--port", "0")
    assert server.stdout
    address = server.stdout.readline().strip().removeprefix("http://")
    connection = http.client.HTTPConnection(address, timeout=60)

    def call(method: str, path: str, body: str | None = None) -> Json:
        connection.request(method, path, body, {"Authorization": f"Bearer {TOKEN}"})
        return dict(json.load(connection.getresponse()))

    def ask(prompt: str) -> str:
        try:
            queued = call("POST", "/api/send", json.dumps({"agent": agent.name, "text": prompt}))
            return str(call("GET", f"/api/turns/{queued['turn']}/wait")["reply"])
        finally:
            connection.close()

    return ask


def over_mcp(stage: Stage, agent: Agent) -> Ask:
    server, ids = _serve(stage, "mcp"), itertools.count(1)

    def tell(**message: object) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

    def call(method: str, **params: object) -> Json:
        assert server.stdout
        tell(id=next(ids), method=method, params=params)
        return dict(next(m["result"] for m in map(json.loads, server.stdout) if "id" in m))

    def ask(prompt: str) -> str:
        result = call("tools/call", name="send", arguments={"agent": agent.name, "text": prompt})
        return str(result["structuredContent"]["reply"])

    client = {"name": "benchmark", "version": "0"}
    call("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
    tell(method="notifications/initialized")
    return ask


def _serve(stage: Stage, *args: str) -> subprocess.Popen[str]:
    server = subprocess.Popen(
        stage.command(*args),
        env={**os.environ, "TMUXGUARD_TOKEN": TOKEN},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    stage.cleanup.enter_context(server)
    stage.cleanup.callback(server.kill)
    return server


FRONTS = {"library": library, "cli": cli, "http": over_http, "mcp": over_mcp}
