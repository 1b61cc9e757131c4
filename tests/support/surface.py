"""The public surface as lines of text. A program may rely on each line staying true."""

import dataclasses
import importlib
import inspect
import typing

import typer

import twincore_routing
from twincore import settings
from twincore.cli.main import app
from twincore.interfaces.api import openapi
from twincore.schemas.routes import ROUTES

# None is the module's whole `__all__`. Of the rest, the docs name only these.
MODULES = {
    "twincore": None,
    "twincore.integrations.langgraph": None,
    "twincore_audit": (
        *("AuditError", "Malformed", "Tampered", "VerifierKey", "open_checkpoint"),
        *("verify_bundle", "verify_consistency", "verify_inclusion", "verify_receipt"),
        *("WitnessPolicy", "verify_witnessed"),
    ),
}


def lines():
    return sorted({*_python(), *_commands(typer.main.get_command(app), "twincore"), *_http()})


def _python():
    for name, chosen in MODULES.items():
        module = importlib.import_module(name)
        for member in chosen or module.__all__:
            yield from _member(f"python {name}.{member}", getattr(module, member))


def _member(name, value):
    yield name
    if inspect.isclass(value):
        yield from (f"{name} is {base.__name__}" for base in value.__mro__[1:] if _ours(base))
        for attribute, inner in inspect.getmembers(value, inspect.isroutine):
            if _ours(inner) and not attribute.startswith("_"):
                yield from _member(f"{name}.{attribute}", inner)
        if "integrations" in name:
            yield from _parameters(name, value)
    elif callable(value):
        yield from _parameters(name, value)


def _ours(value):
    return (getattr(value, "__module__", None) or "").startswith("twincore")


def _parameters(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, one in enumerate(parameters):
        if typing.get_origin(one.annotation) is typing.Unpack:
            (options,) = typing.get_args(one.annotation)
            for key in options.__annotations__:
                yield f"{name} {'needs' if key in options.__required_keys__ else 'takes'} {key}="
        elif one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY):
            place = f" at {position}" if one.kind is one.POSITIONAL_OR_KEYWORD else ""
            yield f"{name} {'needs' if one.default is one.empty else 'takes'} {one.name}={place}"


def _commands(command, name):
    yield f"cli {name}"
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for one in command.params:
        verb = "needs" if one.required else "takes"
        forms = [f"argument {arguments.index(one)}"] if one in arguments else one.opts
        yield from (f"cli {name} {verb} {form}" for form in forms)
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{name} {word}")


def _http():
    document = openapi.document([route for route in ROUTES if route.roles != {"operator"}])
    models = document["components"]["schemas"]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            name = f"http {method.upper()} {path}"
            for one in operation["parameters"]:
                yield f"{name} {'needs' if one['required'] else 'takes'} ?{one['name']}"
            for content in operation.get("requestBody", {}).get("content", {}).values():
                yield from _fields(f"{name} takes", "", content["schema"], models)
            for status, answer in operation["responses"].items():
                if status.startswith("2"):
                    yield f"{name} gives {status}"
                    for content in answer.get("content", {}).values():
                        yield from _fields(f"{name} gives", "", content["schema"], models)
    table = twincore_routing.json_schema()
    yield from _fields("table takes", "", table, table.get("$defs", {}))
    # The four URLs that server mode needs are not in the recorded surface.
    optional = [
        f for f in dataclasses.fields(settings.Server) if f.default is not dataclasses.MISSING
    ]
    every = (*dataclasses.fields(settings.Settings), *dataclasses.fields(settings.SignOn))
    names = {one.name for one in (*every, *optional)} - {"server", "sign_on"}
    yield from (f"setting {name.upper()}" for name in names)


def _fields(name, path, schema, models):
    if "$ref" in schema:
        schema = models[schema["$ref"].rpartition("/")[2]]
    if "anyOf" in schema:
        for choice in schema["anyOf"]:
            yield from _fields(name, path, choice, models)
        return
    if path and schema.get("type") != "null":
        kinds = schema.get("enum") or [schema.get("type", "any")]
        yield from (f"{name} {path}: {kind}" for kind in kinds)
    if isinstance(schema.get("items"), dict):
        yield from _fields(name, f"{path}[]", schema["items"], models)
    for field, inner in schema.get("properties", {}).items():
        here = f"{path}.{field}".lstrip(".")
        if name.endswith("takes") and field in schema.get("required", ()):
            yield f"{name.removesuffix('takes')}needs {here}"
        yield from _fields(name, here, inner, models)
