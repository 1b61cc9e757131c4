"""Check a loaded table against the schema, and word each fault for the person editing it."""

import difflib
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import ErrorDetails, core_schema

from twincore_routing import _schema
from twincore_routing._problems import Problem, TableError
from twincore_routing._schema import Document
from twincore_routing._vocabulary import CATEGORIES
from twincore_routing._yaml import Location, Source, named

_TYPE_NAME = "must be a type's name in capitals that ends with a letter, such as EMPLOYEE_ID"
_PATTERNS = {
    _schema.SLUG: "must be a slug: a lower-case letter, then up to 63 of a-z, 0-9, `_`, `.`, `-`",
    _schema.TYPE_NAME: _TYPE_NAME,
    _schema.TYPE_OR_ANY: f"{_TYPE_NAME}, or `any`",
    _schema.CATEGORY: f"must be one of {', '.join(CATEGORIES)}",
    _schema.CATEGORY_OR_ANY: f"must be one of {', '.join(CATEGORIES)}, or `any`",
    _schema.ONE_LINE: "must be on one line",
    _schema.VARIABLE: "must be a name of up to 64 characters, with no space, `<`, `>` or backtick",
    _schema.TOOL: "must be a tool's name, of letters, digits, `_`, `.` and `-`, with no wildcard",
    _schema.TOOL_FIELD: "must list arguments such as `to` or `customer.email`, with no wildcard",
    _schema.URL_START: "must begin like https://crm.example.com/, with the `/` and no wildcard",
}
_MESSAGES = {
    "missing": "is required",
    "bool_type": "must be `true` or `false`, without quotes",
    "int_type": "must be a whole number, without quotes, leading zeros or a unit",
    "float_type": "must be a number such as 30 or 0.5, without quotes",
    "string_type": "must be text: put a number, `true`, `false` or `null` in quotes",
    "model_type": "must hold fields, each as `name: value`",
    "dict_type": "must hold fields, each as `name: value`",
    "list_type": "must be a list",
    "too_short": "must not be an empty list",
    "string_too_short": "must not be empty",
}
_PARTS: dict[str, type[BaseModel]] = {
    "": Document,
    "guard": _schema.GuardSpec,
    "patterns": _schema.PatternSpec,
    "rules": _schema.RuleSpec,
    "when": _schema.When,
    "join": _schema.JoinSpec,
    "decay": _schema.DecaySpec,
    "workflows": _schema.WorkflowSpec,
    "states": _schema.StateSpec,
    "examples": _schema.ExampleSpec,
    "request": _schema.RequestSpec,
}


def validate(source: Source) -> Document:
    """The table as typed models, or TableError."""
    # `user:` left blank must not quietly come to mean "with or without a user".
    blanks = dict(_blanks(source, ()))
    problems = list(blanks.values())
    try:
        document = Document.model_validate(source.value)
    except ValidationError as invalid:
        problems += [
            Problem(source.line_of(*error["loc"]), _word(error))
            for error in invalid.errors()
            if error["loc"] not in blanks and error["loc"][:-1] not in blanks
        ]
        raise TableError(problems) from None
    if problems:
        raise TableError(problems)
    return document


def suggestion(word: str, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(word[:64], list(choices), n=1)
    return f" Did you mean `{close[0]}`?" if close else ""


def _blanks(source: Source, location: Location) -> Iterator[tuple[Location, Problem]]:
    for key, part in source.parts.items():
        expects_no_rule = key == "rule" and location[:1] == ("examples",)
        if part.value is None and isinstance(key, str) and not expects_no_rule:
            message = f"{named(key)} has no value: give one, or remove it"
            yield (*location, key), Problem(part.line, message)
        yield from _blanks(part, (*location, key))


def _word(error: ErrorDetails) -> str:
    names = [step for step in error["loc"] if isinstance(step, str) and step != "[key]"]
    if error["type"] == "extra_forbidden":
        # A state's fields lie under its own name, which may be any word.
        is_of_state = names[0] == "workflows" and len(names) > 2
        model = _PARTS["states" if is_of_state else names[-2] if len(names) > 1 else ""]
        fields = [field.alias or name for name, field in model.model_fields.items()]
        hint = suggestion(names[-1].lower(), fields) or f" The fields here: {', '.join(fields)}."
        return f"{named(names[-1])} is an unknown field.{hint}"
    if names == ["schema"]:
        return "the table needs `schema: 1`, without quotes: this release reads no other format"
    subject = named(names[-1]) if names else "the table"
    if error["type"] == "string_pattern_mismatch":
        return f"{subject} {_PATTERNS[error['ctx']['pattern']]}"
    if error["type"] == "too_long":
        return f"{subject} may hold at most {error['ctx']['max_length']} items"
    if error["type"] == "string_type" and isinstance(error["input"], list | dict):
        return f"{subject} must be text: put text with `[`, `{{` or `: ` in quotes"
    # Pydantic's own messages begin "Input should" or "String should", and never quote the value.
    fallback = "must" + error["msg"].partition(" should")[2]
    return f"{subject} {_MESSAGES.get(error['type'], fallback)}"


class _Generator(GenerateJsonSchema):
    """Leaves out what lint would not accept: `null` and `[]` only stand for "not given"."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    """The table's JSON Schema, for editors. Lint checks more than a schema can say."""
    schema = Document.model_json_schema(schema_generator=_Generator)
    schema["$defs"]["ExampleSpec"]["properties"]["rule"]["type"] = ["string", "null"]
    schema["$defs"]["GuardSpec"]["properties"]["actions"]["additionalProperties"] = False
    schema["$defs"]["RuleSpec"]["properties"]["fill_tools"]["additionalProperties"] = False
    for field in ("states", "variables"):
        schema["$defs"]["WorkflowSpec"]["properties"][field]["additionalProperties"] = False
    schema["$defs"]["RuleSpec"]["oneOf"] = [{"required": ["core"]}, {"required": ["refuse"]}]
    return {"$schema": _Generator.schema_dialect, **schema}
