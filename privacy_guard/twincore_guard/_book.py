"""One user's tokens."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType

from twincore_guard._features import opens_sentence
from twincore_guard._identity import identity, name_parts
from twincore_guard._known import Known, Letters
from twincore_guard._lexicon import COMMON, flags, is_han

# Types are in capitals, so this counter cannot be taken for one.
_IDS = "id"
_MOST_NAMESAKES = 4


@dataclass(frozen=True)
class VaultValue:
    """One spelling of what <TYPE_number> stands for. Spellings of one value share the number."""

    id: int
    type: str
    number: int
    value: str = field(repr=False)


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
        # The people who have a full name: all of them, by given name, and by either name.
        self._named_in_full: set[int] = set()
        self._by_given_name: dict[str, list[int]] = {}
        self._by_part: dict[str, list[int]] = {}
        self._known = Known()
        for value in sorted(values, key=lambda value: value.id):
            self._index(value, identity(value.type, value.value))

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
            key = identity(kind, spelling)
            number = self._number(kind, key) or self._counters.get(kind, 0) + 1
            value = VaultValue(self._counters.get(_IDS, 0) + 1, kind, number, spelling)
            self._index(value, key)
            self._new.append(value)
        return value

    def _look_up(self, kind: str, spelling: str, *, namesakes: bool) -> list[int]:
        """The value's number; with `namesakes`, also those of everyone whom a name may mean."""
        key = identity(kind, spelling)
        numbers = [self._number(kind, key)]
        if namesakes and kind == "PERSON":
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

    def _number(self, kind: str, key: str) -> int | None:
        number = self._numbers.get((kind, key))
        if number or kind != "PERSON":
            return number
        if parts := name_parts(key):
            # Mia becomes Mia Chen, but Mia Chen does not become Mia Wong.
            number = self._numbers.get((kind, parts[0]))
            return None if number in self._named_in_full else number
        bearers = self._by_given_name.get(key, [])
        return bearers[0] if len(bearers) == 1 else None

    def _index(self, value: VaultValue, key: str) -> None:
        kind, number = value.type, value.number
        self._values[value.id] = value
        # After a merge two people can share a spelling, and the earlier one keeps it.
        self._spellings.setdefault((kind, value.value), value)
        self._counters[_IDS] = max(self._counters.get(_IDS, 0), value.id)
        self._counters[kind] = max(self._counters.get(kind, 0), number)
        self._known.add(kind, key, value.value)
        if (kind, key) in self._numbers:
            return
        self._numbers[kind, key] = number
        if kind == "PERSON" and (parts := name_parts(key)):
            self._named_in_full.add(number)
            self._by_given_name.setdefault(parts[0], []).append(number)
            for part in parts:
                self._by_part.setdefault(part, []).append(number)
