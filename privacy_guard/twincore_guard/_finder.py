"""Find what is personal in one string."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence

from twincore_encoders import pause
from twincore_guard._breaks import wrapped_numbers
from twincore_guard._decoding import AMONG_TOKENS, hinted, leaves_doubt, names
from twincore_guard._fields import is_plain_key
from twincore_guard._labelled import labelled, lead_in, without_things
from twincore_guard._lexicon import simplified
from twincore_guard._names import NameModel
from twincore_guard._pacing import paced
from twincore_guard._rows import within_rows
from twincore_guard._rules import is_secret_field
from twincore_guard._spans import Found, Span, carve, cover, join
from twincore_guard._speakers import has_only_role_words, is_role
from twincore_guard._streets import NUMBER, addresses
from twincore_guard._thresholds import is_ruled_out
from twincore_guard._values import Value
from twincore_guard._view import HIDDEN, View
from twincore_guard.tokens import parse, pattern

# Masking brings a label and a number closer, so the patterns read their own output again.
_ROUNDS = 3
# A longer text nearly always holds a doubtful word, and would cost twice the time.
_LONGEST_REREAD = 4000
# The model learned the mask as standing for these. Any other type it reads as a number.
_NAMING = ("PERSON", "HANDLE", "STREET_ADDRESS")
_DIGIT = re.compile(r"\d")
_ADDRESSEE = re.compile(r"\D{8,}[,\n] ?")
_LETTER = re.compile(r"[^\W\d_]")
# UUIDs, hashes and random strings, in which the model would see names and house numbers.
_MACHINE_ID = re.compile(
    r"(?<![a-z\d])(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
    r"|(?=(?:[a-z]{0,20}+\d{1,20}+(?=[a-z])){2})[a-z\d]{7,}+)",
    re.ASCII | re.IGNORECASE,
)

Recognizer = Callable[[str], Iterable[Span]]


class Finder:
    def __init__(
        self, model: NameModel, recognizers: Sequence[Recognizer], actions: Mapping[str, str]
    ) -> None:
        self._model = model
        self._recognizers = recognizers
        self._actions = actions
        # Six digits are more than a vault needs, and too few to smuggle a number in.
        self._token = re.compile(pattern("|".join(actions), r"[1-9]\d{0,5}", or_bare=True))

    def rank(self, span: Span) -> tuple[bool, bool, float, int]:
        """In an overlap, a refusal is never lost and a kept type never shields another."""
        action = self._actions[span.type]
        return action == "refuse", action != "keep", span.score, span.end - span.start

    def patterns(self, text: str) -> list[Span]:
        return [span for recognize in self._recognizers for span in paced(recognize(text))]

    def find(
        self, text: str, label: str, values: Sequence[Value], *, speaker: bool, key: bool = False
    ) -> Found:
        """`label` says what the text is, as a metadata key does. It is read but not searched.

        `values` are those of the JSON, tables and SQL in the text, which have their own labels.
        """
        lead = lead_in(label) if label else ""
        shift, size = len(lead), len(text)
        values = [v._replace(start=v.start + shift, end=v.end + shift) for v in paced(values)]
        values += [Value(shift, shift + size, label)] * bool(label)
        whole = f'{lead}{text}"' if label else text
        tokens = [match.span() for match in self._token.finditer(whole)]
        sure = [*labelled(whole, values, self.patterns), *wrapped_numbers(whole, self.patterns)]
        spans = self._settle(whole, tokens, self._merge(whole, tokens, sure) if sure else [])
        hints: set[int] = set()
        if label and is_secret_field(label) and any(map(str.isalnum, text)):
            secret = Span(len(lead), len(lead) + len(text), "SECRET", 1.0)
            spans = self._merge(whole, tokens, [*spans, secret])
        elif speaker and not is_role(text):
            rest = [Span(0, len(text), "PERSON", 0.3)] if _LETTER.search(text) else []
            spans = self._merge(whole, tokens, spans + rest)
        elif not (
            (speaker and has_only_role_words(text))
            or (key and is_plain_key(text))
            or (not spans and _is_plain_field(whole, label, len(lead), len(text)))
        ):
            spans = self._add_names(whole, values, tokens, spans, hints, len(lead))
        spans = without_things(whole, values, spans, sure)
        inside = (
            span._replace(start=max(span.start - shift, 0), end=min(span.end - shift, size))
            for span in paced(spans)
        )
        return Found(
            tuple(span for span in inside if span.start < span.end),
            tuple((start - shift, end - shift) for start, end in tokens if start >= shift),
            frozenset(start - shift for start in hints),
        )

    def _settle(self, text: str, tokens: list[tuple[int, int]], spans: list[Span]) -> list[Span]:
        for _ in range(_ROUNDS):
            masked = sorted([*tokens, *(span[:2] for span in spans)])
            view = View(text, ((start, end, HIDDEN) for start, end in masked))
            more = _in_source(view, self.patterns(view.text))
            if not more:
                break
            spans = sorted(spans + carve(text, join(more), self.rank, cover(len(text), masked)))
        return spans

    def _add_names(
        self,
        text: str,
        values: Sequence[Value],
        tokens: list[tuple[int, int]],
        spans: list[Span],
        hints: set[int],
        lead: int,
    ) -> list[Span]:
        for again in range(_ROUNDS):
            # An address stays in sight, so that the model can find the rest of it.
            hidden = [span[:3] for span in spans if again or span.type != "STREET_ADDRESS"]
            hidden += [(start, end, parse(text[start:end])[0]) for start, end in tokens]
            view = _for_the_model(text, hidden)
            letter = _LETTER.search(view.text[::-1])
            if not letter or view.source_range(0, len(view.text) - letter.start())[1] <= lead:
                break
            seen = simplified(view.text)
            guesses = self._model.read(seen)
            if not again:
                hints.update(view.source_range(g.start, g.end)[0] for g in hinted(seen, guesses))
            floor = AMONG_TOKENS if tokens or again else 0
            found = [*addresses(seen, guesses, floor), *names(seen, guesses, floor)]
            if not found:
                break
            more = _without_addressees(text, _in_source(view, found), spans)
            more = self._around_phones(text, within_rows(text, values, more), spans)
            spans = self._merge(text, tokens, spans + more)
            spans = self._settle(text, tokens, spans)
            # A mask changes how the model reads the words around it. What it would find in the
            # masked text has to be found now.
            if len(text) > _LONGEST_REREAD or not leaves_doubt(guesses, found):
                break
        return spans

    def _around_phones(self, text: str, found: list[Span], spans: list[Span]) -> list[Span]:
        """The model reads a masked phone as a short number, and may take that for a postcode."""
        phones = [span[:2] for span in spans if span.type == "PHONE_NUMBER"]
        if not phones or self._actions["PHONE_NUMBER"] in ("keep", "partial"):
            return found
        streets = [span for span in found if span.type == "STREET_ADDRESS"]
        rest = [span for span in found if span.type != "STREET_ADDRESS"]
        return rest + carve(text, streets, self.rank, cover(len(text), phones))

    def _merge(self, text: str, tokens: list[tuple[int, int]], spans: list[Span]) -> list[Span]:
        return carve(text, join(spans), self.rank, cover(len(text), tokens))


def _for_the_model(text: str, hidden: list[tuple[int, int, str]]) -> View:
    pause()
    if _DIGIT.search(text) and (ids := [m.span() for m in paced(_MACHINE_ID.finditer(text))]):
        taken = cover(len(text), (span[:2] for span in hidden))
        hidden = hidden + [(start, end, "") for start, end in ids if not any(taken[start:end])]
    edits = ((a, b, HIDDEN if kind in _NAMING else NUMBER) for a, b, kind in sorted(hidden))
    return View(text, edits)


def _without_addressees(text: str, found: list[Span], spans: list[Span]) -> list[Span]:
    """The model may start an address at the firm before the street that a pattern found."""
    streets = [span.start for span in spans if span.type == "STREET_ADDRESS"]

    def trimmed(span: Span) -> Span:
        at = bisect_right(streets, span.start)
        if span.type == "STREET_ADDRESS" and at < len(streets) and streets[at] < span.end:
            return (
                span._replace(start=streets[at])
                if _ADDRESSEE.fullmatch(text, span.start, streets[at])
                else span
            )
        return span

    return list(map(trimmed, found))


def _in_source(view: View, spans: Iterable[Span]) -> list[Span]:
    return [
        Span(*view.source_range(span.start, span.end), span.type, span.score)
        for span in paced(spans)
    ]


def _is_plain_field(whole: str, label: str, start: int, size: int) -> bool:
    """A value that the dictionaries settle. A label that may be a name would be masked first."""
    plain = is_plain_key(label.lower().replace(" ", "_")) or is_ruled_out(label, 0, len(label))
    return plain and is_ruled_out(whole, start, start + size)
