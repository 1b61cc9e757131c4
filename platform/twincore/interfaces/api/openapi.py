"""The OpenAPI document, from the same table and models that serve requests."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, Literal

from pydantic import TypeAdapter

from twincore.interfaces.api.problems import MEDIA_TYPE, Problem
from twincore.operations import dispatch
from twincore.schemas.routes import Route

_Mode = Literal["validation", "serialization"]


def document(routes: Sequence[Route[Any, Any]]) -> dict[str, Any]:
    wanted: list[tuple[str, _Mode, TypeAdapter[Any]]] = [
        ("", "serialization", TypeAdapter(Problem))
    ]
    wanted += [(route.name, "validation", TypeAdapter(route.request)) for route in routes]
    wanted += [(route.name, "serialization", TypeAdapter(route.answer)) for route in routes]
    schemas, shared = TypeAdapter.json_schemas(wanted, ref_template="#/components/schemas/{model}")
    models = shared["$defs"]
    error = {
        "description": "An error",
        "content": {MEDIA_TYPE: {"schema": schemas["", "serialization"]}},
    }
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        asked = models[schemas[route.name, "validation"]["$ref"].rpartition("/")[2]]
        paths.setdefault(route.path, {})[route.method.lower()] = {
            "operationId": route.name,
            "summary": (dispatch.handler_of(route).__doc__ or route.name).splitlines()[0],
            "description": f"Roles: {', '.join(route.roles)}.",
            **_inputs(route, asked),
            "responses": {
                str(route.status): _output(route, schemas[route.name, "serialization"]),
                "default": error,
            },
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Twincore", "version": version("twincore")},
        "security": [{"key": []}],
        "paths": paths,
        "components": {
            "schemas": models,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _inputs(route: Route[Any, Any], model: dict[str, Any]) -> dict[str, Any]:
    fields, required = dict(model["properties"]), list(model.get("required", []))
    parameters = []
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
    if not route.has_body or not fields:
        return {"parameters": parameters}
    schema = {**model, "properties": fields, "required": required}
    body = {"required": bool(required), "content": {"application/json": {"schema": schema}}}
    return {"parameters": parameters, "requestBody": body}


def _output(route: Route[Any, Any], schema: dict[str, Any]) -> dict[str, Any]:
    if route.status == 204:
        return {"description": "Done"}
    media_type = "text/plain" if route.answer is str else "application/json"
    return {"description": "Done", "content": {media_type: {"schema": schema}}}
