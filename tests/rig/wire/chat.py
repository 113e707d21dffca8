"""OpenAI chat completions, streamed: what Pi and OpenCode speak to a custom provider."""

import json
import uuid
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

from aiohttp import web

from tests.rig.script import CALLS, Refusal, Step, play

if TYPE_CHECKING:
    from tests.rig.model import Model

Json = dict[str, Any]
FINISHES = {"length": "length", "filter": "content_filter", "stop": "stop"}
TITLE = [Step("say", "Demo session")]
SUMMARY = [Step("pause", "1.5"), Step("say", "Summary so far.")]  # slow enough to be watched


def _text(message: Json) -> str:
    """The first text of a message; later parts are attachments that the CLI added."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return next((part["text"] for part in content if part["type"] == "text"), "")


def _pieces(model: Model, body: Json) -> Refusal | AsyncIterator[Step]:
    messages = body["messages"]
    if not body.get("tools"):
        return play(TITLE if "title generator" in _text(messages[0]) else SUMMARY)
    last = max(index for index, message in enumerate(messages) if message["role"] == "user")
    results = sum(message["role"] == "tool" for message in messages[last:])
    return model.respond(_text(messages[last]), results)


def _delta(piece: Step) -> Json:
    if piece.verb not in CALLS:
        return {"reasoning_content" if piece.verb == "thought" else "content": piece.argument}
    if piece.verb == "shell":
        name, arguments = "bash", json.dumps({"command": piece.argument})
    else:
        name, _, arguments = piece.argument.partition(" ")
    call = {"index": 0, "id": f"call_{uuid.uuid4().hex[:12]}", "type": "function"}
    return {"tool_calls": [{**call, "function": {"name": name, "arguments": arguments}}]}


def routes(model: Model) -> list[web.RouteDef]:
    async def completions(request: web.Request) -> web.StreamResponse:
        body = await request.json()
        pieces = _pieces(model, body)
        if isinstance(pieces, Refusal):
            error = {"message": f"scripted failure {pieces.status}", "type": "scripted"}
            if pieces.resets_at:
                error = {"message": "Quota exceeded", "type": "insufficient_quota"}
            return web.json_response({"error": error}, status=pieces.status)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        head = {"id": "chatcmpl-0", "object": "chat.completion.chunk", "model": body["model"]}

        async def send(delta: Json, finish: str | None = None, **extra: Json) -> None:
            choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
            chunk = json.dumps({**head, "choices": choices, **extra})
            await response.write(f"data: {chunk}\n\n".encode())

        await send({"role": "assistant"})
        natural, scripted = "stop", None
        async for piece in pieces:
            if piece.verb == "drop":
                assert request.transport
                request.transport.abort()
                return response
            if piece.verb == "finish":
                scripted = FINISHES[piece.argument]
                continue
            natural = "tool_calls" if piece.verb in CALLS else natural
            await send(_delta(piece))
        used = len(await request.read()) // 4  # so that long prompts bring on compaction
        usage = {"prompt_tokens": used, "completion_tokens": 10, "total_tokens": used + 10}
        await send({}, scripted or natural, usage=usage)
        await response.write_eof(b"data: [DONE]\n\n")
        return response

    return [web.post("/v1/chat/completions", completions)]
