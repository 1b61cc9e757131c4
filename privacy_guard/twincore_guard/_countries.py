"""Presidio's country recognizers. Importing Presidio takes seconds, so import this late.

Many of their patterns match any number of the right length, and one such number in ten passes a
checksum. Presidio tells them apart by the words nearby, with a language model. Here a match needs
one of those words before it, unless its form alone is telling.
"""

from collections.abc import Iterator
from functools import cache

import regex
from presidio_analyzer import PatternRecognizer, predefined_recognizers

from twincore_encoders import pause
from twincore_guard._errors import PolicyError
from twincore_guard._recognizers import with_strict_patterns
from twincore_guard._spans import Span
from twincore_guard._view import HIDDEN

# Above the built-in documents', so that the action for the country's type applies.
_SCORE = 0.93
# Below a card's, which must never reach a vault under another name.
_SCORE_IF_CARD = 0.79
_CARD_LIKE = regex.compile(r"[2-6](?:[ .-]?[0-9]){12}")
_CARD_REACH = 24
# Presidio's score for a pattern that it calls medium or strong. A valid checksum scores 1.
_TELLING = 0.5
_LABEL_REACH = 48
# Among Presidio's context words are "us" and "id".
_SHORTEST_LABEL = 3
# Some patterns look ahead to the end of the text, so a long one is read in overlapping pieces.
_PIECE = 1000
_OVERLAP = 100
_DIGIT = regex.compile(r"[0-9]")
# As in a timestamp, where "14T06" looks like a Turkish plate.
_JOINED_BEFORE = regex.compile(r"(?<=\d[-:/.])")
_JOINED_AFTER = regex.compile(r"[-:/.]\d")
# The patterns' \b would not hold next to these.
_OTHER_SCRIPT = regex.compile(r"[^\W\p{Latin}0-9_]")


@cache
def shipped() -> dict[str, PatternRecognizer]:
    """By the type that each finds. They are patterns and checksums, with no model or service."""
    made = (
        each()  # type: ignore[call-arg]  # each has its own default entity
        for each in vars(predefined_recognizers).values()
        if isinstance(each, type)
        and issubclass(each, PatternRecognizer)
        and ".country_specific." in each.__module__
    )
    return {recognizer.supported_entities[0]: recognizer for recognizer in made}


class Country:
    def __init__(self, kind: str) -> None:
        if kind not in shipped():
            raise PolicyError(f"Presidio has no country recognizer for {kind!r}.")
        self._kind = kind
        self._inner = with_strict_patterns(shipped()[kind])
        words = [w for w in self._inner.context if len(w) >= _SHORTEST_LABEL or not w.isascii()]
        labels = "|".join(regex.escape(word).replace(r"\ ", "[ _-]?") for word in words)
        self._label = regex.compile(rf"(?<!\p{{Latin}})(?:{labels})s?(?!\p{{Latin}})", regex.I)

    def __call__(self, text: str) -> Iterator[Span]:
        for at in range(0, len(text), _PIECE):
            first, last = max(at - _OVERLAP, 0), at + _PIECE + _OVERLAP
            if not _DIGIT.search(text, first, last, concurrent=False):
                continue
            pause()
            piece = _OTHER_SCRIPT.sub(HIDDEN, text[first:last], concurrent=False)
            for result in self._inner.analyze(piece, [self._kind], None):
                start, end = first + result.start, first + result.end
                if at <= start < at + _PIECE and self._stands(text, start, end, result.score):
                    yield Span(start, end, self._kind, _score(text, start, end))

    def _stands(self, text: str, start: int, end: int, score: float) -> bool:
        value = text[start:end]
        if not _DIGIT.search(value):
            return False
        # Capitals among the digits. The patterns ignore case, and would match "at 10 am" too.
        is_part = _JOINED_BEFORE.match(text, start) or _JOINED_AFTER.match(text, end)
        if score >= _TELLING and value.isupper() and not is_part:
            return True
        return self._label.search(text, max(start - _LABEL_REACH, 0), end) is not None


def _score(text: str, start: int, end: int) -> float:
    near = _CARD_LIKE.finditer(
        text, max(start - _CARD_REACH, 0), end + _CARD_REACH, overlapped=True
    )
    return _SCORE_IF_CARD if any(m.start() < end and start < m.end() for m in near) else _SCORE
