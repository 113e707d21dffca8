"""The Anthropic Messages API."""

import json
import re
import uuid
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

from aiohttp import web

from tests.rig.script import Refusal, Step, play

if TYPE_CHECKING:
    from tests.rig.model import Model

Json = dict[str, Any]

REMINDER = re.compile(r"<system-reminder>.*?</system-reminder>\n*", re.S)
PASTED = re.compile(r'\n{0,2}<pasted_content (id="\w+")>\n(.*?)\n</pasted_content \1>\n{0,2}', re.S)
MID_TURN = re.compile(r"\AThe user sent a new message [^\n]*\n(.*)\n\nThis is how .*", re.S)
# Claude Code's side requests that carry the main conversation's tools, and their answers.
SIDE_REQUESTS = {
    "[SUGGESTION MODE": "run the tests",
    "create a detailed summary of the conversation": "<summary>Nothing yet.</summary>",
    "The user stepped away": "Nothing happened.",
}
ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}
FINISHES = {"length": "max_tokens", "filter": "refusal", "stop": "end_turn"}


def routes(model: Model) -> list[web.RouteDef]:
    async def messages(request: web.Request) -> web.StreamResponse:
        body = await request.json()
        prompt, tool_results = _turn(body["messages"])
        aside = _side_answer(body, prompt)
        pieces = play([Step("say", aside)]) if aside else model.respond(prompt, tool_results)
        if isinstance(pieces, Refusal):
            return _refuse(pieces)
        if not body.get("stream"):  # Claude Code's fallback after a broken stream.
            text = "".join([piece.argument async for piece in pieces if piece.verb == "text"])
            whole = {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
            return web.json_response(_message(body) | whole)
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        async for event in _events(body, pieces):
            if event["type"] == "drop" and request.transport:
                request.transport.abort()
                break
            await response.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        return response

    async def count_tokens(_: web.Request) -> web.Response:
        return web.json_response({"input_tokens": 100})

    return [web.post("/v1/messages", messages), web.post("/v1/messages/count_tokens", count_tokens)]


def _refuse(refusal: Refusal) -> web.Response:
    error = {"type": ERRORS.get(refusal.status, "api_error"), "message": "scripted failure"}
    response = web.json_response({"type": "error", "error": error}, status=refusal.status)
    if reset := refusal.resets_at:
        limit = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
        limit |= {"5h-status": "rejected", "5h-reset": reset, "5h-utilization": 1.0}
        response.headers.update(
            {f"anthropic-ratelimit-unified-{k}": str(v) for k, v in limit.items()}
        )
    return response


def _turn(messages: list[Json]) -> tuple[str, int]:
    """The last prompt, and how many tool results follow it.

    A message of nothing but reminders (a Stop hook's feedback, a background task's
    notification) counts as a prompt.
    """
    prompt, tool_results = "", 0
    for content in (message["content"] for message in messages if message["role"] == "user"):
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        texts = [block["text"] for block in blocks if block["type"] == "text"]
        typed = [rest for text in texts if (rest := REMINDER.sub("", text))]
        results = sum(block["type"] == "tool_result" for block in blocks)
        if typed:
            prompt, tool_results = PASTED.sub(r"\2", MID_TURN.sub(r"\1", typed[-1])), 0
        elif results:
            tool_results += results
        else:
            prompt, tool_results = "".join(texts), 0
    return prompt, tool_results


def _side_answer(body: Json, prompt: str) -> str | None:
    if not body.get("tools"):
        as_json = "format" in body.get("output_config", {})
        return '{"title": "Demo task"}' if as_json else "Demo task"
    return next((answer for mark, answer in SIDE_REQUESTS.items() if mark in prompt), None)


def _message(body: Json) -> Json:
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [],
        "stop_reason": None,
        "usage": {"input_tokens": 100, "output_tokens": 1},
    }


def _block(body: Json, piece: Step) -> tuple[Json, Json]:
    """The content block that `piece` belongs in, and its delta."""
    verb, argument = piece
    if verb == "text":
        return {"type": "text", "text": ""}, {"type": "text_delta", "text": argument}
    if verb == "thought":
        block = {"type": "thinking", "thinking": "", "signature": "made-up"}
        return block, {"type": "thinking_delta", "thinking": argument}
    if verb == "shell":
        name = next((t["name"] for t in body["tools"] if t["name"].lower() == "bash"), "Bash")
        arguments = json.dumps({"command": argument, "description": "Run a command"})
    else:
        name, _, arguments = argument.partition(" ")
    block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": {}}
    return block, {"type": "input_json_delta", "partial_json": arguments}


async def _events(body: Json, pieces: AsyncIterator[Step]) -> AsyncIterator[Json]:
    yield {"type": "message_start", "message": _message(body)}
    index, kind, finish = -1, None, None
    async for piece in pieces:
        if piece.verb == "drop":
            yield {"type": "drop"}
        if piece.verb == "finish":
            finish = FINISHES[piece.argument]
            continue
        block, delta = _block(body, piece)
        if block["type"] != kind:
            if kind:
                yield {"type": "content_block_stop", "index": index}
            index, kind = index + 1, block["type"]
            yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
    if kind:
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": finish or ("tool_use" if kind == "tool_use" else "end_turn")}
    yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": 10}}
    yield {"type": "message_stop"}
