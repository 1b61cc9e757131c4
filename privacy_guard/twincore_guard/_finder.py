"""Find what is personal in one string."""

import re
from collections.abc import Iterable, Mapping, Sequence

import regex
from presidio_analyzer import EntityRecognizer

from twincore_encoders import pause
from twincore_guard._decoding import AMONG_TOKENS, HINT, NUMBER, decode, is_ruled_out, leaves_doubt
from twincore_guard._fields import is_plain_key
from twincore_guard._lexicon import COMMON, GIVEN, THING, flags
from twincore_guard._names import NameModel
from twincore_guard._pacing import paced
from twincore_guard._rules import is_secret_field
from twincore_guard._spans import Found, Span, carve, cover, join
from twincore_guard._view import HIDDEN, View

# Masking brings a label and a number closer, so the patterns read their own output again.
_ROUNDS = 3
# A longer text nearly always holds a doubtful word, and would cost twice the time.
_LONGEST_REREAD = 4000
# The model learned the mask as standing for these. Any other type it reads as a number.
_NAMING = ("PERSON", "HANDLE", "STREET_ADDRESS")
_DIGIT = re.compile(r"\d")
_LETTER = re.compile(r"[^\W\d_]")
# UUIDs, hashes and random strings, in which the model would see names and house numbers.
_MACHINE_ID = re.compile(
    r"(?<![a-z\d])(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
    r"|(?=(?:[a-z]{0,20}+\d{1,20}+(?=[a-z])){2})[a-z\d]{7,}+)",
    re.ASCII | re.IGNORECASE,
)
_CHINESE_ROLES = "用户|助手|助理|系统|客服|客户|顾客|机器人|工具|智能|我"
_ROLE = re.compile(
    r"user|assistant|system|tool|function|human|ai|llm|gpt|chatgpt|(?:chat)?bot|agent|model"
    rf"|speaker|\d{{1,4}}|[a-z]|claude|{_CHINESE_ROLES}",
    re.IGNORECASE,
)
_SPEAKER_WORD = regex.compile(
    rf"{_CHINESE_ROLES}|(?:(?!{_CHINESE_ROLES})\p{{Han}})+|[^\W\d_\p{{Han}}]+|\d+"
)


