"""Change one value in a table's text, and leave every other character, comments included, alone.

Each edit is read back and compared with what was meant, so a layout that it misjudges is refused.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

import yaml
from yaml import CollectionNode, MappingNode, Node, SequenceNode

from twincore_routing import _yaml
from twincore_routing._problems import TableError
from twincore_routing._yaml import Location

_PLAIN = re.compile(r"(?!(?i:true|false|null|yes|no|on|off)$)[A-Za-z][A-Za-z0-9_.-]*")


class EditError(Exception):
    """The text is laid out so that this edit would change something else, as an alias does."""


def put(text: str, location: Location, value: Any) -> str:
    """Set what is at `location`, or with None remove it. Raises `TableError` or `EditError`."""
    *way, last = location
    meant = holder = values(text)
    for depth, step in enumerate(way):
        if isinstance(holder, dict) and step not in holder:
            nested = value
            for key in reversed(location[depth + 1 :]):
                nested = {key: nested}
            return text if value is None else put(text, location[: depth + 1], nested)
        holder = holder[step]
    before = holder.get(last) if isinstance(holder, dict) else holder[last]
    if before == value:
        return text
    if isinstance(before, list) and isinstance(value, list):
        return _put_items(text, location, before, value)

    parent = _node(text, way)
    if before is None:
        edited = _add(text, parent, [f"{last}: {_flow(value)}"], None)
        holder[last] = value
    elif value is None:
        edited = _drop(text, location)
        del holder[last]
    else:
        node = _node(text, location)
        edited = text[: node.start_mark.index] + _flow(value) + text[_end(text, node) :]
        holder[last] = value
    return _checked(edited, meant)


def add_item(text: str, location: Location, item: Any, *, before: int | None = None) -> str:
    """Add to the list at `location`, by default at its end. Raises `TableError` or `EditError`."""
    meant = holder = values(text)
    for step in location:
        holder = holder[step]
    holder.insert(len(holder) if before is None else before, item)
    node = _node(text, location)
    if _is_flow(node):
        lines = [_flow(item)]
    elif isinstance(item, dict):
        fields = (f"{name}: {_flow(value)}" for name, value in item.items())
        lines = [f"{'  ' if n else '- '}{field}" for n, field in enumerate(fields)]
    else:
        lines = [f"- {_flow(item)}"]
    return _checked(_add(text, node, lines, before), meant)


def _put_items(text: str, location: Location, before: list[Any], after: list[Any]) -> str:
    """Item by item, so that those that stay keep their places and their comments."""
    for item in after:
        if item not in before:
            text = add_item(text, location, item)
    for n in reversed(range(len(before))):
        if before[n] not in after:
            text = put(text, (*location, n), None)
    return text


def values(text: str) -> Any:
    """With each alias written out, so that changing one place changes no other."""
    return json.loads(json.dumps(_yaml.load(text).value))


def _checked(edited: str, meant: Any) -> str:
    try:
        if values(edited) == meant:
            return edited
    except TableError:
        pass
    raise EditError


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_flow(one)}" for name, one in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    return value if _PLAIN.fullmatch(value) else "'" + value.replace("'", "''") + "'"


def _is_flow(node: Node) -> bool:
    return isinstance(node, CollectionNode) and bool(node.flow_style)


def _entries(node: Node) -> dict[str | int, tuple[Node, Node]]:
    """For each key or position, the node with which its entry starts, and its value."""
    if isinstance(node, MappingNode):
        return {key.value: (key, value) for key, value in node.value}
    return {n: (item, item) for n, item in enumerate(node.value)}


def _node(text: str, location: Sequence[str | int]) -> Node:
    node = yaml.compose(text, yaml.SafeLoader)
    assert node is not None, "the text has been read"
    for step in location:
        node = _entries(node)[step][1]
    return node


def _end(text: str, node: Node) -> int:
    """The parser's own mark for a block lies after the comments that follow it."""
    while isinstance(node, CollectionNode) and not node.flow_style:
        node = [*_entries(node).values()][-1][1]
    return len(text[: node.end_mark.index].rstrip())


def _line_start(text: str, at: int) -> int:
    return text.rfind("\n", 0, at) + 1


def _line_end(text: str, at: int) -> int:
    return at + len(re.split(r"\r?\n", text[at:], maxsplit=1)[0])


def _add(text: str, node: Node, lines: list[str], before: int | None) -> str:
    entries, newline = [*_entries(node).values()], "\r\n" if "\r\n" in text else "\n"
    indented = [" " * node.start_mark.column + line for line in lines]
    if _is_flow(node) and not entries:
        at, new = node.start_mark.index + 1, lines[0]
    elif _is_flow(node) and before is not None:
        at, new = entries[before][0].start_mark.index, f"{lines[0]}, "
    elif _is_flow(node):
        at, new = _end(text, entries[-1][1]), f", {lines[0]}"
    elif before is not None:
        # Comments just above an entry are about it, and stay with it.
        at = _line_start(text, text.rindex("-", 0, entries[before][0].start_mark.index))
        while at and text[_line_start(text, at - 1) : at].lstrip().startswith("#"):
            at = _line_start(text, at - 1)
        new = newline.join([*indented, "", ""])
    else:
        at, new = _line_end(text, _end(text, node)), newline.join(["", *indented])
    return text[:at] + new + text[at:]


def _drop(text: str, location: Location) -> str:
    *way, last = location
    parent = _node(text, way)
    opening, value = _entries(parent)[last]
    start, end = opening.start_mark.index, _end(text, value)
    if _is_flow(parent):
        if comma := re.match(r"\s*,[ \t]*", text[end:]):
            return text[:start] + text[end + comma.end() :]
        return re.sub(r",[ \t]*\Z", "", text[:start]) + text[end:]

    if isinstance(parent, SequenceNode):
        start = text.rindex("-", 0, start)
    line_start, line_end = _line_start(text, start), _line_end(text, end)
    if (text[line_start:start] + text[end:line_end]).strip():
        edited = text[:start] + text[end:].lstrip(" \t")
    else:
        edited = text[:line_start] + re.sub(r"\A\r?\n", "", text[line_end:])
    if len(parent.value) > 1 or not way:
        return edited
    # A block with no entry would read as no value at all.
    colon = text.index(":", _entries(_node(text, way[:-1]))[way[-1]][0].end_mark.index) + 1
    return edited[:colon] + (" []" if isinstance(parent, SequenceNode) else " {}") + edited[colon:]
