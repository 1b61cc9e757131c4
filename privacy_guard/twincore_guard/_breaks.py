"""Line ends and spaces that stand inside a value."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from twincore_guard._lexicon import COMMON, FREQUENT, GIVEN, PLACE, THING, flags
from twincore_guard._pacing import paced
from twincore_guard._spans import Span

# With the next line's indent, or the marks of a quoted mail.
_LINE_END = r" ?\n[ >]{0,12}+"
_ANY_LINE_END = re.compile(_LINE_END)
_SPACED_DIGITS = re.compile(
    r"(?<![\w.,/:-])(?:[A-Z] [A-Z] )?\d(?:(?: {1,3}| - |-)\d(?!\w|[.,/:]\d)){2,}+", re.ASCII
)
_HAN = "[\u4e00-\u9fff]"
_SPACED_HAN = re.compile(rf"(?:(?<!{_HAN})|(?={_HAN} {_HAN} {_HAN})){_HAN}(?: {_HAN}(?!{_HAN}))++")
_SPACED_DOMAIN = re.compile(r"@ ?[a-z\d-]{1,63}+(?P<dot> \. | \.)(?=[a-z]{2,6}\b)")
_DOMAIN = r"[a-z\d-]+\.[a-z]{2}"
# What stands before a line end, what follows it, and what it is read as.
_JOINS = [
    (re.compile(rf"(?:{before})\Z"), re.compile(after), plain)
    for before, after, plain in (
        (r"\d-", r"\d", ""),
        (r"\(\+?\d{2,5}\)", r"\d{3}", " "),
        (r"\w@", _DOMAIN, ""),
        (r"[a-z\d]", rf"@(?:{_DOMAIN})", ""),
        (r"\w@[a-z\d-]+\.", r"[a-z]{2,6}\b", ""),
        (r"\w@[a-z\d-]+", rf"\.[a-z]{{2}}|{_DOMAIN}", ""),
        (r"[a-z]-", r"[A-Z][a-z]|[\w.]+@", ""),
    )
]
_LAST_WORD = re.compile(r"[\w,:] ([A-Z][^\W\d_]+)\Z")
_FIRST_WORD = re.compile(r"[A-Z][^\W\d_]++(?!:)")
_WRAPPED_NUMBER = re.compile(rf"(?<=[\dA-Z]){_LINE_END}(?=[A-Z]{{0,3}}\d\d)")
# A line of a list or a table, which was not wrapped.
_ONE_CODE = re.compile(r" *[!-~]*")
_CHECKSUMMED = ("CREDIT_CARD", "IBAN_CODE")
_REACH = 60

Edit = tuple[int, int, str]


def breaks(text: str) -> list[Edit]:
    """The edits that close the breaks which can only be inside a value, in order."""
    edits = [*_spaces(text), *(_line_ends(text) if "\n" in text else ())]
    if "@" in text:
        edits += ((*match.span("dot"), ".") for match in _SPACED_DOMAIN.finditer(text))
    return sorted(edits)


def wrapped_numbers(text: str, find: Callable[[str], Iterable[Span]]) -> Iterator[Span]:
    """A line end between digits more often parts two numbers, so both readings are tried."""
    done = 0
    for wrap in paced(_WRAPPED_NUMBER.finditer(text) if "\n" in text else ()):
        before = text[max(wrap.start() - _REACH, 0) : wrap.start()].rpartition("\n")[2]
        if _ONE_CODE.fullmatch(before) or wrap.start() < done:
            continue
        after = text[wrap.end() : wrap.end() + _REACH].partition("\n")[0]
        readings = ((gap, span) for gap in (" ", "") for span in find(before + gap + after))
        for gap, span in readings:
            head, tail = before[span.start :], span.end - len(before + gap)
            unfinished = sum(map(str.isdigit, head)) < 7 or head.startswith("+")
            if head and tail > 1 and (unfinished or span.type in _CHECKSUMMED):
                done = wrap.end() + tail
                yield span._replace(start=wrap.start() - len(head), end=done)
                break


def _spaces(text: str) -> Iterator[Edit]:
    for run in paced(_SPACED_DIGITS.finditer(text)):
        digits = [int(digit) for digit in run[0] if digit.isdecimal()]
        counts = len(digits) > 6 and all(b - a == 1 for a, b in pairwise(digits))
        # Not a scale, a row of bits, or a date such as 1-2-3.
        if not counts and max(digits) > 1 and (len(digits) > 3 or "-" not in run[0]):
            yield *run.span(), "".join(filter(str.isalnum, run[0]))
    for run in paced(() if text.isascii() else _SPACED_HAN.finditer(text)):
        yield from ((at, at + 1, "") for at in range(run.start() + 1, run.end(), 2))


def _line_ends(text: str) -> Iterator[Edit]:
    for match in paced(_ANY_LINE_END.finditer(text)):
        start, end = match.span()
        before, after = text[max(start - _REACH, 0) : start], text[end : end + _REACH]
        joins = (to for left, right, to in _JOINS if right.match(after) and left.search(before))
        if (plain := next(joins, None)) is not None:
            yield start, end, plain
        elif _is_one_name(before, after):
            yield start, end, " "


def _is_one_name(before: str, after: str) -> bool:
    """A given name ends a sentence's line, and what can only be a surname starts the next."""
    last = _FIRST_WORD.match(after)
    first = last and _LAST_WORD.search(before)
    if not (last and first and flags(first[1]) & GIVEN):
        return False
    known = flags(last[0])
    return not known & (COMMON | THING | PLACE) and not (known & GIVEN and known & FREQUENT)
