"""Read a text's structure: its headings, and the paragraphs, tables and code under each."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from twincore_encoders import pause

Span = tuple[int, int]

_LINE = re.compile(r"[^\s\ufeff](?:[^\r\n]*\S)?")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n|\r\r")
_FENCE = re.compile(r"`{3,}+(?!.*`)|~{3,}")
_MARKDOWN = re.compile(r"(#{1,6})(?:\s+|(?<=##)(?=[^\x00-\x7f]))(?=\S)")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[-:|\s]+")
_BOLD = re.compile(r"\*\*([^*]+)\*\*[:：]?")
_TITLE = re.compile(r"[\w《].*(?<![:：?？])")
_CAPITALS = re.compile(
    r"(?=(?:[^A-ZÀ-Þ]*+[A-ZÀ-Þ]){3})[A-ZÀ-Þ][A-ZÀ-Þ &/'’(),-]+(?: \d{1,2})?[:?]?"
)
_HAN_NUMBER = r"[一二三四五六七八九十百千零〇两\d]{1,8}"
# Headings that no markup shows. Each style is a level, and a document sets their order.
_STYLES = {
    "part": rf"第{_HAN_NUMBER}(?:[编篇卷]|部分)|(?:Part|PART) [\dIVX]+\b",
    "chapter": rf"第{_HAN_NUMBER}章|(?:Chapter|CHAPTER) [\dIVX]+\b",
    "section": rf"第{_HAN_NUMBER}节|(?:Section|SECTION) [\dIVX]+\b",
    "article": rf"第{_HAN_NUMBER}条|(?:Article|ARTICLE|§) ?[\dIVX]+\b",
    "han": r"[一二三四五六七八九十]{1,3}[、．]",
    "bracket": r"[（(][一二三四五六七八九十]{1,3}[）)]",
    "label": r"【[^】]+】$",
    "number": r"\d{1,2}(?:(?:\.\d{1,2}){1,4}\.?\s|\.\s|[、．]|\s(?=[A-Z]))\s*[^\W\d]",
}
_NUMBERED = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _STYLES.items()))
_DECIMAL_PARTS = re.compile(r"\d{1,2}(?:\.\d{1,2}){0,4}")
_ENDS_AS_PROSE = tuple(".,;!。，；！")
# In bytes.
_LONGEST_UNMARKED, _LONGEST_HEADING = 90, 300


class Block(NamedTuple):
    """A paragraph, a list, a table or a fence, or a heading that has nothing under it."""

    start: int
    end: int
    headings: tuple[Span, ...]  # outermost first
    header: Span | None = None  # a table's first row


class _Heading(NamedTuple):
    level: int | str  # Markdown's, or the name of a style
    title: Span
    lines: int = 1


def blocks(text: str) -> Iterator[Block]:
    """In order. Whatever is not in a block is white space, or a heading that a block carries."""
    lines = _Lines(text)
    path: list[_Heading] = []
    bare: Block | None = None
    at = 0
    while at < len(lines.spans):
        if at % 256 == 0:
            pause()
        start = lines.spans[at][0]
        if heading := lines.heading(at):
            above = _above(path, heading)
            if bare and len(above) < len(path):
                yield bare
            path, at = [*above, heading], at + heading.lines
            bare = Block(start, lines.spans[at - 1][1], tuple(one.title for one in path))
            continue
        header = lines.spans[at] if lines.opens_table(at) else None
        at, bare = lines.end_of_block(at), None
        yield Block(start, lines.spans[at - 1][1], tuple(one.title for one in path), header)
    if bare:
        yield bare


def _above(path: list[_Heading], heading: _Heading) -> list[_Heading]:
    """The headings that this one stands under."""
    level = heading.level
    if isinstance(level, int):
        return [one for one in path if isinstance(one.level, int) and one.level < level]
    levels = [one.level for one in path]
    if level in levels:
        return path[: levels.index(level)]
    return [one for one in path if one.level != "bold"]


class _Lines:
    """The lines that are not blank, without the space around them."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.spans = [match.span() for match in _LINE.finditer(text)]
        self._lines = [*(text[start:end] for start, end in self.spans), ""]

    def _follows_gap(self, at: int) -> bool:
        if not 0 < at < len(self.spans):
            return True
        return bool(_BLANK_LINE.search(self._text, self.spans[at - 1][1], self.spans[at][0]))

    def opens_table(self, at: int) -> bool:
        return "|" in self._lines[at] and bool(_TABLE_RULE.fullmatch(self._lines[at + 1]))

    def end_of_block(self, at: int) -> int:
        """The line after the block that starts here."""
        last = len(self.spans)
        if fence := _FENCE.match(self._lines[at]):
            for end in range(at + 1, last):
                if self._lines[end].startswith(fence[0]) and not self._lines[end].strip("`~"):
                    return end + 1
            return last
        is_table = self.opens_table(at)
        for end in range(at + 1, last):
            line = self._lines[end]
            if self._follows_gap(end) or _FENCE.match(line) or self.heading(end):
                return end
            if "|" not in line if is_table else self.opens_table(end):
                return end
        return last

    def heading(self, at: int) -> _Heading | None:
        line, (start, end) = self._lines[at], self.spans[at]
        size = len(line[: _LONGEST_HEADING + 1].encode())
        if size > _LONGEST_HEADING:
            return None
        # Indented, it is a comment in a piece of code.
        if (marks := _MARKDOWN.match(line)) and not self._text.endswith(("    ", "\t"), 0, start):
            title = re.sub(r"\s#+$", "", line[marks.end() :]).rstrip()
            return _Heading(len(marks[1]), (start + marks.end(), start + marks.end() + len(title)))
        if line.endswith(_ENDS_AS_PROSE) or _FENCE.match(line):
            return None
        alone, below = self._follows_gap(at), self._lines[at + 1]
        if alone and _UNDERLINE.fullmatch(below) and not self._follows_gap(at + 1):
            return _Heading(1 if below[0] == "=" else 2, (start, end), 2)
        if size > _LONGEST_UNMARKED or not below:
            return None
        if alone and (bold := _BOLD.fullmatch(line)):
            return _Heading("bold", (start + bold.start(1), start + bold.end(1)))
        if style := _style(line):
            # Beside the number before or after its own, it is an item of a list.
            ends_list = alone and not self._follows_gap(at - 1)
            goes_on = not ends_list and _counts_on(self._lines[at - 1], line)
            is_item = goes_on or _counts_on(line, below)
            return None if is_item else _Heading(style, (start, end))
        # A first line that stands apart, and is no sentence, is a title.
        is_title = at == 0 and self._follows_gap(1) and _TITLE.fullmatch(line)
        if is_title:
            return _Heading(1, (start, end))
        # Several lines of capitals together are a notice or an address.
        apart = alone and (self._follows_gap(at + 1) or not below.isupper())
        return _Heading("capitals", (start, end)) if apart and _CAPITALS.fullmatch(line) else None


def _counts_on(first: str, second: str) -> bool:
    if _style(first) != _style(second):
        return False
    before, after = (_DECIMAL_PARTS.match(line) for line in (first, second))
    if not (before and after):
        return True
    return int(after[0].rpartition(".")[2]) - int(before[0].rpartition(".")[2]) in (0, 1)


def _style(line: str) -> str | None:
    if not (match := _NUMBERED.match(line)):
        return None
    number = _DECIMAL_PARTS.match(line)
    return f"{match.lastgroup}{number[0].count('.') if number else ''}"
