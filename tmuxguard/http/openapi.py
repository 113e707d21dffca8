"""The OpenAPI document, read off the routes."""

import inspect
from types import UnionType
from typing import Any, get_args

import msgspec

from tmuxguard.core.codec import Json
from tmuxguard.core.events import Event
from tmuxguard.http.problems import KINDS, Problem
from tmuxguard.http.routes import Route
from tmuxguard.operations import declared as ops
from tmuxguard.operations.forms import schema
from tmuxguard.version import SUMMARY, VERSION

_REF = "#/components/schemas/{name}"
# Generated clients have their method names from these.
_IDS = frozendict(agents="list_agents", turn="get_turn")


class Document:
    def __init__(self, routes: list[Route]) -> None:
        self._schemas: Json = {}
        events = Event.__subclasses__()
        self._schemas[Event.__name__] = {"oneOf": [self._result(kind) for kind in events]}
        paths: Json = {}
        for route in routes:
            paths.setdefault(route.path, {})[route.method.lower()] = self._operation(route)
        for kind in events:
            self._schemas[kind.__name__]["properties"]["type"] = {"const": kind.type}
        token = {"type": "http", "scheme": "bearer"}
        self.json = {
            "openapi": "3.1.0",
            "info": {"title": "tmuxguard", "summary": SUMMARY, "version": VERSION},
            "security": [{"token": []}],
            "paths": paths,
            "components": {"schemas": self._schemas, "securitySchemes": {"token": token}},
        }

    def _operation(self, route: Route) -> Json:
        form, name = schema(route.form.struct), msgspec.json.schema(ops.TurnName)
        parameters = [_parameter(field, "path", name, required=True) for field in route.in_path]
        responses = {status: self._response("", kind) for status, kind in route.results().items()}
        for status, (word, meaning) in KINDS.items():
            responses[status] = self._response(f"`{word}`: {meaning}", Problem)
        own = type(route) is not Route and type(route).__doc__
        operation = {
            "operationId": _IDS.get(route.kind.about.name, route.kind.about.name),
            "description": inspect.cleandoc(own or route.kind.__doc__ or ""),
            "parameters": parameters,
            "responses": responses,
        }
        if route.has_body:
            return operation | {"requestBody": {"required": True, "content": _json(form)}}
        for field, fits in form["properties"].items():
            parameters.append(_parameter(field, "query", fits, required=field in form["required"]))
        if route.kind is ops.Events:
            parameters.append(_parameter("Last-Event-ID", "header", form["properties"]["since"]))
            responses[200]["content"] = {"text/event-stream": {"schema": self._server_sent_event()}}
        return operation

    def _response(self, description: str, kind: Any) -> Json:
        return {"description": description or "The result.", "content": _json(self._result(kind))}

    def _server_sent_event(self) -> Json:
        text = {"type": "string"}
        holds = self._result(Event | Problem)
        data = text | {"contentMediaType": "application/json", "contentSchema": holds}
        properties = {"id": text, "event": text, "data": data}
        return {"type": "object", "required": ["event", "data"], "properties": properties}

    def _result(self, kind: Any) -> Json:
        if isinstance(kind, UnionType):  # msgspec takes no union of dataclasses
            return {"anyOf": [self._result(member) for member in get_args(kind)]}
        (result,), named = msgspec.json.schema_components([kind], ref_template=_REF)
        for name, found in named.items():
            if "properties" in found:  # a response has every field, even those with a default
                found["required"] = list(found["properties"])
            self._schemas.setdefault(name, found)
        return result


def _parameter(name: str, place: str, fits: Json, *, required: bool = False) -> Json:
    return {"name": name, "in": place, "required": required, "schema": fits}


def _json(fits: Json) -> Json:
    return {"application/json": {"schema": fits}}
