"""The Gemini API, as Gemini CLI speaks it: turns are streamed, side requests are not."""

import json
from typing import TYPE_CHECKING, Any

from aiohttp import web

from tests.rig.script import Refusal, Step

if TYPE_CHECKING:
    from tests.rig.model import Model

Json = dict[str, Any]
ADDED = ("<session_context>", "<hook_context>", "[System")  # user-role text from the CLI
FINISHES = {"length": "MAX_TOKENS", "filter": "SAFETY", "stop": "STOP"}
ATTACHED = "\n--- Content from referenced files ---"


def _turn(contents: list[Json]) -> tuple[str, int]:
    """The last prompt that the user sent, and the number of tool results after it."""
    prompt, results = "", 0
    for content in contents:
        for part in content["parts"] if content["role"] == "user" else []:
            text = part.get("text", "")
            if text.startswith(ATTACHED):
                break
            if "functionResponse" in part:
                results += 1
            elif text and not text.startswith(ADDED):
                prompt, results = text, 0
    return prompt, results


def _part(piece: Step) -> Json:
    if piece.verb == "shell":
        return {"functionCall": {"name": "run_shell_command", "args": {"command": piece.argument}}}
    if piece.verb == "tool":
        name, _, arguments = piece.argument.partition(" ")
        return {"functionCall": {"name": name, "args": json.loads(arguments)}}
    return {"text": piece.argument, **({"thought": True} if piece.verb == "thought" else {})}


def _chunk(part: Json, finish: str | None = None) -> Json:
    candidate = {"index": 0, "content": {"role": "model", "parts": [part]}}
    if not finish:
        return {"candidates": [candidate]}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
    return {"candidates": [{**candidate, "finishReason": finish}], "usageMetadata": usage}


def routes(model: Model) -> list[web.RouteDef]:
    async def stream(request: web.Request) -> web.StreamResponse:
        pieces = model.respond(*_turn((await request.json())["contents"]))
        if isinstance(pieces, Refusal):
            error = {"code": pieces.status, "message": f"scripted failure {pieces.status}"}
            return web.json_response({"error": error}, status=pieces.status)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)

        async def send(chunk: Json) -> None:
            await response.write(f"data: {json.dumps(chunk)}\r\n\r\n".encode())

        finish = "STOP"
        async for piece in pieces:
            if piece.verb == "drop":
                assert request.transport
                request.transport.abort()
                return response
            if piece.verb == "finish":
                finish = FINISHES[piece.argument]
            else:
                await send(_chunk(_part(piece)))
        await send(_chunk({"text": ""}, finish))
        return response

    async def side(request: web.Request) -> web.Response:
        config = (await request.json()).get("generationConfig", {})
        wants_json = config.get("responseMimeType") == "application/json"
        return web.json_response(_chunk({"text": "{}" if wants_json else "Demo"}, "STOP"))

    async def count(_: web.Request) -> web.Response:
        return web.json_response({"totalTokens": 100})

    return [
        web.post("/v1beta/models/{name}:streamGenerateContent", stream),
        web.post("/v1beta/models/{name}:generateContent", side),
        web.post("/v1beta/models/{name}:countTokens", count),
    ]
