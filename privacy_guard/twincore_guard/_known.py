"""Find values that were seen before, at a cost that depends on the text alone."""

import re
from array import array
from collections.abc import Container, Iterable, Iterator
from io import StringIO
from itertools import accumulate

from twincore_guard._features import in_code
from twincore_guard._identity import identity, name_parts, squeeze, with_initial
from twincore_guard._lexicon import COMMON, FOREIGN, GIVEN, PLACE, THING, flags, fold, units
from twincore_guard._pacing import paced
from twincore_guard._spans import Span

_HEAD = 2
# So many letters tell most values from most words.
_OPENING = 4
_LONGEST = 200
# Shorter codes and dates turn up by chance.
_SHORTEST_CODE = 5
_WIDEST_GAP = 4
_SCORE = 0.1
# In a table, it is not the trunk zero of the number in the next cell.
_CELL_OF_ZERO = re.compile(r"""0["' ]?[,;|]""")
# "A. Long" is a name, and "a long" is not.
_INITIAL = re.compile(r"\w\. ?\w")
_NOT_ONLY_A_NAME = COMMON | THING | PLACE


class Letters:
    """A text's letters and digits, folded and run together, and where its words lie in them."""

    def __init__(self, text: str) -> None:
        self.text = text
        # By position in `run`: where a word starts in the text, and where one ends. Else -1.
        self.starts = array("i")
        self.ends = array("i", [-1])
        run, done = StringIO(), 0
        for match in paced(units(text)):
            start, end = match.span()
            if start - done > _WIDEST_GAP:
                run.write(" ")
                self.starts.append(-1)
                self.ends.append(-1)
            if length := run.write(fold(match[0])):
                inner = [-1] * (length - 1)
                self.starts.extend([start, *inner])
                self.ends.extend([*inner, end])
            else:
                self.ends[-1] = end
            done = end
        self.run = run.getvalue()


def openings(text: str) -> set[str]:
    """The first letters of whatever `Known.find` could find in a text. It costs far less."""
    words = [fold(match[0]) for match in paced(units(text))]
    run, starts = "".join(words), accumulate(map(len, words), initial=0)
    return {run[at : at + length] for at in starts for length in range(_HEAD, _OPENING + 1)}


class Known:
    def __init__(self) -> None:
        self._lengths: dict[str, set[int]] = {}
        self._kinds: dict[str, set[str]] = {}
        self._keys: set[tuple[str, str]] = set()
        self._in_full_names: set[str] = set()
        # Two that hold the same have the same stamp, in whatever order they came by it.
        self.stamp = 0
        self._stamps: dict[str, int] = {}

    def stamp_for(self, openings: Iterable[str]) -> int:
        """The stamp of just those values that a text with these openings could hold."""
        return hash(frozenset(filter(None, map(self._stamps.get, openings))))

    def _stamp(self, value: str, fact: str) -> None:
        """All that `find` goes by must be stamped. A name's words may be written in any order."""
        self.stamp ^= hash(fact)
        for opening in {squeeze(form)[:_OPENING] for form in (value, *value.split())}:
            self._stamps[opening] = self._stamps.get(opening, 0) ^ hash(fact)

    def add(self, kind: str, key: str, spelling: str) -> None:
        """`key` is the identity of `spelling`."""
        if kind == "PERSON":
            parts = name_parts(key)
            for name in (key, *parts):
                self._list(squeeze(name), kind, name, _HEAD)
                if parts and name not in self._in_full_names:
                    self._in_full_names.add(name)
                    self._stamp(name, f"{name} is in a full name")
            if "," in spelling:
                self._list(squeeze(fold(spelling)), kind, key, _HEAD)
            if short := with_initial(key):
                self._list(squeeze(short), kind, short, _HEAD)
            return
        forms = [squeeze(key), squeeze(fold(spelling))]
        if kind == "PHONE_NUMBER":
            forms.append("0" + key)
        for form in forms:
            self._list(form, kind, key, _SHORTEST_CODE)

    def _list(self, letters: str, kind: str, key: str, shortest: int) -> None:
        if shortest <= len(letters) <= _LONGEST:
            self._lengths.setdefault(letters[:_HEAD], set()).add(len(letters))
            if kind not in (kinds := self._kinds.setdefault(letters, set())):
                kinds.add(kind)
                self._stamp(letters, f"{letters} is {kind}")
            if (kind, key) not in self._keys:
                self._keys.add((kind, key))
                self._stamp(key, f"{kind} has {key}")

    def find(self, letters: Letters, found: bytearray, hints: Container[int]) -> Iterator[Span]:
        """What lies within `found` is left to it, like a known name inside an email address.

        `hints` are the starts of the words that the name finder did not rule out.
        """
        if not self._keys:
            return
        text, run, lengths = letters.text, letters.run, self._lengths.get
        for at, start in paced(word for word in enumerate(letters.starts) if word[1] >= 0):
            for length in lengths(run[at : at + _HEAD], ()):
                end = letters.ends[at + length] if at + length <= len(run) else -1
                if end > 0 and not all(found[start:end]):
                    for kind in sorted(self._kinds.get(run[at : at + length], ())):
                        if span := self._confirm(text, Span(start, end, kind, _SCORE), hints):
                            yield span

    def _confirm(self, text: str, span: Span, hints: Container[int]) -> Span | None:
        """The letters match. The punctuation and the words around them have to agree too."""
        start, end, kind, _ = span
        if kind == "PHONE_NUMBER":
            if _CELL_OF_ZERO.match(text, start):
                return None
            opener = text[start - 1 : start]
            opened = opener == "+" or (opener == "(" and ")" in text[start:end])
            return span._replace(start=start - opened)
        key = identity(kind, text[start:end])
        if (kind, key) not in self._keys:
            return None
        if kind == "HANDLE" and flags(key) & _NOT_ONLY_A_NAME:
            return None
        if kind == "PERSON" and not self._is_used_as_name(text, span, key, hints):
            return None
        return span

    def _is_used_as_name(self, text: str, span: Span, key: str, hints: Container[int]) -> bool:
        """Knowing a Will must not cost a user every "will", nor one mistake a word for ever."""
        start, end = span[:2]
        name = text[start:end]
        if name == text:
            return True
        if text[end : end + 2].lower() == "'t" or (len(name) == 2 and name.isupper()):
            return False
        if key[1:2] == " ":
            if _INITIAL.match(name) and name[0].isupper():
                return True
            if key not in self._in_full_names and not _INITIAL.match(name):
                return False
        known = [flags(word) for word in key.split()]
        is_code = key.isascii() and len(key) < 3 + name.isupper()
        if is_code or all(word & _NOT_ONLY_A_NAME for word in known):
            hinted = any(at in hints for at in range(start, end))
            return hinted and not (name.islower() and in_code(text, start, end))
        # It may have taken "sono" along with "sono giuseppe", as if it were a given name.
        if known == [FOREIGN] and name.islower() and not in_code(text, start, end):
            return start in hints
        # The name finder cannot read a path, and seldom makes up a whole name.
        if key in self._in_full_names or known[0] & GIVEN or in_code(text, start, end):
            return True
        return any(at in hints for at in range(start, end))
