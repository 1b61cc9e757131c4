"""The allow list: an organisation's own values and phrases, found in any layout."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import phonenumbers
import regex

from twincore_guard._identity import identity, squeeze
from twincore_guard._lexicon import fold, units
from twincore_guard._pacing import paced
from twincore_guard._spans import Span
from twincore_guard._view import normalise

_HEAD = 2
# A line break and an indent are layout. Words further apart are not one phrase.
_WIDEST_GAP = 40
# In these, punctuation is part of the value: j.smith@ and js.mith@ are two people.
_EXACT = frozenset({"EMAIL_ADDRESS", "HANDLE", "IP_ADDRESS", "SECRET"})
# A shorter name, spaced in another way, is often another name.
_SHORTEST_RESPACED = 8
_WRAPPED = re.compile(r"-\r?\n *(?=[a-z])")
_PHONE = re.compile(r"\(?\+?(?:[ ()./-]*\d){7,17}")
_CORE = regex.compile(r"[^\W_](?:.*[^\W_])?", regex.DOTALL)
# What ends a clause or a cell. In "I'm Emma. Mattress is torn", Emma is a customer.
_BREAK = r"(?:[,;:!?|。、]|\.\W|\n *\n)"
_BREAK_AFTER = re.compile(rf"\W*?{_BREAK}")
# The stop after "Dr" or an initial ends nothing.
_BREAK_BEFORE = regex.compile(r"(?:[,;:!?|。、]|\w{4}\.|\n *\n)\W*\Z", regex.REVERSE)


class _Match(NamedTuple):
    start: int
    end: int
    entry: str


class AllowList:
    def __init__(self, values: Sequence[str]) -> None:
        # Each entry, folded, under its letters and digits; and their lengths by how they begin.
        self._entries: dict[str, list[str]] = defaultdict(list)
        self._lengths: dict[str, set[int]] = defaultdict(set)
        self._phones: dict[str, list[str]] = defaultdict(list)
        for entry in {fold(normalise(value).text.strip()) for value in values}:
            if len(letters := squeeze(entry)) >= _HEAD:
                self._entries[letters].append(entry)
                self._lengths[letters[:_HEAD]].add(len(letters))
            if _PHONE.fullmatch(entry):
                self._phones[identity("PHONE_NUMBER", entry)].append(entry)

    def sift(self, text: str, spans: Iterable[Span]) -> list[Span]:
        """Drop what lies within an allowed phrase. What reaches beyond one stays masked whole."""
        spans = list(spans)
        if not spans or not self._entries:
            return spans
        matches = list(self._matches(text))
        starts = [match.start for match in matches]
        reach = list(accumulate((match.end for match in matches), max))

        def is_allowed(span: Span) -> bool:
            core = _CORE.search(text, span.start, span.end, concurrent=False)
            if span.type == "CREDIT_CARD" or core is None:
                return False
            if span.type == "PHONE_NUMBER" and self._has_phone(text[span.start : span.end]):
                return True
            at = bisect_right(starts, core.start()) - 1
            while at >= 0 and reach[at] >= core.end():
                if matches[at].end >= core.end() and _agrees(text, span, matches[at]):
                    return True
                at -= 1
            return False

        return [span for span in paced(spans) if not is_allowed(span)]

    def _matches(self, text: str) -> Iterator[_Match]:
        """Where whole words spell an entry, in order. Only letters and digits are compared."""
        starts: dict[int, int] = {}
        ends: dict[int, int] = {}
        words, size, done = [], 0, 0
        for unit in paced(units(text)):
            gap = " " if unit.start() - done > _WIDEST_GAP else ""
            words.append(gap + fold(unit[0]))
            starts[size + len(gap)] = unit.start()
            size += len(words[-1])
            ends[size] = done = unit.end()
        run = "".join(words)
        for at, start in paced(starts.items()):
            for length in self._lengths.get(run[at : at + _HEAD], ()):
                if at + length in ends:
                    for entry in self._entries.get(run[at : at + length], ()):
                        yield _Match(start, ends[at + length], entry)

    def _has_phone(self, number: str) -> bool:
        """With or without its country's code, but not with another country's."""
        theirs = _country(number)
        entries = self._phones.get(identity("PHONE_NUMBER", number), ())
        return any(not theirs or _country(entry) in (None, theirs) for entry in entries)


def _agrees(text: str, span: Span, match: _Match) -> bool:
    """The letters match. For some types, the punctuation has to agree too."""
    if span.type in _EXACT:
        return "".join(fold(text[span.start : span.end]).split()) in "".join(match.entry.split())
    if span.type == "PERSON" and not _has_its_words(text, span, match):
        return False
    if span.type != "PERSON" or re.search(_BREAK, match.entry):
        return True
    before, after = text[match.start : span.start], text[span.end : match.end]
    return not (_BREAK_BEFORE.match(before) or _BREAK_AFTER.match(after))


def _has_its_words(text: str, span: Span, match: _Match) -> bool:
    """Allowing Alexa must not shield "give Alex a call", nor Lina a customer called Li Na."""
    said = fold(_WRAPPED.sub("", text[match.start : match.end]))
    words = [word[0] for word in units(said)]
    if words == [word[0] for word in units(match.entry)]:
        return True
    is_whole = span.start <= match.start and match.end <= span.end
    return is_whole and sum(map(len, words)) >= _SHORTEST_RESPACED


def _country(number: str) -> int | None:
    if not number.startswith(("+", "(+", "00")):
        return None
    try:
        return phonenumbers.parse("+" + number.lstrip("(+0")).country_code
    except phonenumbers.NumberParseException:
        return None
