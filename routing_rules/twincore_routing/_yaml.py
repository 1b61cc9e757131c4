"""Read a bounded, unsurprising subset of YAML, and remember the line of every value.

PyYAML's parser does the syntax. Its loaders are not used: they follow YAML 1.1 (`no` is false,
`010` is 8), keep the last of two equal keys, and put no bound on nesting or aliases.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import yaml

from twincore_routing._message import Message
from twincore_routing._problems import Problem, TableError

MAX_TABLE_BYTES = 256 * 1024
MAX_DEPTH = 8
MAX_ALIASES = 200
MAX_VALUES = 20_000  # with every alias written out

Location = tuple[str | int, ...]

# Controls, the line breaks that only YAML 1.1 sees, and the marks that reorder text on screen:
# each lets a table read one way to its reviewer and another way to the parser.
_HIDDEN = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_LINE_BREAK = re.compile(r"\r\n?|\n")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,17})?\.[0-9]{1,18}")
_FIELD_NAME = re.compile(r"[A-Za-z_<][A-Za-z_< -]{0,39}")
_NO_TAGS = Message(
    "YAML tags (`!name`) are not allowed: put a value that starts with `!` in quotes"
)
_UNREADABLE = Message(
    "this line cannot be read. Check its indentation, and put unusual text in quotes"
)
# What the parser says, and what that nearly always means.
_SYNTAX = {
    "quoted scalar": Message("a quotation mark is not closed"),
    "flow sequence": Message("a `[` on this line is not closed, or a comma is missing"),
    "flow mapping": Message("a `{` on this line is not closed, or a comma is missing"),
    "flow node": Message("a value is missing inside brackets, or a bracket is not closed"),
    "simple key": Message("a field needs a colon and a space after its name"),
    "mapping values": Message(
        "there is a colon too many: align the line with the one above, or put text "
        "that has `: ` in quotes"
    ),
    "block mapping": Message(
        "this line is not aligned with the fields above it, or has something after a "
        "closing quote or bracket"
    ),
    "block collection": Message("this line is not aligned with the list or the fields above it"),
    "cannot start any token": Message(
        "put a value that starts with `@`, a backtick or a percent sign in quotes"
    ),
    "scanning an a": Message("put a value that starts with `*` or `&` in quotes"),
}


@dataclass(frozen=True)
class Source:
    """A value, the line where it starts, and the same for what it contains."""

    value: Any
    line: int
    parts: dict[str | int, "Source"]
    size: int = 1
    depth: int = 0

    def line_of(self, *location: str | int) -> int:
        """The line of the value at `location`, or of the nearest one around it."""
        source = self
        for step in location:
            if step not in source.parts:
                break
            source = source.parts[step]
        return source.line


def named(key: object) -> str:
    """A key as a message may show it. What does not look like a field name may be personal."""
    return (
        f"`{key}`" if isinstance(key, str) and _FIELD_NAME.fullmatch(key) else Message("this key")
    )


def load(text: str) -> Source:
    """Read one document, or raise TableError."""
    if len(text) > MAX_TABLE_BYTES or len(text.encode(errors="replace")) > MAX_TABLE_BYTES:
        raise _fault(
            1,
            Message(
                "the table is larger than the limit of %(value)s kB", value=MAX_TABLE_BYTES // 1024
            ),
        )
    if hidden := _HIDDEN.search(text):
        raise _fault(
            len(_LINE_BREAK.findall(text, 0, hidden.start())) + 1,
            Message(
                "remove the invisible character U+%(ord)s, and save the file as UTF-8",
                ord=f"{ord(hidden[0]):04X}",
            ),
        )
    try:
        return _Reader(text).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_fault(text, error) from None
    except (ValueError, OverflowError):  # PyYAML's own chr() and int() on an escape or a directive
        raise _fault(
            1, Message("not valid YAML: an escape or a directive is out of range")
        ) from None


def _fault(line: int, message: Message) -> TableError:
    return TableError([Problem(line, message)])


def _syntax_fault(text: str, error: yaml.MarkedYAMLError) -> TableError:
    mark, problem = error.problem_mark, error.problem or ""
    if "end of stream" in problem or "stream end" in problem or "could not find" in problem:
        mark = error.context_mark or mark  # where the unclosed quote, bracket or key began
    elif (error.context or "").startswith("while parsing a flow "):
        mark = error.context_mark or mark
    line = mark.line + 1 if mark else 1
    if "'\\t'" in problem:
        return _fault(line, Message("YAML does not allow a tab here: use spaces"))
    if "escape" in problem:
        return _fault(
            line, Message("a backslash in double quotes starts an escape: use single quotes")
        )
    if "tag" in problem:
        return _fault(line, _NO_TAGS)
    # The parser may stumble many lines later.
    for at, written in enumerate(_LINE_BREAK.split(text)[:line], 1):
        if re.match(r"[ -]*\w+:\u00a0", written):
            return _fault(at, Message("a no-break space follows the colon: use a plain space"))
    near = "".join(_LINE_BREAK.split(text)[max(line - 2, 0) : line])
    if re.search("[\u00a0\u3000：]", near):
        return _fault(
            line,
            Message("not valid YAML: look for a no-break space, or a full-width space or colon"),
        )
    told = f"{error.context} {problem}"
    plain = next((words for sign, words in _SYNTAX.items() if sign in told), _UNREADABLE)
    return _fault(line, Message("not valid YAML: %(plain)s", plain=plain))


class _Reader:
    def __init__(self, text: str) -> None:
        self._events: Iterator[yaml.Event] = yaml.parse(text, Loader=yaml.SafeLoader)
        self._anchors: dict[str, Source] = {}
        self._aliases = 0
        self._values = 0
        self._duplicates: list[Problem] = []

    def document(self) -> Source:
        next(self._events)  # the stream's start
        if isinstance(next(self._events), yaml.StreamEndEvent):
            raise _fault(1, Message("the table is empty: it needs `schema: 1` and `rules`"))
        source = self._value(next(self._events), 0)
        next(self._events)  # the document's end
        if not isinstance(event := next(self._events), yaml.StreamEndEvent):
            raise _fault(_line(event), Message("a table is one YAML document: remove this `---`"))
        if self._duplicates:
            raise TableError(self._duplicates)
        return source

    def _value(self, event: yaml.Event, depth: int) -> Source:
        line = _line(event)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if getattr(event, "tag", None):
            raise _fault(line, _NO_TAGS)
        self._count(line, 1, depth)
        if isinstance(event, yaml.ScalarEvent):
            source = Source(_scalar(event), line, {})
        elif isinstance(event, yaml.SequenceStartEvent):
            items = [self._value(item, depth + 1) for item in self._until_end()]
            source = _collection([item.value for item in items], line, dict(enumerate(items)))
        else:
            source = self._mapping(line, depth)
        if anchor := getattr(event, "anchor", None):
            if anchor in self._anchors:
                raise _fault(line, Message("this anchor's name is already in use"))
            self._anchors[anchor] = source
        return source

    def _mapping(self, line: int, depth: int) -> Source:
        parts: dict[str | int, Source] = {}
        for key in self._until_end():
            if not isinstance(key, yaml.ScalarEvent) or key.tag or key.anchor:
                raise _fault(_line(key), Message("a key must be a plain name"))
            if key.value == "<<":
                raise _fault(
                    _line(key), Message("merge keys (`<<`) are not allowed: write the fields out")
                )
            part = self._value(next(self._events), depth + 1)
            if first := parts.get(key.value):
                message = Message(
                    "duplicate key: %(key)s is already set on line %(line)s",
                    key=named(key.value),
                    line=first.line,
                )
                self._duplicates.append(Problem(_line(key), message))
            else:
                parts[key.value] = replace(part, line=_line(key))
        return _collection({name: part.value for name, part in parts.items()}, line, parts)

    def _alias(self, event: yaml.AliasEvent, depth: int) -> Source:
        line = _line(event)
        self._aliases += 1
        if self._aliases > MAX_ALIASES:
            raise _fault(
                line,
                Message(
                    "the table has more than %(most_aliases)s aliases", most_aliases=MAX_ALIASES
                ),
            )
        # An anchor is known only once its value is complete, so no value can contain itself.
        source = self._anchors.get(event.anchor or "")
        if source is None:
            raise _fault(
                line, Message("this alias has no anchor before it, or is inside its own anchor")
            )
        self._count(line, source.size, depth + source.depth)
        return replace(source, line=line)

    def _until_end(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _count(self, line: int, values: int, depth: int) -> None:
        self._values += values
        if depth > MAX_DEPTH:
            raise _fault(
                line,
                Message(
                    "the table is nested more than %(most_depth)s levels deep", most_depth=MAX_DEPTH
                ),
            )
        if self._values > MAX_VALUES:
            raise _fault(
                line,
                Message(
                    "the table has more than %(most_values)s values, aliases included",
                    most_values=f"{MAX_VALUES:,}",
                ),
            )


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


def _collection(value: Any, line: int, parts: dict[str | int, Source]) -> Source:
    size = 1 + sum(part.size for part in parts.values())
    depth = max((part.depth + 1 for part in parts.values()), default=0)
    return Source(value, line, parts, size, depth)


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if _HIDDEN.search(text):
        raise _fault(
            _line(event), Message("this escape stands for an invisible character: remove it")
        )
    if event.style:
        return text
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else text
