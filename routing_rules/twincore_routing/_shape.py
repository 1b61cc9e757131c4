"""Check a loaded table against the schema, and word each fault for the person editing it."""

import difflib
import re
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import ErrorDetails, core_schema

from twincore_routing import _schema
from twincore_routing._message import Message, either, listed, sentences
from twincore_routing._problems import Problem, TableError
from twincore_routing._schema import Document
from twincore_routing._vocabulary import CATEGORIES
from twincore_routing._yaml import Location, Source, named

_TYPE_NAME = Message(
    "must be a type's name in capitals that ends with a letter, such as EMPLOYEE_ID"
)
_PATTERNS = {
    _schema.SLUG: Message(
        "must be a slug: a lower-case letter, then up to 63 of a-z, 0-9, `_`, `.`, `-`"
    ),
    _schema.TYPE_NAME: _TYPE_NAME,
    _schema.TYPE_OR_ANY: Message("%(fault)s, or `any`", fault=_TYPE_NAME),
    _schema.CATEGORY: Message("must be one of %(these)s", these=listed(CATEGORIES)),
    _schema.CATEGORY_OR_ANY: Message(
        "must be one of %(these)s, or `any`", these=listed(CATEGORIES)
    ),
    _schema.ONE_LINE: Message("must be on one line"),
    _schema.VARIABLE: Message(
        "must be a name of up to 64 characters, with no space, `<`, `>` or backtick"
    ),
    _schema.TOOL: Message(
        "must be a tool's name, of letters, digits, `_`, `.` and `-`, with no wildcard"
    ),
    _schema.TOOL_FIELD: Message(
        "must list arguments such as `to` or `customer.email`, with no wildcard"
    ),
    _schema.URL_START: Message(
        "must begin like https://crm.example.com/, with the `/` and no wildcard"
    ),
}
_MESSAGES = {
    "missing": Message("is required"),
    "bool_type": Message("must be `true` or `false`, without quotes"),
    "int_type": Message("must be a whole number, without quotes, leading zeros or a unit"),
    "float_type": Message("must be a number such as 30 or 0.5, without quotes or an exponent"),
    "string_type": Message("must be text: put a number, `true`, `false` or `null` in quotes"),
    "model_type": Message("must hold fields, each as `name: value`"),
    "dict_type": Message("must hold fields, each as `name: value`"),
    "list_type": Message("must be a list"),
    "too_short": Message("must not be an empty list"),
    "string_too_short": Message("must not be empty"),
}
_PARTS: dict[str, type[BaseModel]] = {
    "": Document,
    "guard": _schema.GuardSpec,
    "patterns": _schema.PatternSpec,
    "rules": _schema.RuleSpec,
    "when": _schema.When,
    "join": _schema.JoinSpec,
    "decay": _schema.DecaySpec,
    "tiers": _schema.TiersSpec,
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
    return Message("Did you mean `%(word)s`?", word=close[0]) if close else ""


def _blanks(source: Source, location: Location) -> Iterator[tuple[Location, Problem]]:
    for key, part in source.parts.items():
        expects_no_rule = key == "rule" and location[:1] == ("examples",)
        if part.value is None and isinstance(key, str) and not expects_no_rule:
            message = Message("%(key)s has no value: give one, or remove it", key=named(key))
            yield (*location, key), Problem(part.line, message)
        yield from _blanks(part, (*location, key))


def _word(error: ErrorDetails) -> Message:
    names = [step for step in error["loc"] if isinstance(step, str) and step != "[key]"]
    if error["type"] == "extra_forbidden":
        # A state's fields lie under its own name, which may be any word.
        is_of_state = names[0] == "workflows" and len(names) > 2
        model = _PARTS["states" if is_of_state else names[-2] if len(names) > 1 else ""]
        fields = [field.alias or name for name, field in model.model_fields.items()]
        hint = suggestion(names[-1].lower(), fields) or Message(
            "The fields here: %(these)s.", these=listed(fields)
        )
        return sentences(Message("%(key)s is an unknown field.", key=named(names[-1])), hint)
    if names == ["schema"]:
        return Message(
            "the table needs `schema: 1`, without quotes: this release reads no other format"
        )
    subject = named(names[-1]) if names else Message("the table")
    return Message("%(subject)s %(fault)s", subject=subject, fault=_fault(error))


def _fault(error: ErrorDetails) -> Message:
    limits = error.get("ctx", {})
    match error["type"]:
        case "string_pattern_mismatch":
            return _PATTERNS[limits["pattern"]]
        case "too_long":
            return Message("may hold at most %(max_length)s items", **limits)
        case "string_too_long":
            return Message("must have at most %(max_length)s characters", **limits)
        case "string_type" if isinstance(error["input"], list | dict):
            return Message("must be text: put text with `[`, `{` or `: ` in quotes")
        case "literal_error":
            choices = re.findall("'[^']*'", limits["expected"])
            return Message("must be %(choices)s", choices=either(choices))
        case "greater_than":
            return Message("must be greater than %(gt)g", **limits)
        case "greater_than_equal":
            return Message("must be greater than or equal to %(ge)s", **limits)
        case "less_than":
            return Message("must be less than %(lt)g", **limits)
        case "less_than_equal":
            return Message("must be less than or equal to %(le)g", **limits)
    return _MESSAGES.get(error["type"], Message("is not valid"))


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
