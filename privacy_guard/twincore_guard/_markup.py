"""HTML tags and Markdown emphasis that stand inside a value."""

import re
from collections.abc import Iterator

from twincore_guard._pacing import paced

# In capitals, a longer name could be a token's type.
_INLINE = "[biuBIU]|em|strong|span|mark|code|small|font|wbr"
# Only attributes that cannot hold an identifier, since the patterns will not see them.
_LOOK = r"(?:[a-z :;#.%-]|\d{1,3}(?!\d|[ .-]\d)){0,80}+"
_STYLE = rf"""(?: (?:class|style|color)=["']{_LOOK}["']){{0,2}}"""
_TAGS = re.compile(rf"(?:</?(?:{_INLINE}){_STYLE} ?/?>)++")
_BREAK = re.compile(r"<br ?/?>\n?")
_EMPHASIS = re.compile(
    r"(?<![*_`])(?P<mark>\*\*|(?<!\w)(?:__?|[*`]))(?P<words>[\w(+][\w@.+() -]{0,40}?)(?<! )"
    r"(?P=mark)(?:(?<=\*\*)|(?!\w))(?![*_`])"
)
_JOINED_BEFORE = re.compile(r"(?:\w[@.-]?|\d\)? |\d\)|\()\Z")
_JOINED_AFTER = re.compile(r"[@.-]?\w|\)? \(?\d|\)[\d-]")
_NAME_BEFORE = re.compile(r"[A-Z][a-z]+ \Z")
_NAME_AFTER = re.compile(r" [A-Z][a-z]")
# In a text as it was written, where a quote or a slash may be escaped.
_MARK = re.compile(
    rf"<(?P<closes>\\*+/)?(?P<name>(?!wbr)(?:{_INLINE}))(?: [^<>]{{0,200}})?>|\*\*|[*`]|\b__?|__?\b"
)


def markup(text: str) -> list[tuple[int, int, str]]:
    """The edits that take it out, in order."""
    edits = sorted([*_tags(text), *((*tag.span(), "\n") for tag in paced(_BREAK.finditer(text)))])
    if "*" in text or "`" in text or "_" in text:
        edits = sorted([*edits, *_emphasis(text)])
    return edits


def _tags(text: str) -> Iterator[tuple[int, int, str]]:
    for tags in paced(_TAGS.finditer(text)):
        start, end = tags.span()
        before, after = text[start - 1 : start], text[end : end + 1]
        next_element = tags[0].startswith("</") and tags[0].count(">") > tags[0].count("</")
        apart = next_element or (before.islower() and after.isupper())
        yield start, end, " " * (apart and before.isalnum() and after.isalnum())


def _emphasis(text: str) -> Iterator[tuple[int, int, str]]:
    for match in paced(_EMPHASIS.finditer(text)):
        start, end = match.span()
        before = text[max(start - 20, 0) : start]
        in_a_name = match["words"].istitle() and " " not in match["words"]
        if (
            _JOINED_BEFORE.search(before)
            or _JOINED_AFTER.match(text, end)
            or (in_a_name and (_NAME_BEFORE.search(before) or _NAME_AFTER.match(text, end)))
        ):
            yield start, match.start("words"), ""
            yield match.end("words"), end, ""


def balanced(source: str, start: int, end: int) -> list[tuple[int, int]]:
    """A range as it can be replaced without leaving half of a pair of tags or marks.

    It takes in the other half where that is next to it, and else leaves its own half out.
    """
    single: list[re.Match[str]] = []
    for mark in paced(_MARK.finditer(source, start, end)):
        if single and _pair(single[-1], mark):
            single.pop()
        else:
            single.append(mark)
    left: list[re.Match[str]] = []
    for mark in paced(reversed(single)):
        after = _MARK.match(source, end)
        if after and _pair(mark, after):
            end = after.end()
        else:
            left.append(mark)
    ranges: list[tuple[int, int]] = []
    for mark in paced(reversed(left)):
        before = None if ranges else [*_MARK.finditer(source, max(start - 220, 0), start)][-1:]
        if before and before[0].end() == start and _pair(before[0], mark):
            start = before[0].start()
        elif mark["name"]:  # A lone asterisk is more likely part of a password.
            ranges.append((start, mark.start()))
            start = mark.end()
    return [(start, end) for start, end in [*ranges, (start, end)] if start < end]


def _pair(first: re.Match[str], second: re.Match[str]) -> bool:
    if not first["name"]:
        return first[0] == second[0]
    same = first["name"].lower() == (second["name"] or "").lower()
    return same and not first["closes"] and bool(second["closes"])
