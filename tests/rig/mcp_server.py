"""An MCP server whose one tool, `ask`, shows a form with the fields given as its arguments.

It creates `listed` in its folder once the agent knows the tool, and `answered` with the answer.
"""

import json
import sys
from pathlib import Path


def send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def serve() -> None:
    call = None
    for message in map(json.loads, sys.stdin):
        match message:
            case {"method": "initialize", "id": asked}:
                info = {
                    "serverInfo": {"name": "tiny", "version": "1"},
                    "capabilities": {"tools": {}},
                }
                send(id=asked, result={"protocolVersion": "2025-06-18", **info})
            case {"method": "tools/list", "id": asked}:
                send(
                    id=asked, result={"tools": [{"name": "ask", "inputSchema": {"type": "object"}}]}
                )
                Path("listed").touch()
            case {"method": "tools/call", "id": call, "params": {"arguments": fields}}:
                form = {"type": "object", "properties": fields}
                params = {"message": "Deploy?", "requestedSchema": form}
                send(id="form", method="elicitation/create", params=params)
            case {"id": "form", "result": answer}:
                Path("answered").write_text(json.dumps(answer))
                send(id=call, result={"content": [{"type": "text", "text": "noted"}]})
            case {"method": _, "id": asked}:
                send(id=asked, error={"code": -32601, "message": "No such method"})


if __name__ == "__main__":
    serve()
