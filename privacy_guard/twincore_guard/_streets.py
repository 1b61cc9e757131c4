"""Turn the name finder's chances, word by word, into street addresses."""

import re
from collections.abc import Iterator

from twincore_guard._names import Guess
from twincore_guard._pacing import paced
from twincore_guard._rules.context import counts_something, numbers_a_parcel
from twincore_guard._rules.vocabulary import NOT_IN_A_STREET
from twincore_guard._rules.words import is_any
from twincore_guard._spans import Span
from twincore_guard._view import HIDDEN

ADDRESS = 0.5
ADDRESS_EDGE = 0.2
# What the model reads in place of a number, a key or an email address that is already masked.
NUMBER = "907"

# Above a name's.
_ADDRESS_SCORE = 0.4
_MEASURE = re.compile(
    r"(?<=[$€£¥])\d|\d+\.\d|(?<=\d\.)\d"
    r"|\d+(?:[.,]\d+)? ?(?:[€元%]|(?:euros?|dollars?|pounds|yuan|eur|usd|gbp|chf"
    r"|nights?|days?|hours?|minutes?|guests?|people|stars?)\b)",
    re.IGNORECASE,
)
# A number with its groups, and with any letters among its digits.
_GROUPS = re.compile(r"\d++(?:(?:[ .-]|[A-Za-z]{1,2})\d++)*+")
# As in "Am Hang 12 5550142333".
_HOUSE_AND_MORE = re.compile(r"\d{1,4} \d{5}")
_ADDRESS_GAP = re.compile(r"[ ,.\n#/'()-]{0,5}")


def addresses(text: str, guesses: list[Guess], floor: float) -> Iterator[Span]:
    runs: list[list[Guess]] = []
    for guess in paced(guesses):
        if guess.address >= ADDRESS_EDGE and not _MEASURE.match(text, guess.start):
            if runs and _ADDRESS_GAP.fullmatch(text, runs[-1][-1].end, guess.start):
                runs[-1].append(guess)
            else:
                runs.append([guess])
    for run in paced(_without_what_follows(text, run) for run in runs):
        found = text[run[0].start : run[-1].end]
        sure = max(guess.address for guess in run) >= max(ADDRESS, 1.8 * floor)
        # A city or a street alone leads to nobody's door.
        numbered = _has_a_house(text, run[0].start, run[-1].end) and any(map(str.isalpha, found))
        if sure and numbered and len(run) > 1 and HIDDEN not in found:
            yield Span(run[0].start, run[-1].end, "STREET_ADDRESS", _ADDRESS_SCORE)


def _has_a_house(text: str, start: int, end: int) -> bool:
    for number in paced(_GROUPS.finditer(text, start, end)):
        if not any(map(str.isdigit, number[0].replace(NUMBER, ""))):
            continue
        # "12 Times Square" starts with its house.
        amount = number.start() > start and counts_something(text, number.end())
        if _HOUSE_AND_MORE.match(number[0]) or not (
            amount or numbers_a_parcel(text, *number.span())
        ):
            return True
    return False


def _without_what_follows(text: str, run: list[Guess]) -> list[Guess]:
    """Cut at a last "and" or the like, also where a masked number comes after it.

    In capitals or as one letter, such a word may be a state or a flat.
    """
    end = len(run)
    for at in reversed(range(1, len(run))):
        word = text[run[at].start : run[at].end]
        if len(word) > 1 and word.islower() and is_any(NOT_IN_A_STREET, word):
            end = at
        elif word != NUMBER:
            break
    return run[:end]
