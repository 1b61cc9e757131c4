"""One scanned string, and the last word on what is masked in it."""

from collections.abc import Callable, Iterable
from typing import Any

from twincore_guard._allowing import AllowList
from twincore_guard._categories import categories
from twincore_guard._known import Known, Letters
from twincore_guard._pacing import paced
from twincore_guard._spans import Found, Span, carve, cover, join
from twincore_guard._view import View

# A plain "de" or "van" also stands between two people.
_PARTICLES = (" d'", " o'", " van der ", " van den ")


class Reading:
    def __init__(self, source: str, view: View, found: Found, allowed: AllowList) -> None:
        self.source = source
        self.text = view.text
        self.spans = allowed.sift(view.text, found.spans)
        self._view = view
        self.found = found
        self._allowed = allowed
        self._letters = Letters(view.text)

    def categories(self) -> set[str]:
        return categories(self.text)

    def values(self) -> set[tuple[str, str]]:
        """What was found, each with its type."""
        return {(span.type, self.text[span.start : span.end]) for span in self.spans}

    def conclude(self, books: Iterable[Known], rank: Callable[[Span], Any]) -> list[Span]:
        """What was found and what is already known, as ranges of the source."""
        spans = self.spans
        found = cover(len(self.text), (span[:2] for span in spans))
        hints = self.found.hints
        known = [span for book in books for span in book.find(self._letters, found, hints)]
        if known := self._allowed.sift(self.text, known):
            taken = cover(len(self.text), self.found.tokens)
            spans = carve(self.text, join(spans + known), rank, taken)
        placed: list[Span] = []
        for span in paced(self._whole_names(spans)):
            start, end = self._view.source_range(span.start, span.end)
            # One character of the source can unfold into several, and two spans may share it.
            start = max(start, placed[-1].end if placed else 0)
            if start < end:
                placed.append(span._replace(start=start, end=end))
        return placed

    def _whole_names(self, spans: list[Span]) -> list[Span]:
        whole: list[Span] = []
        for span in paced(spans):
            last = whole[-1] if whole else None
            if last and last.type == span.type == "PERSON" and self._is_one_name(last, span):
                whole[-1] = last._replace(end=span.end)
            else:
                whole.append(span)
        return whole

    def _is_one_name(self, first: Span, second: Span) -> bool:
        """A first name that was known and a surname that was found, or two around a particle."""
        gap = self.text[first.end : second.start]
        return gap in _PARTICLES or (gap in (" ", "-") and first.score != second.score)
