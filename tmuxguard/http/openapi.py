"""What the OpenAPI document needs beyond what the framework reads off the routes."""

from dataclasses import is_dataclass

from pydantic import TypeAdapter

from tmuxguard.core.codec import Json
from tmuxguard.core.events import Event
from tmuxguard.http import bodies
from tmuxguard.http.problems import KINDS

_REF = "#/components/schemas/{model}"


def _ref(kind: type) -> Json:
    return {"$ref": _REF.format(model=kind.__name__)}


_SERVER_SENT_EVENT = {
    "type": "object",
    "required": ["event", "data"],
    "properties": {
        "id": {"type": "string"},
        "event": {"type": "string"},
        "data": {
            "type": "string",
            "contentMediaType": "application/json",
            "contentSchema": {"oneOf": [_ref(Event), _ref(bodies.Problem)]},
        },
    },
}


def complete(document: Json) -> Json:
    """Add the token, the problems and the stream's events."""
    components = document["components"]
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]
    _complete_schemas(components["schemas"])

    problem = {"application/json": {"schema": _ref(bodies.Problem)}}
    for path in document["paths"].values():
        for operation in path.values():
            responses = operation["responses"]
            responses.pop("422", None)
            for status, (word, meaning) in KINDS.items():
                responses[str(status)] = {"description": f"`{word}`: {meaning}", "content": problem}

    stream = document["paths"]["/api/events"]["get"]["responses"]["200"]
    stream["content"] = {"text/event-stream": {"schema": _SERVER_SENT_EVENT}}
    return document


def _complete_schemas(schemas: Json) -> None:
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    kinds = Event.__subclasses__()
    for kind in (*kinds, bodies.Problem):
        schema = TypeAdapter(kind).json_schema(ref_template=_REF)
        schemas |= schema.pop("$defs", {}) | {kind.__name__: schema}
    for kind in kinds:
        schemas[kind.__name__]["properties"]["type"] = {"type": "string", "const": kind.type}
    schemas[Event.__name__] = {"oneOf": [_ref(kind) for kind in kinds]}

    # A response has every field, even those with a default.
    for name, schema in schemas.items():
        request = hasattr(bodies, name) and not is_dataclass(getattr(bodies, name))
        if "properties" in schema and not request:
            schema["required"] = list(schema["properties"])
