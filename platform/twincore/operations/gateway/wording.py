"""Find the free wording of a request, and put it back once it is masked.

Everything is wording, unless it is known to be a part of the protocol and is shaped like one.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from twincore.errors import TooLarge
from twincore.operations.gateway import labels
from twincore.schemas.fields import MAX_TEXT_BYTES

# Each of these holds one of the protocol's own words.
_KEYWORDS = frozenset(
    {"role", "type", "status", "phase", "tool_choice", "function_call", "include", "format"}
    | {"syntax", "mode", "effort", "reasoning_effort", "summary", "verbosity", "truncation"}
    | {"service_tier", "modalities", "prompt_cache_retention"}
)
_KEYWORD = re.compile(r"[a-z][a-z_.-]{0,63}(?:v?\d{1,2})?|\d{1,3}h", re.ASCII)
_IDS = frozenset({"id", "call_id", "tool_call_id"})
# The developer chose these, and the upstream matches them exactly.
_NAMES = frozenset({"model", "name", "namespace", "required", "$ref", "$schema", "propertyName"})
# Under any other field, a `name` may be a person's.
_PROGRAMS = frozenset(
    {"tools", "functions", "function", "custom", "function_call", "tool_choice", "tool_calls"}
    | {"json_schema", "format"}
)
_LABEL = re.compile(r"(?![\d.:/+_-]{7,}\Z)[\w.:/|#$+=-]{0,256}(?:@\d{1,8})?", re.ASCII)
# What the upstream encrypted or signed. It made these from masked text.
_SEALED = frozenset({"encrypted_content", "signature", "thought_signature"})
_BASE64 = re.compile(r"[\w.:+/=-]{24,}", re.ASCII)
# These hold the caller's own JSON, whose keys and numbers are wording too.
_DATA = frozenset({"metadata", "default", "const", "enum", "examples", "user_location"})
# In a schema, these hold a schema under each of the developer's names.
_NAMED = frozenset({"properties", "$defs", "definitions"})
_SCHEMAS = frozenset({"parameters", "schema", "output_schema"})
_KEY = re.compile(r"[A-Za-z_$][\w$.-]{0,63}", re.ASCII)
_NUMBERS = frozenset(
    {"seed", "max_tokens", "max_completion_tokens", "max_output_tokens", "index", "n"}
    | {"temperature", "top_p", "frequency_penalty", "presence_penalty"}
)
# The fields of a request or a message that have a structure of the protocol's. Any other is data.
_STRUCTURED = frozenset(
    {"tools", "tool_choice", "functions", "function_call", "tool_calls", "content", "output"}
    | {"response_format", "text", "prediction", "stream_options", "include", "modalities"}
    | {"reasoning", "reasoning_details", "summary", "extra_content", "context_management"}
)
# An upstream only tells these apart, so a keyed hash serves it as well.
_PSEUDONYMS = ("user", "safety_identifier", "prompt_cache_key")
_NOT_IN_A_NAME = re.compile(r"[\s<|\\/>]+")

_Holder = dict[str, Any] | list[Any]


@dataclass(frozen=True)
class Piece:
    """`role` is who wrote it: `developer`, `assistant`, `user` or `tool`."""

    holder: Any
    key: str | int
    role: str
    item: Any
    restore: Callable[[Any], Any] = lambda masked: masked

    @property
    def is_trusted(self) -> bool:
        """Whether its tokens stay tokens. A model's own come back in the history."""
        return self.role in ("developer", "assistant")


