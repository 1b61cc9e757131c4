"""The prose of the OpenAPI document: topics, examples, errors, and what each field means."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib import resources
from typing import Any

import yaml

from twincore.schemas.routes import Route


@cache
def _read(name: str) -> Any:
    return yaml.safe_load(resources.files(__package__).joinpath(f"{name}.yaml").read_bytes())


def about() -> str:
    return str(_read("routes")["about"])


def pages() -> Iterator[tuple[str, str, dict[str, Any]]]:
    """In reading order: each route's topic, its name, and its `example` and `errors`."""
    for topic, routes in _read("routes")["topics"].items():
        yield from ((topic, name, page) for name, page in routes.items())


def errors(route: Route[Any, Any], own: list[str]) -> dict[str, str]:
    """By status, a Markdown list of the codes that the route can give."""
    known = _read("routes")
    codes = {*own, *known["of_all"], *(known["of_storing"] if route.stores else ())}
    applies = {
        "not_found": "{id}" in route.path,
        "read_only": not route.reads_only,
        "other_tenant": route.upkeep,
        "overloaded": route.queued or not route.rights,
        "guard_failed": route.queued,
    }
    codes |= {code for code in applies if applies[code]}
    found: dict[str, str] = defaultdict(str)
    for status, meanings in known["errors"].items():
        for code in filter(codes.__contains__, meanings):
            found[str(status)] += f"- `{code}`: {meanings[code]}\n"
    return found


def describe_fields(model: str, schema: dict[str, Any]) -> None:
    meanings: dict[str, str] = {}
    for models, fields in _read("fields").items():
        meanings |= fields if models == "any" or model in models.split() else {}
    for name, field in schema.get("properties", {}).items():
        if name in meanings:
            field.setdefault("description", meanings[name])
