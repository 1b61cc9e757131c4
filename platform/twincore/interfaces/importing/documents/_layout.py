"""From characters on a page to lines, paragraphs, lists and headings.

A line that was wrapped is joined to the next, so that the guard sees a name or a number whole.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

Char = dict[str, Any]

HAN = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef"
RAISED = str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")
_BESIDE_HAN = re.compile(f"[{HAN}]")
_FIRST_WORD = re.compile(f"[{HAN}]{{1,2}}|[^ {HAN}]*")
# Ligatures, and the radicals that some fonts give for the characters that look like them.
_LOOKALIKES = re.compile("[\ufb00-\ufb06\u2f00-\u2fdf\xa0]")
_BULLET = re.compile("^[•◦▪■●○‣\ue000-\uf8ff] ?")
_ITEM = re.compile(r"[-–*] |\(?\d{1,2}[.)] |\d{1,2}、|（.{1,3}）")
_ENDED = re.compile("[.!?:;。！？：；][\"'”’)）]?$")
_COLUMN = " | "
_LONGEST_HEADING = 200
_BREAK = "\xad"  # a hyphen at the end of a line, which may or may not belong to the word


@dataclass
class Line:
    text: str
    left: float = 0
    right: float = 0
    bottom: float = 0
    size: float = 0
    bold: bool = False
    in_margin: bool = False
    cells: tuple["Line", ...] = ()  # its parts, if it has gaps wider than a space


def lines_of(chars: Iterable[Char]) -> Iterator[Line]:
    run: list[Char] = []
    turned = []  # such as a watermark, whose characters each stand at another height
    for char in chars:
        if abs(char["matrix"][1]) > abs(char["matrix"][0]) / 10:
            turned.append(_drawn(char))
            continue
        if (
            run
            and abs(char["bottom"] - run[-1]["bottom"]) > max(char["size"], run[-1]["size"]) * 0.6
        ):
            yield from _line(run)
            run = []
        run.append(char)
    yield from _line(run)
    if text := "".join(turned).strip():
        yield Line(text, in_margin=True)


def _drawn(char: Char) -> str:
    text = re.sub(r"^\(cid:\d+\)$|[\0\ud800-\udfff]", "\ufffd", char["text"])
    return _LOOKALIKES.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)


def _line(chars: list[Char], *, is_cell: bool = False) -> Iterator[Line]:
    inked = [char for char in chars if char["text"].strip()]
    if not inked:
        return
    size = Counter(round(char["size"] * 2) / 2 for char in inked).most_common(1)[0][0]
    base = max(char["bottom"] for char in inked if abs(char["size"] - size) <= 0.25)
    parts = [_drawn(chars[0])]
    for before, char in pairwise(chars):
        text, gap = _drawn(char), char["x0"] - before["x1"]
        if char["text"] == before["text"] and abs(char["x0"] - before["x0"]) < size / 10:
            continue  # drawn again to look bold
        if gap > 2.5 * size:
            parts.append(_COLUMN)
        elif gap > size * (0.6 if _BESIDE_HAN.search(parts[-1] + text) else 0.15):
            parts.append(" ")
        # Or a price and its footnote would be one number.
        is_raised = char["size"] < 0.9 * size and base - char["bottom"] > 0.2 * size
        parts.append(text.translate(RAISED) if is_raised else text)
    text = _BULLET.sub("- ", " ".join("".join(parts).split()))
    text = re.sub(r"^(-|[\d.()]{1,8}[.)]) \| ", r"\1 ", text)  # a tab after a list's mark
    bold = all(re.search("bold|black", char["fontname"], re.IGNORECASE) for char in inked)
    cuts = [n for n in range(1, len(chars)) if chars[n]["x0"] - chars[n - 1]["x1"] > size * 0.7]
    runs = pairwise([0, *cuts, len(chars)] if cuts and not is_cell else [])
    cells = tuple(cell for start, end in runs for cell in _line(chars[start:end], is_cell=True))
    left, right, bottom = inked[0]["x0"], inked[-1]["x1"], inked[-1]["bottom"]
    yield Line(text, left, right, bottom, size, bold, cells=cells)


def joined(lines: Iterable[Line]) -> str:
    """Lines that were wrapped, as one."""
    parts: list[str] = []
    for line in lines:
        if parts:
            end, start = parts[-1][-2:], line.text[0]
            glued = _BESIDE_HAN.search(end[-1] + start) or re.fullmatch(r"\S[-/@]", end)
            if end[0].isalpha() and end[-1] in "-\xad" and start.islower():
                parts[-1] = parts[-1][:-1] + _BREAK
            elif not glued:
                parts.append(" ")
        parts.append(line.text)
    return "".join(parts)


def markdown(lines: list[Line], after: list[str]) -> str:
    """Text larger than most of it is a heading, and so is a short bold line that stands alone."""
    sizes: Counter[float] = Counter()
    for line in lines:
        sizes[line.size] += len(line.text) if line.size else 0
    body = sizes.most_common(1)[0][0] if sizes else 0
    larger = sorted((size for size in sizes if size > body * 1.08), reverse=True)
    parts = []
    for block in _blocks(lines, body):
        whole, first = joined(block), block[0]
        short = len(whole) <= _LONGEST_HEADING and _COLUMN not in whole
        if short and first.size in larger:
            parts.append(f"{'#' * min(larger.index(first.size) + 1, 6)} {whole}")
        elif short and all(line.bold for line in block) and not whole.endswith((".", "。")):
            parts.append(f"{'#' * min(len(larger) + 1, 6)} {whole}")
        else:
            parts.append("\n".join(map(joined, _unwrapped(block))))
    return _unbroken("\n\n".join(parts + after))


def _unbroken(text: str) -> str:
    """A word loses the hyphen of a line's end if the document has it elsewhere without one."""
    words = set(re.findall(r"\w+", text.lower()))

    def mend(broken: re.Match[str]) -> str:
        whole = broken[0].replace(_BREAK, "")
        return whole if whole.lower() in words else broken[0].replace(_BREAK, "-")

    return re.sub(rf"\b\w+(?:{_BREAK}\w+)+", mend, text)


