"""Taking one user's values into another's book, and writing their tokens anew."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from twincore_guard._book import _IDS, TokenBook, VaultValue
from twincore_guard._masked import Masked
from twincore_guard.tokens import NUMBERED, parse, spell


class Adoption:
    """Enters `values` in `book`, where `counters` are those of the book that they came from.

    What had one token keeps one, and what had two keeps two. A value that `book` knows gets the
    token that it has there.
    """

    def __init__(
        self, book: TokenBook, values: Iterable[VaultValue], counters: Mapping[str, int]
    ) -> None:
        self._tokens: dict[str, str] = {}
        self.ids: dict[int, int] = {}  # each value's id in `book`
        spellings = defaultdict[tuple[str, int], list[VaultValue]](list)
        for value in sorted(values, key=lambda value: value.id):
            spellings[value.type, value.number].append(value)
        taken = set[tuple[str, int | None]]()
        for (kind, old), same in spellings.items():
            # The fullest spelling decides, or this user's Mia Wong would join the other's Mia Chen.
            same.sort(key=lambda value: -len(value.value))
            number = book._number(kind, same[0].value)
            if number is None or (kind, number) in taken:
                number = book.counters.get(kind, 0) + 1
            taken.add((kind, number))
            self._tokens[spell(kind, old)] = spell(kind, number)
            self.ids |= {value.id: _enter(book, value, number) for value in same}
        self._types = {*counters, *book.counters}

    def text(self, masked: str) -> str:
        """A text that was masked with the other book, and that reveals nothing."""
        return NUMBERED.sub(lambda token: self._token(token[0]), masked)

    def masked(self, content: Masked) -> Masked:
        return content._renumbered(self._token, self.ids)

    def _token(self, token: str) -> str:
        # One that stood for nothing loses its number, which would name somebody in this book.
        kind = parse(token)[0]
        return self._tokens.get(token) or (spell(kind) if kind in self._types else token)


def _enter(book: TokenBook, value: VaultValue, number: int) -> int:
    known = book._spellings.get((value.type, value.value))
    if known is None or known.number != number:
        known = VaultValue(book.counters.get(_IDS, 0) + 1, value.type, number, value.value)
        book._index(known)
        book._new.append(known)
    return known.id
