"""The values of JSON and of Python's literals, wherever they stand and even if they are cut off."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from twincore_guard._labels import LONGEST_LABEL, labels
from twincore_guard._pacing import paced
from twincore_guard._tables import as_header, by_column, is_header
from twincore_guard._values import Value, pieces

# A bracket, a member with no object around it, or a string that holds JSON or is the whole text.
_START = re.compile(r"""[\[{]|(?<![\w\\])(["'])[\w -]{1,48}\1 ?:|(?<!\\)"(?=[\[{]++\\)|\A\"""")
_PIECE = re.compile(
    r"""\s*+(?:(?P<mark>[\[\]{}(),:])|(?P<string>"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+')"""
    r"|(?P<number>-?\d++(?:\.\d++)?(?:[eE][+-]?\d++)?)"
    r"|(?P<word>[A-Za-z_]\w{0,47}+(?=:))|(?P<call>[\w.]{1,48}+(?=\())|true|false|null|True|False|None|NaN)"
)
_HEADERS = ("columns", "header", "headers", "fields")
_AFTER_A_VALUE = re.compile(r"\s*+(?:(?P<colon>:)|[,\]})]|\Z)")


@dataclass
class _Group:
    """An object or a list, which is a member of the group above it."""

    above: "_Group | None" = None
    place: int = -1
    is_list: bool = False
    keys: list[str] = field(default_factory=list)
    items: list[Value] = field(default_factory=list)
    lists: list["_Group"] = field(default_factory=list)
    label: str = ""
    labels: list[str] = field(default_factory=list)

    def label_at(self, place: int) -> str:
        return self.labels[place] if place >= 0 else self.label


def documents(text: str) -> Iterator[list[Value]]:
    at = 0
    while start := _START.search(text, at):
        values, end = _document(text, start.start())
        whole = start.start() == 0 and end >= len(text.rstrip())
        # In prose, [4155550142] is a number in brackets.
        if values and (whole or any(value.quote for value in values)):
            yield values
        at = max(end, start.start() + 1)


def _document(text: str, at: int) -> tuple[list[Value], int]:
    group = _Group()
    groups = [group]
    found: list[tuple[Value, _Group | None, int]] = []
    quote = '"'
    for piece in paced(pieces(_PIECE, text, at, len(text))):
        mark, place = piece["mark"], len(group.keys) - 1
        if piece["word"] and (group.is_list or not group.above):
            break
        if mark is None and not piece["call"]:
            after = _AFTER_A_VALUE.match(text, piece.end())
            if not after and not (piece["string"] and not group.above):
                break
            if piece["string"]:
                start, end = piece.span("string")
                value = Value(start + 1, end - 1, quote=text[start])
            else:
                value = Value(*piece.span("word" if piece["word"] else "number"), needs=quote)
            if after and after["colon"] and not group.is_list:
                quote = value.quote or quote
                group.keys.append(value.inside(text).text[-LONGEST_LABEL:])
                found.append((value._replace(header=True), None, -1))
            else:
                found.append((value, group, place))
                group.items.append(value)
        elif mark in ("[", "{", "("):
            groups.append(inner := _Group(group, place, is_list=mark != "{"))
            group.lists += [inner] * inner.is_list
            group = inner
        elif mark in ("]", "}", ")"):
            if not group.above:
                break
            group = group.above
        at = piece.end()
        if not group.above and not group.keys:
            break
    for group in paced(groups):
        group.label = group.above.label_at(group.place) if group.above else ""
        group.labels = labels(group.keys, group.label)
    cells = {cell.start: cell for group in paced(groups) for cell in _cells(text, group)}
    # A keyword, such as null, has no range.
    found = [each for each in found if each[0].start >= 0]
    return [cells.get(each[0].start) or _labelled(*each) for each in paced(found)], at


def _cells(text: str, group: _Group) -> list[Value]:
    """A list of rows. Its header is the first of them, or stands beside it as "columns"."""
    if len(group.lists) < 2:
        return []
    header, *rows = group.lists
    if not group.is_list:
        named = (each for each in group.lists if group.label_at(each.place) in _HEADERS)
        header = next(named, _Group())
        rows = [row for each in group.lists for row in each.lists]
    names = [item.inside(text).text for item in header.items if item.quote]
    if len(names) != len(header.items) or not any(names) or not all(map(is_header, names)):
        return []
    whole = (row.items for row in paced(rows) if len(row.items) == len(names))
    cells = by_column(text, names, [cell for row in whole for cell in enumerate(row)])
    return [*as_header(header.items), *cells] if cells else []


def _labelled(value: Value, group: _Group | None, place: int) -> Value:
    if group is None:
        return value
    label = group.label_at(place)
    return value._replace(label=label, apart=place < 0 or label != group.keys[place])