def _blocks(lines: list[Line], body: float) -> Iterator[list[Line]]:
    """Runs of lines in one size, with no more space between them than is usual."""
    steps = Counter(
        round(below.bottom - above.bottom)
        for above, below in pairwise(lines)
        if above.size == below.size == body and body < below.bottom - above.bottom < 2.6 * body
    )
    usual = min((step for step, n in steps.items() if n * 8 >= steps.total()), default=0)
    leading = max(1.3, usual / body if body else 0)
    block = lines[:1]
    for above, below in pairwise(lines):
        step = below.bottom - above.bottom
        # A step upward is a new column or page, and a sentence may run on over it.
        near = step <= leading * below.size * 1.15 if step > 0 else not _ENDED.search(above.text)
        after_heading = all(line.bold for line in block) and not below.bold
        if not (near and above.size == below.size > 0) or after_heading:
            yield block
            block = []
        block.append(below)
    if block:
        yield block


def _unwrapped(block: list[Line]) -> Iterator[list[Line]]:
    """A line was wrapped if the next one's first word would not have fitted on it."""
    width = max(line.right - line.left for line in block)
    run = block[:1]
    for above, below in pairwise(block):
        word = _FIRST_WORD.match(below.text)
        needed = (len(word[0]) if word else 0) * below.size * 0.7 + 4 * below.size
        full = above.right - above.left + needed > width > 12 * below.size
        listed = _ITEM.match(below.text) and (
            below.text[0] == "-" or _ENDED.search(above.text) or _ITEM.match(run[0].text)
        )
        if not full or listed or _COLUMN in above.text or _COLUMN in below.text:
            yield run
            run = []
        run.append(below)
    yield run
