"""What a journal's file holds once a crash has been at it. This does no I/O, and trusts no line."""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

# Where a line's signature ends and its text begins. Inside the text, quotes would be escaped.
_SEAM = re.compile(rb'== \{"epoch": ')
_BEFORE_SEAM = 86
_SHAPE = re.compile(rb"[!-~]+ (\{.*\})\r?\n?")


@dataclass
class Contents:
    # Lines 1, 2, 3 and so on, each once.
    lines: list[bytes] = field(default_factory=list)
    # Whatever follows them.
    tail: bytearray = field(default_factory=bytearray)
    # Whole lines that are out of place, with the numbers that they claim.
    strays: list[tuple[int, bytes]] = field(default_factory=list)

    def last_begun(self, epoch: str) -> int:
        """The highest number that the remains of a line in the tail still show."""
        opening = re.escape(json.dumps({"epoch": epoch})[:-1].encode())
        numbers = re.findall(opening + rb', "number": (\d{1,18}),', self.tail)
        return max(map(int, numbers), default=0)


def parse(content: bytes) -> Contents:
    """The lines may start again from 1, as earlier releases wrote them after a torn tail."""
    found = Contents()
    previous = 0
    for piece in _pieces(content):
        number, line = _number(piece), piece.rstrip(b"\r\n") + b"\n"
        if number is None:
            found.tail += piece
            continue
        repeats = number > 0 and found.lines[number - 1 : number] == [line]
        in_turn = number == 1 or (number == previous + 1 and not found.tail)
        if in_turn and (repeats or number == len(found.lines) + 1):
            found.lines += [] if repeats else [line]
            found.tail.clear()
            previous = number
        else:
            found.tail += piece
            found.strays += [] if repeats else [(number, line)]
    return found


def _pieces(content: bytes) -> Iterator[bytes]:
    """Cut after each newline, and before a line that was written straight after torn bytes."""
    for line in io.BytesIO(content):
        starts = (seam.start() - _BEFORE_SEAM for seam in _SEAM.finditer(line, _BEFORE_SEAM + 1))
        for start, end in pairwise((0, *starts, len(line))):
            yield line[start:end]


def _number(piece: bytes) -> int | None:
    """None unless it has the form of a whole line, which torn bytes do not have by chance."""
    shaped = _SHAPE.fullmatch(piece)
    try:
        return int(json.loads(shaped[1])["number"]) if shaped else None
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return None
