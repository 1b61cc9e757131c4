"""The OpenAPI document, from the same table and models that serve requests."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, Literal

from pydantic import TypeAdapter

from twincore.interfaces.api import manual
from twincore.interfaces.api.problems import MEDIA_TYPE, Problem
from twincore.operations import dispatch
from twincore.schemas.routes import Route

_Mode = Literal["validation", "serialization"]
_AN_ID = "9b1f0c7e52a34d68b0e4a7c1d3f5e829"


def document(routes: Sequence[Route[Any, Any]]) -> dict[str, Any]:
    wanted: list[tuple[str, _Mode, TypeAdapter[Any]]] = [
        ("", "serialization", TypeAdapter(Problem))
    ]
    wanted += [(route.name, "validation", TypeAdapter(route.request)) for route in routes]
    wanted += [(route.name, "serialization", TypeAdapter(route.answer)) for route in routes]
    schemas, shared = TypeAdapter.json_schemas(wanted, ref_template="#/components/schemas/{model}")
    models = shared["$defs"]
    for name, model in models.items():
        manual.describe_fields(name, model)
    problem = {"content": {MEDIA_TYPE: {"schema": schemas["", "serialization"]}}}
    served, topics = {route.name: route for route in routes}, []
    paths: dict[str, dict[str, Any]] = {}
    for topic, name, page in manual.pages():
        if not (route := served.get(name)):
            continue
        topics.append(topic)
        asked = models[schemas[name, "validation"]["$ref"].rpartition("/")[2]]
        errors = manual.errors(route, page.get("errors", []))
        paths.setdefault(route.path, {})[route.method.lower()] = {
            "operationId": name,
            "tags": [topic],
            "summary": (dispatch.handler_of(route).__doc__ or "").partition("\n")[0],
            "description": f"Roles: {', '.join(route.roles)}.",
            **_inputs(route, asked, page.get("example", {})),
            "responses": {
                str(route.status): _output(route, schemas[name, "serialization"]),
                **{status: {"description": codes, **problem} for status, codes in errors.items()},
                "default": {"description": "Another error", **problem},
            },
        }
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Twincore",
            "version": version("twincore"),
            "description": manual.about(),
        },
        "tags": [{"name": topic} for topic in dict.fromkeys(topics)],
        "security": [{"key": []}],
        "paths": paths,
        "components": {
            "schemas": models,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _inputs(
    route: Route[Any, Any], model: dict[str, Any], example: dict[str, Any]
) -> dict[str, Any]:
    fields, required = dict(model["properties"]), list(model.get("required", []))
    parameters: list[dict[str, Any]] = []
    if "{id}" in route.path:
        parameters.append(
            {"name": "id", "in": "path", "required": True, "schema": fields.pop("id")}
        )
        required.remove("id")
    if not route.has_body:
        parameters += [
            {"name": name, "in": "query", "required": name in required, "schema": schema}
            for name, schema in fields.items()
        ]
    for one in parameters:
        one["description"] = one["schema"].get("description", "")
        if given := {"id": _AN_ID, **example}.get(one["name"]):
            one["example"] = given
    if not route.has_body or not fields:
        return {"parameters": parameters}
    schema = {**model, "properties": fields, "required": required}
    content = {"application/json": {"schema": schema, "example": example}}
    body = {"required": bool(required), "content": content}
    return {"parameters": parameters, "requestBody": body}


def _output(route: Route[Any, Any], schema: dict[str, Any]) -> dict[str, Any]:
    if route.status == 204:
        return {"description": "Done"}
    media_type = "text/plain" if route.answer is str else "application/json"
    return {"description": "Done", "content": {media_type: {"schema": schema}}}
