"""What labels settle about the values in a text, before and after it is read as a whole."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

from twincore_guard._fields import is_plain_key
from twincore_guard._labels import (
    is_part_of_an_address,
    is_placeholder,
    is_usual_header,
    names_a_person,
    names_a_thing,
    numbers_a_thing,
)
from twincore_guard._pacing import paced
from twincore_guard._rules import is_secret_field
from twincore_guard._spans import Span, cover
from twincore_guard._values import Value
from twincore_guard._view import normalise

# No pattern finds anything in a shorter value.
_SHORTEST = 2
_WORD = re.compile(r"\w+")
# Where a secret is to be found, or to be put.
_REFERENCE = re.compile(r"\$\{?[A-Z_]+\}?|\$?\{\{.*\}\}|<[\w -]+>|(?i:your[\w -]+|\w+_here)")
_SECRET, _PERSON, _ADDRESS = ("SECRET", 1.0), ("PERSON", 0.3), ("STREET_ADDRESS", 0.6)


def lead_in(label: str) -> str:
    """What the patterns read before a value that has this label. A quote follows the value."""
    return f'{label}: "'


def labelled(
    text: str, values: Sequence[Value], find: Callable[[str], list[Span]]
) -> Iterator[Span]:
    """`find` reads each column once, with the label before each of its distinct values."""
    columns: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for value in paced(values):
        held = text[value.start : value.end]
        if not value.label or is_placeholder(held):
            continue
        secret = is_secret_field(value.label) and not _REFERENCE.fullmatch(held)
        person = names_a_person(value.label, held)
        if secret or person:
            yield Span(value.start, value.end, *(_SECRET if secret else _PERSON))
        elif is_part_of_an_address(value.label, held) and not _REFERENCE.fullmatch(held):
            yield Span(value.start, value.end, *_ADDRESS)
        if (secret or person or value.apart) and len(held) >= _SHORTEST:
            columns[value.label][held].append(value.start)
    for label, places in paced(columns.items()):
        before, cells = lead_in(normalise(label).text), list(places)
        lines = [f'{before}{cell}"\n' for cell in cells]
        starts = list(accumulate(map(len, lines), initial=0))
        for span in paced(find("".join(lines))):
            row = bisect_right(starts, span.start) - 1
            shift = starts[row] + len(before)
            start, end = max(span.start - shift, 0), min(span.end - shift, len(cells[row]))
            for at in places[cells[row]] if start < end else ():
                yield span._replace(start=at + start, end=at + end)


def without_things(
    text: str, values: Sequence[Value], spans: list[Span], sure: Sequence[Span]
) -> list[Span]:
    """Drop what was found in a thing's name or number, or in a header, unless it is `sure`."""
    if not values or not spans:
        return spans
    held = [(value, text[value.start : value.end]) for value in paced(values)]
    ids = {words for value, words in paced(held) if numbers_a_thing(value.label, words)}
    # For each type, where it is ruled out. Every type is ruled out in `anywhere`.
    anywhere = [value for value, words in paced(held) if _is_left(value, words, ids)]
    names = [value for value, words in paced(held) if names_a_thing(value.label, words)]
    headers = [value for value, words in paced(held) if value.header and _is_wording(words)]
    left = {
        kind: cover(len(text), (value[:2] for value in anywhere + more))
        for kind, more in (("PERSON", names), ("SECRET", headers), ("", []))
    }
    found = cover(len(text), (span[:2] for span in sure))

    def stays(span: Span) -> bool:
        out = left.get(span.type, left[""])
        if any(found[span.start : span.end]) or not any(out[span.start : span.end]):
            return True
        return not all(all(out[slice(*w.span())]) for w in _WORD.finditer(text, *span[:2]))

    return list(filter(stays, paced(spans)))


def _is_left(value: Value, words: str, ids: set[str]) -> bool:
    if value.header:
        # A catalogue lists each thing under its own id.
        return (
            words in ids or is_usual_header(words) or (is_plain_key(words) and _is_wording(words))
        )
    return value.apart and numbers_a_thing(value.label, words)


def _is_wording(header: str) -> bool:
    """The header after "password" is not a password."""
    words = _WORD.findall(header.lower())
    return not any(map(str.isdigit, header)) and all(map(is_plain_key, words))