class Finder:
    def __init__(
        self, model: NameModel, recognizers: Sequence[EntityRecognizer], actions: Mapping[str, str]
    ) -> None:
        self._model = model
        self._recognizers = recognizers
        self._actions = actions
        # Six digits are more than a vault needs, and too few to smuggle a number in.
        self._token = re.compile(rf"<(?:{'|'.join(actions)})(?:_[1-9]\d{{0,5}})?>")

    def rank(self, span: Span) -> tuple[bool, bool, float, int]:
        """In an overlap, a refusal is never lost and a kept type never shields another."""
        action = self._actions[span.type]
        return action == "refuse", action != "keep", span.score, span.end - span.start

    def patterns(self, text: str) -> list[Span]:
        return [
            Span(result.start, result.end, result.entity_type, result.score)
            for recognizer in self._recognizers
            for result in paced(recognizer.analyze(text, recognizer.supported_entities, None))  # type: ignore[arg-type]
        ]

    def find(
        self, text: str, label: str = "", *, speaker: bool = False, key: bool = False
    ) -> Found:
        """`label` says what the text is, as a metadata key does. It is read but not searched."""
        lead = f'{label}: "' if label else ""
        whole = f'{lead}{text}"' if label else text
        tokens = [match.span() for match in self._token.finditer(whole)]
        spans = self._settle(whole, tokens, [])
        hints: set[int] = set()
        if label and is_secret_field(label) and any(map(str.isalnum, text)):
            secret = Span(len(lead), len(lead) + len(text), "SECRET", 1.0)
            spans = self._merge(whole, tokens, [*spans, secret])
        elif speaker and not _is_role(text):
            rest = [Span(0, len(text), "PERSON", 0.3)] if _LETTER.search(text) else []
            spans = self._merge(whole, tokens, spans + rest)
        elif not (
            (speaker and _is_machine(text))
            or (key and is_plain_key(text))
            or (not spans and _is_plain_field(whole, label, len(lead), len(text)))
        ):
            spans = self._add_names(whole, tokens, spans, hints, len(lead))
        shift, size = len(lead), len(text)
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
            view = _hide(text, tokens, spans)
            more = _in_source(view, self.patterns(view.text))
            if not more:
                break
            taken = cover(len(text), [*tokens, *(span[:2] for span in spans)])
            spans = sorted(spans + carve(text, join(more), self.rank, taken))
        return spans

    def _add_names(
        self,
        text: str,
        tokens: list[tuple[int, int]],
        spans: list[Span],
        hints: set[int],
        lead: int,
        done: int = 0,
    ) -> list[Span]:
        # An address stays in sight, so that the model can find the rest of it.
        hidden = [span[:3] for span in spans if done or span.type != "STREET_ADDRESS"]
        hidden += [
            (start, end, text[start + 1 : end].rstrip("_0123456789>")) for start, end in tokens
        ]
        pause()
        if _DIGIT.search(text) and (ids := [m.span() for m in paced(_MACHINE_ID.finditer(text))]):
            taken = cover(len(text), (span[:2] for span in hidden))
            hidden += [(start, end, "") for start, end in ids if not any(taken[start:end])]
        edits = ((a, b, HIDDEN if kind in _NAMING else NUMBER) for a, b, kind in sorted(hidden))
        view = View(text, edits)
        letter = _LETTER.search(view.text[::-1])
        if not letter or view.source_range(0, len(view.text) - letter.start())[1] <= lead:
            return spans
        guesses = self._model.read(view.text)
        if not done:
            hints.update(
                view.source_range(g.start, g.end)[0] for g in paced(guesses) if g.name >= HINT
            )
        found = decode(view.text, guesses, AMONG_TOKENS if tokens or done else 0)
        if not found:
            return spans
        spans = self._settle(
            text, tokens, self._merge(text, tokens, spans + _in_source(view, found))
        )
        # A mask changes how the model reads the words around it. What it would find in the masked
        # text has to be found now.
        if done + 1 < _ROUNDS and len(text) <= _LONGEST_REREAD and leaves_doubt(guesses, found):
            return self._add_names(text, tokens, spans, hints, lead, done + 1)
        return spans

    def _merge(self, text: str, tokens: list[tuple[int, int]], spans: list[Span]) -> list[Span]:
        return carve(text, join(spans), self.rank, cover(len(text), tokens))


def _hide(text: str, tokens: list[tuple[int, int]], spans: list[Span]) -> View:
    ranges = sorted([*tokens, *(span[:2] for span in spans)])
    return View(text, ((start, end, HIDDEN) for start, end in ranges))


def _in_source(view: View, spans: Iterable[Span]) -> list[Span]:
    return [
        Span(*view.source_range(span.start, span.end), span.type, span.score)
        for span in paced(spans)
    ]


def _is_plain_field(whole: str, label: str, start: int, size: int) -> bool:
    """A value that the dictionaries settle. A label that may be a name would be masked first."""
    plain = is_plain_key(label.lower().replace(" ", "_")) or is_ruled_out(label, 0, len(label))
    return plain and is_ruled_out(whole, start, start + size)


def _is_machine(speaker: str) -> bool:
    return all(map(_ROLE.fullmatch, _SPEAKER_WORD.findall(speaker)))


def _is_role(speaker: str) -> bool:
    """A speaker is a name, unless it reads as a role: "user", "billing agent", "AI伴侣"."""
    words = _SPEAKER_WORD.findall(speaker)
    if not speaker.isascii() and not any(map(_ROLE.fullmatch, words)):
        return False
    return all(
        _ROLE.fullmatch(word)
        or word.endswith(("Bot", "Agent", "Assistant"))
        or (flags(word) & (COMMON | THING) and not flags(word) & GIVEN)
        for word in words
    )
