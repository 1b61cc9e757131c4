"""A value in JSON, a table or SQL, and the text that its quotes hold."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from twincore_guard._view import View, unescaped

_ESCAPE = re.compile(
    r"\\u[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}|\\u[\da-fA-F]{4}"
    r"""|\\U000[\da-fA-F]{5}|\\x[\da-fA-F]{2}|\\[nrtbf"'/\\]""",
    re.ASCII,
)


def pieces(pattern: re.Pattern[str], text: str, at: int, limit: int) -> Iterator[re.Match[str]]:
    """Matches that follow one another with nothing between."""
    while piece := pattern.match(text, at, limit):
        yield piece
        at = piece.end()


class Value(NamedTuple):
    """The range is without the quotes. A key or a header is a value with no label."""

    start: int
    end: int
    label: str = ""
    # The quote around it; and whether a quote inside is doubled, or else follows a backslash.
    quote: str = ""
    doubles: bool = False
    # For a number: the quote that a token in its place needs.
    needs: str = ""
    # The label does not stand just before it, so the patterns do not see the two together.
    apart: bool = False
    header: bool = False

    def inside(self, text: str) -> View:
        held = text[self.start : self.end]
        if not self.quote:
            return View(held, ())
        if self.doubles:
            return View(held, ((*m.span(), self.quote) for m in re.finditer(2 * self.quote, held)))
        return View(held, ((*m.span(), _plain(m[0])) for m in _ESCAPE.finditer(held)))

    def escape(self, text: str) -> str:
        if not self.quote:
            return text
        if self.doubles:
            return text.replace(self.quote, 2 * self.quote)
        return text.replace("\\", r"\\").replace(self.quote, "\\" + self.quote)


def _plain(escape: str) -> str:
    return "\\" if escape == r"\\" else unescaped(escape)
