"""The OpenAI Responses API, streamed, as Codex speaks it."""

import json
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from aiohttp import web

from tests.rig.script import Refusal, Step, play

if TYPE_CHECKING:
    from tests.rig.model import Model

Json = dict[str, Any]

# Messages that Codex writes itself and sends in the user's role.
INJECTED = (
    "<environment_context>",
    "<turn_aborted>",
    "<user_shell_command>",
    "<skill>",
    "<hook_prompt",
    "<codex_internal_context",
    "<subagent_notification>",
    "# AGENTS.md instructions",
    "Another language model started to solve this problem",
)
# Codex asks its user only when the model requests it; the recipe sets this header for that.
ASK_FIRST = "x-ask-first"
INCOMPLETE = {"length": "max_output_tokens", "filter": "content_filter"}
USAGE = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}


def last_prompt(items: list[Json]) -> tuple[str, int]:
    """The user's last prompt and the number of tool results after it."""
    prompt, results = "", 0
    for item in items:
        if item.get("role") == "user":
            content = item["content"]
            if not isinstance(content, str):
                content = "".join(part.get("text", "") for part in content)
            if not content.startswith(INJECTED):
                prompt, results = content, 0
        elif item.get("type", "").endswith("_call_output"):
            results += 1
    return prompt, results


def side_answer(request: web.Request) -> list[Step] | None:
    """The steps for a title or compaction request; None for the main conversation."""
    about = json.loads(request.headers.get("x-codex-turn-metadata", "{}"))
    if about.get("thread_source") == "thread_title":
        return [Step("say", '{"title": "Demo task"}')]
    if about.get("request_kind", "turn") != "turn":
        return [Step("pause", "1"), Step("say", "A summary.")]
    return None


def call(piece: Step, ask_first: bool) -> Json:
    """A function call; a tool in a namespace is written `tool NAMESPACE.NAME JSON`."""
    if piece.verb == "shell":
        asking = {"sandbox_permissions": "require_escalated", "justification": "May I run this?"}
        fields = {"cmd": piece.argument, "yield_time_ms": 30_000, **(asking if ask_first else {})}
        name, arguments = "exec_command", json.dumps(fields)
    else:
        name, _, arguments = piece.argument.partition(" ")
    namespace, _, name = name.rpartition(".")
    item = {"type": "function_call", "call_id": uuid4().hex, "name": name, "arguments": arguments}
    return {**item, "namespace": namespace} if namespace else item


def prose(verb: str, item_id: str, text: str) -> Json:
    if verb == "thought":
        summary = [{"type": "summary_text", "text": text}] if text else []
        return {"type": "reasoning", "id": f"rs_{item_id}", "summary": summary}
    content = [{"type": "output_text", "text": text}] if text else []
    return {"type": "message", "id": f"msg_{item_id}", "role": "assistant", "content": content}


async def events(pieces: AsyncIterator[Step], ask_first: bool) -> AsyncIterator[tuple[str, Json]]:
    """The stream's events. After a drop they stop short of `response.completed`."""
    response = {"id": f"resp_{uuid4().hex}"}
    yield "created", {"response": response}
    verb = item_id = text = finish = ""
    async for piece in pieces:
        if piece.verb == "drop":
            return
        if piece.verb == "finish":
            finish = piece.argument
            continue
        if verb and piece.verb != verb:
            yield "output_item.done", {"item": prose(verb, item_id, text)}
            verb = ""
        if piece.verb not in ("text", "thought"):
            yield "output_item.done", {"item": call(piece, ask_first)}
            continue
        if not verb:
            verb, item_id, text = piece.verb, uuid4().hex, ""
            yield "output_item.added", {"item": prose(verb, item_id, text)}
        text += piece.argument
        kind = "output_text.delta" if verb == "text" else "reasoning_summary_text.delta"
        part = {"item_id": prose(verb, item_id, "")["id"], "content_index": 0, "summary_index": 0}
        yield kind, {**part, "delta": piece.argument}
    if verb:
        yield "output_item.done", {"item": prose(verb, item_id, text)}
    status = "incomplete" if finish in INCOMPLETE else "completed"
    why = {"incomplete_details": {"reason": INCOMPLETE[finish]}} if finish in INCOMPLETE else {}
    yield status, {"response": {**response, "status": status, "usage": USAGE, **why}}


def refuse(refusal: Refusal) -> web.Response:
    error = {"type": "scripted_error", "message": f"Scripted failure {refusal.status}"}
    window: Json = {}
    if reset := refusal.resets_at:
        error |= {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": reset}
        window = {"used-percent": 100, "window-minutes": 300, "reset-at": reset}
    headers = {f"x-codex-primary-{name}": str(value) for name, value in window.items()}
    return web.json_response({"error": error}, status=refusal.status, headers=headers)


def routes(model: Model) -> list[web.RouteDef]:
    async def responses(request: web.Request) -> web.StreamResponse:
        body = await request.json()
        side = side_answer(request)
        pieces = play(side) if side else model.respond(*last_prompt(body["input"]))
        if isinstance(pieces, Refusal):
            return refuse(pieces)
        stream = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await stream.prepare(request)
        async for kind, fields in events(pieces, ASK_FIRST in request.headers):
            data = json.dumps({"type": f"response.{kind}", **fields})
            await stream.write(f"event: response.{kind}\ndata: {data}\n\n".encode())
        return stream

    return [web.post("/v1/responses", responses)]
