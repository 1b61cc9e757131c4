"""One user's tokens."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType

from twincore_guard._features import opens_sentence
from twincore_guard._identity import identities, name_parts, short_forms
from twincore_guard._known import Known, Letters
from twincore_guard._lexicon import COMMON, flags, is_han
from twincore_guard.tokens import spell

# Types are in capitals, so this counter cannot be taken for one.
_IDS = "id"
_MOST_NAMESAKES = 4


@dataclass(frozen=True)
class VaultValue:
    """One spelling of what <TYPE_number> stands for. Spellings of one value share the number."""

    id: int
    type: str
    number: int
    value: str = field(repr=False)  # empty once it is erased

    @property
    def token(self) -> str:
        return spell(self.type, self.number)

    @property
    def is_erased(self) -> bool:
        return not self.value


class TokenBook:
    """A user's vault in memory. It is not thread-safe.

    Store `counters` with what `take_new` returns: they keep the numbers of deleted values from
    being used again.
    """

    def __init__(
        self, values: Iterable[VaultValue] = (), counters: Mapping[str, int] | None = None
    ) -> None:
        self._counters = dict(counters or {})
        self._values: dict[int, VaultValue] = {}
        self._new: list[VaultValue] = []
        self._spellings: dict[tuple[str, str], VaultValue] = {}
        self._numbers: dict[tuple[str, str], int] = {}
        # The people who have a full name: all of them, by its short forms, and by either name.
        self._named_in_full: set[int] = set()
        self._by_short_form: dict[str, set[int]] = {}
        self._by_part: dict[str, list[int]] = {}
        self._known = Known()
        for value in sorted(values, key=lambda value: value.id):
            self._index(value)

    @property
    def counters(self) -> Mapping[str, int]:
        return MappingProxyType(self._counters)

    def values(self) -> Mapping[int, VaultValue]:
        """Every value, by id."""
        return MappingProxyType(self._values)

    def take_new(self) -> list[VaultValue]:
        """The values added since the last call."""
        new, self._new = self._new, []
        return new

    def _enter(self, kind: str, spelling: str) -> VaultValue:
        value = self._spellings.get((kind, spelling))
        if value is None:
            number = self._number(kind, spelling) or self._counters.get(kind, 0) + 1
            value = VaultValue(self._counters.get(_IDS, 0) + 1, kind, number, spelling)
            self._index(value)
            self._new.append(value)
        return value

    def _look_up(self, kind: str, spelling: str, *, namesakes: bool) -> list[int]:
        """The value's number; with `namesakes`, also those of everyone whom a name may mean."""
        numbers = [self._number(kind, spelling)]
        if namesakes and kind == "PERSON":
            for key in identities(kind, spelling):
                numbers += self._by_part.get(key, [])[-_MOST_NAMESAKES:]
        return [number for number in dict.fromkeys(numbers) if number]

    def _once_names(self, text: str) -> list[int]:
        """The numbers of words in a masked query that older memories hold as a person's token."""
        numbers = []
        for span in self._known.find(Letters(text), bytearray(len(text)), range(len(text))):
            word = text[span.start : span.end]
            stressed = word.istitle() and not opens_sentence(text, span.start)
            if span.type == "PERSON" and (stressed or not flags(word) & COMMON or is_han(word[0])):
                numbers += self._look_up(span.type, word, namesakes=True)
        return list(dict.fromkeys(numbers))

    def _number(self, kind: str, spelling: str) -> int | None:
        keys = identities(kind, spelling)
        number = next(filter(None, (self._numbers.get((kind, key)) for key in keys)), None)
        if number or kind != "PERSON":
            return number
        return next(filter(None, map(self._only_bearer, keys)), None)

    def _only_bearer(self, name: str) -> int | None:
        if bearers := self._by_short_form.get(name):
            return min(bearers) if len(bearers) == 1 else None
        if parts := name_parts(name):
            # Mia becomes Mia Chen, but Mia Chen does not become Mia Wong.
            number = self._numbers.get(("PERSON", parts[0]))
            return None if number in self._named_in_full else number
        return None

    def _index(self, value: VaultValue) -> None:
        kind, number = value.type, value.number
        self._values[value.id] = value
        self._counters[_IDS] = max(self._counters.get(_IDS, 0), value.id)
        self._counters[kind] = max(self._counters.get(kind, 0), number)
        if value.is_erased:
            return
        # After a merge two people can share a spelling, and the earlier one keeps it.
        self._spellings.setdefault((kind, value.value), value)
        for key in identities(kind, value.value):
            self._known.add(kind, key, value.value)
            first = self._numbers.setdefault((kind, key), number)
            if kind == "PERSON":
                self._index_name(key, number, first)

    def _index_name(self, name: str, number: int, first: int) -> None:
        parts = name_parts(name)
        if parts:
            self._named_in_full.add(number)
            for form in short_forms(name):
                self._by_short_form.setdefault(form, set()).add(first)
        # A vault may hold two numbers for spellings of one name, and a search needs both.
        for part in parts if number == first else (name, *parts):
            bearers = self._by_part.setdefault(part, [])
            if number not in bearers[-_MOST_NAMESAKES:]:
                bearers.append(number)
