"""A pattern with its validator, and the loop that runs patterns under a deadline."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import regex

from twincore_encoders import pause
from twincore_guard._pacing import STRIDE, strides
from twincore_guard._rules.words import Words
from twincore_guard._spans import Span

# Under contention, taking the interpreter lock back costs more than a short search does.
_LONG_TEXT = 2000
_LONGEST_NEED = 100
_SECONDS = 3.0
_SECONDS_PER_CHARACTER = 1e-4

Match = regex.Match[str]
# Returns False to reject a match, True to accept it, or how many characters to accept.
Check = Callable[[Match], bool | int]


@dataclass(frozen=True)
class Rule:
    """Finds group `v` of a pattern, or else its whole match.

    Patterns ignore case, and their \\b knows only ASCII, so that it holds next to Chinese. Every
    repeat is bounded, or possessive behind a look-behind, which keeps the search linear.
    """

    type: str
    pattern: str
    score: float
    # Quick expressions that must all occur in the lower-cased text, or the rule is skipped.
    needs: tuple[str, ...] = ()
    check: Check | None = None
    # An operator's pattern is compiled exactly as written.
    verbatim: bool = False
    # Whether every match starts where the last need does, so that no other place is tried.
    anchored: bool = False

    @cached_property
    def compiled(self) -> regex.Pattern[str]:
        if self.verbatim:
            return regex.compile(self.pattern)
        return regex.compile(self.pattern.replace(r"\b", r"(?a:\b)"), regex.IGNORECASE)

    @cached_property
    def within_stride(self) -> regex.Pattern[str]:
        """Matches where `compiled` would be found starting within a stride, however far it ends."""
        skip = rf"(?s:.{{0,{STRIDE - 1}}}?)\K"
        return regex.compile(f"{skip}(?:{self.compiled.pattern})", regex.IGNORECASE)


class RuleSet:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self._rules = tuple(rules)

    def apply(self, text: str) -> Iterator[Span]:
        """Raises TimeoutError rather than skip a pattern."""
        # The dotted I is the one letter that would grow, and shift what follows it.
        lowered = text.replace("İ", "i").lower()
        occurs: dict[str, bool] = {}
        for rule in self._rules:
            for need in rule.needs:
                if need not in occurs:
                    occurs[need] = _occurs(_quick(need), lowered)
                if not occurs[need]:
                    break
            else:
                anchor = _quick(rule.needs[-1]) if rule.anchored else None
                yield from _search(rule, text, lowered, anchor)


def labelled(
    kind: str,
    label: Words,
    rest: str,
    score: float,
    needs: tuple[str, ...] = (),
    check: Check | None = None,
) -> Rule:
    """A rule for what follows any of a list's words."""
    pattern = f"(?P<label>{label.label}){rest}"
    return Rule(kind, pattern, score, (*needs, label.need), check, anchored=True)


def allowance(text: str) -> float:
    """The seconds that one pattern or recognizer may spend on a text."""
    return _SECONDS + _SECONDS_PER_CHARACTER * len(text)


@cache
def _quick(need: str) -> re.Pattern[str]:
    """Normalised text has only ASCII digits, and a range is far quicker to seek than a category."""
    return re.compile(f"[0-9]{need[2:]}" if need.startswith(r"\d") else need)


def _occurs(need: re.Pattern[str], text: str) -> bool:
    if len(text) <= STRIDE:
        return need.search(text) is not None
    return any(need.search(text, at, at + STRIDE + _LONGEST_NEED) for at in strides(text))


def _search(rule: Rule, text: str, lowered: str, anchor: re.Pattern[str] | None) -> Iterator[Span]:
    group = "v" if "v" in rule.compiled.groupindex and not rule.verbatim else 0
    deadline = time.thread_time() + allowance(text)
    concurrent = rule.verbatim or len(text) > _LONG_TEXT
    # An operator's pattern may hold flags and anchors that a prefix would change.
    whole = rule.verbatim or len(text) <= STRIDE
    if anchor:
        search = rule.compiled.match
    else:
        search = rule.compiled.search if whole else rule.within_stride.match
    at = 0
    while at < len(text):
        if time.thread_time() > deadline:
            raise TimeoutError
        if concurrent:
            # What the callback spends is not the pattern's time.
            deadline -= time.thread_time()
            pause()
            deadline += time.thread_time()
        if anchor:
            place = anchor.search(lowered, at, at + STRIDE + _LONGEST_NEED)
            if place is None or place.start() >= at + STRIDE:
                at += STRIDE
                continue
            at = place.start()
        match = search(text, at, concurrent=concurrent and not anchor, timeout=allowance(text))
        if match is None:
            at = at + 1 if anchor else len(text) if whole else at + STRIDE
            continue
        start, end = match.span(group)
        verdict = rule.check(match) if rule.check else True
        if verdict is not True:
            end = start + verdict
        if end > start:
            yield Span(start, end, rule.type, rule.score)
        # A rejected match may overlap a good one, as a year does just before a card number.
        at = max(end if end > start else 0, match.start() + 1)