class Wording:
    """The pieces of `body`, which `replace` changes in place."""

    def __init__(self, body: dict[str, Any], conversation: str) -> None:
        self._body = body
        self.pieces: list[Piece] = []
        # What leaves as it is, though the protocol does not fix it: keys, and a program's names.
        self.names: set[str] = set()
        self._ids: list[tuple[Any, str | int]] = []
        # The conversation comes first, so that a new user's own name gets the first token.
        for item in sorted(body[conversation], key=lambda item: role_of(item) != "user"):
            role = role_of(item)
            for key in item:
                if key == "name" and item.get("role") not in (None, "tool", "function"):
                    self._participant(item)
                else:
                    self._field(item, key, role)
        for key in body:
            if key == "name":
                self._participant(body)
            elif key not in (conversation, *_PSEUDONYMS) and not _is_bias(key, body[key]):
                self._field(body, key, "developer" if key == "instructions" else "user")
        for holder in (body, *body[conversation]):
            for key in [key for key in holder if not _KEY.fullmatch(key)]:
                del holder[key]  # no API has such a field
            self.names.update(holder)

    def replace(self, masked: Sequence[Any], pseudonym: Callable[[str], str]) -> None:
        for piece, item in zip(self.pieces, masked, strict=True):
            if item != piece.item:
                piece.holder[piece.key] = piece.restore(item)
        for holder, place in self._ids:
            holder[place] = labels.sendable_id(holder[place], self.names, pseudonym)
        for key in filter(self._body.get, _PSEUDONYMS):
            self._body[key] = pseudonym(str(self._body[key]))

    def _field(self, holder: dict[str, Any], key: str, role: str) -> None:
        if key in _STRUCTURED or not isinstance(holder[key], dict | list):
            self._walk(holder, key, key, role)
        elif holder[key]:
            self._add(Piece(holder, key, role, holder[key]))

    def _walk(self, holder: Any, key: Any, field: str, role: str, schema: bool = False) -> None:
        """`field` is the nearest key above, and `schema` whether that is inside a JSON Schema."""
        value = holder[key]
        if value is None or isinstance(value, bool) or value in ("", [], {}):
            return
        if field in _DATA or (isinstance(value, dict) and not _is_structure(value, field, schema)):
            self._add(Piece(holder, key, role, value))
        elif isinstance(value, list):
            for number in range(len(value)):
                self._walk(value, number, field, role, schema)
        elif isinstance(value, dict):
            self.names.update(value)
            for name in value:
                if schema and field in _NAMED:
                    self._property(value, name, role)
                elif name == "name" and field not in _PROGRAMS:
                    self._participant(value)
                else:
                    self._walk(value, name, name, role, schema or name in _SCHEMAS)
        elif field in _IDS and isinstance(value, str) and not schema:
            self._ids.append((holder, key))
        elif field in _NAMES and isinstance(value, str) and _LABEL.fullmatch(value):
            # A model's name has dates and account numbers, and is the upstream's own.
            self.names.update([value] * (holder is not self._body or field != "model"))
        elif not _is_protocol(value, field, holder, schema):
            self._add(Piece(holder, key, role, value))

    def _property(self, properties: dict[str, Any], name: str, role: str) -> None:
        before, schema = len(self.pieces), properties[name]
        self._walk(properties, name, "", role, schema=True)
        # Pydantic titles `to` as "To", and a lone capitalised word reads like a name.
        title = name.replace("_", " ").casefold()
        self.pieces[before:] = [
            piece
            for piece in self.pieces[before:]
            if piece.holder is not schema or str(piece.item).casefold() != title
        ]

    def _participant(self, message: dict[str, Any]) -> None:
        """A participant's name may hold no space and no bracket, so it is `Mia_Chen`."""

        def restore(masked: dict[str, str]) -> str:
            return _NOT_IN_A_NAME.sub("_", "".join(masked.values())).strip("_")

        if message["name"]:
            spaced = {"name": str(message["name"]).replace("_", " ")}
            self._add(Piece(message, "name", "user", spaced, restore))

    def _add(self, piece: Piece) -> None:
        if len(str(piece.item).encode()) > MAX_TEXT_BYTES:
            raise TooLarge(f"A message or a field may be at most {MAX_TEXT_BYTES:,} bytes.")
        self.pieces.append(piece)


def role_of(item: dict[str, Any]) -> str:
    role = item.get("role")
    if role in ("system", "developer"):
        return "developer"
    if role is None:
        return "tool" if str(item.get("type")).endswith("_output") else "assistant"
    return str(role) if role in ("user", "assistant") else "tool"


def _is_structure(value: dict[str, Any], field: str, schema: bool) -> bool:
    """Whether its keys are names in a program, and not words."""
    is_data = field in ("arguments", "input") and not schema
    return not is_data and all(map(_KEY.fullmatch, value))


def _is_protocol(value: object, field: str, holder: _Holder, schema: bool) -> bool:
    if not isinstance(value, str):
        return schema or field in _NUMBERS
    is_reasoning = isinstance(holder, dict) and holder.get("type") == "reasoning.encrypted"
    if field in _SEALED or (is_reasoning and field == "data"):
        return bool(_BASE64.fullmatch(value))
    return field in _KEYWORDS and bool(_KEYWORD.fullmatch(value))


def _is_bias(key: str, value: object) -> bool:
    """`logit_bias` gives a weight for each of some numbers in the model's vocabulary."""
    return (
        key == "logit_bias"
        and isinstance(value, dict)
        and all(len(n) < 7 and n.isdecimal() and type(w) in (int, float) for n, w in value.items())
    )
