"""/docs: the OpenAPI document as a page. Swagger UI would load scripts from another host."""

from html import escape
from typing import Any

HEADERS = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Twincore API</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<style>body{font:16px/1.5 system-ui;max-width:56rem;margin:2rem auto;padding:0 1rem}
details{border-top:1px solid #8884;padding:.5rem 0}summary{cursor:pointer}
td{padding:0 1rem 0 0;vertical-align:top}code{font-size:.95em}</style>
<h1>Twincore API</h1><p>Send <code>Authorization: Bearer KEY</code>. Fields in bold are required.
For tools there is <a href="openapi.json">openapi.json</a>.</p><h2>Routes</h2>"""


def page(document: dict[str, Any]) -> str:
    parts = [_HEAD]
    for path, methods in document["paths"].items():
        parts += [_route(method, path, operation) for method, operation in methods.items()]
    parts.append("<h2>Shapes</h2>")
    for name, schema in document["components"]["schemas"].items():
        about = escape(schema.get("description", ""))
        parts.append(f'<h3 id="{escape(name)}">{escape(name)}</h3><p>{about}</p>{_fields(schema)}')
    return "\n".join(parts)


def _route(method: str, path: str, operation: dict[str, Any]) -> str:
    query = [parameter for parameter in operation["parameters"] if parameter["in"] == "query"]
    asked = _schema_in(operation.get("requestBody", {})) or {
        "properties": {parameter["name"]: parameter["schema"] for parameter in query},
        "required": [parameter["name"] for parameter in query if parameter["required"]],
    }
    status, answer = next(iter(operation["responses"].items()))
    return (
        f"<details><summary><code>{method.upper()} {escape(path)}</code> "
        f"{escape(operation['summary'])}</summary><p>{escape(operation['description'])}</p>"
        f"{_fields(asked)}<p>Answer: {status} {_type(_schema_in(answer))}</p></details>"
    )


def _schema_in(holder: dict[str, Any]) -> dict[str, Any]:
    return next((media["schema"] for media in holder.get("content", {}).values()), {})


def _fields(schema: dict[str, Any]) -> str:
    rows = []
    for name, field in schema.get("properties", {}).items():
        label = f"<b>{name}</b>" if name in schema.get("required", ()) else name
        default = "" if field.get("default") is None else f"default {field['default']}".lower()
        rows.append(f"<tr><td><code>{label}</code><td>{_type(field)}<td>{escape(default)}")
    return f"<table>{''.join(rows)}</table>"


def _type(schema: dict[str, Any]) -> str:
    if "$ref" in schema:
        name = escape(schema["$ref"].rpartition("/")[2])
        return f'<a href="#{name}">{name}</a>'
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if "enum" in schema:
        return escape(", ".join(schema["enum"]))
    if schema.get("type") == "array":
        return f"list of {_type(schema['items'])}"
    return escape(schema.get("format") or schema.get("type") or "")
