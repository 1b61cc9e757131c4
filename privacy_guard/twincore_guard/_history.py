"""Content that is sent again and again, such as a conversation, and notes that spare its scans."""

import hashlib
import secrets
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cachetools import LRUCache

from twincore_guard._allowing import AllowList
from twincore_guard._answers import asked_for
from twincore_guard._content import Content, Leaf, leaves
from twincore_guard._known import Known, openings
from twincore_guard._pacing import paced
from twincore_guard._reading import Reading
from twincore_guard._spans import Found, Span
from twincore_guard._view import normalise

# In ranges and strings. It is more than a text of the largest size usually needs.
_MOST_NOTED = 100_000
_MOST_EXCHANGES = 2000


@dataclass(slots=True)
class Note:
    """Ranges in one string, and none of its text."""

    allowed: AllowList  # each guard has its own, so this also says which one read it
    found: Found
    spans: Sequence[Span]
    categories: set[str]
    is_plain: bool  # whether the string reads as it is written, so that it need not be normalised
    # What was masked in the end, after the stamps of the values that were known then: of all of
    # them, and of those that the string could hold.
    concluded: tuple[list[int], list[int], list[Span]] | None = None

    @property
    def size(self) -> int:
        return min(_MOST_NOTED, 2 + 3 * len(self.spans) + len(self.found.hints))


class Notes:
    """One user's notes, under keyed hashes of their strings. Threads can share it."""

    def __init__(self) -> None:
        self._notes = LRUCache[bytes, Note](_MOST_NOTED, lambda note: note.size)
        self._asked = LRUCache[bytes, tuple[str, ...]](_MOST_EXCHANGES)
        self._key = secrets.token_bytes(32)
        self._lock = threading.Lock()

    @property
    def size(self) -> int:
        return int(self._notes.currsize + self._asked.currsize)

    def _name(self, leaf: Leaf) -> bytes:
        # A text is read as a string with no label is, so the two share a note.
        place = (leaf.path == ("speaker",), leaf.label, leaf.siblings is None, leaf.asked)
        named = f"{place!r}{leaf.value}".encode(errors="surrogatepass")
        return hashlib.blake2b(named, key=self._key, digest_size=32).digest()

    def _asked_for(self, question: str, answer: str) -> tuple[str, ...]:
        both = f"{len(question)} {question}{answer}".encode(errors="surrogatepass")
        name = hashlib.blake2b(both, key=self._key, digest_size=32).digest()
        with self._lock:
            labels = self._asked.get(name)
        if labels is None:
            labels = asked_for(question, answer)
            with self._lock:
                self._asked[name] = labels
        return labels

    def _get(self, leaf: Leaf) -> Note | None:
        name = self._name(leaf)
        with self._lock:
            return self._notes.get(name)

    def _read(self, leaf: Leaf, allowed: AllowList, read: Callable[[Leaf], Reading]) -> "Noted":
        note, reading = self._get(leaf), None
        if note is None or note.allowed is not allowed:
            reading, name = read(leaf), self._name(leaf)
            is_plain = reading.text == reading.source
            note = Note(allowed, reading.found, reading.spans, reading.categories(), is_plain)
            with self._lock:
                self._notes[name] = note
        return Noted(str(leaf.value), note, reading)


@dataclass(frozen=True, repr=False)
class History(Content):
    """It is masked as a `Content` is, but a string that has a note is not scanned again.

    `exchanges` are pairs of a message and the string that replies to it. What the message asks for
    labels that string, wherever it stands.
    """

    notes: Notes = field(kw_only=True)
    exchanges: Sequence[tuple[str, str]] = field(default=(), kw_only=True)

    @cached_property
    def _asked(self) -> dict[object, tuple[str, ...]]:
        asked: dict[object, tuple[str, ...]] = {}
        for question, answer in paced(self.exchanges):
            if labels := self.notes._asked_for(question, answer):
                asked[answer] = tuple(sorted({*asked.get(answer, ()), *labels}))
        return asked

    def parts(self) -> list[Leaf]:
        asked = self._asked
        return [
            leaf._replace(asked=asked[leaf.value]) if leaf.value in asked else leaf
            for leaf in leaves(self)
        ]

    def unread(self) -> list[Leaf]:
        return [leaf for leaf in self.parts() if self.notes._get(leaf) is None]


class Noted:
    """Stands in for a `Reading`, and makes one only if the values that it may hold change."""

    def __init__(self, source: str, note: Note, reading: Reading | None) -> None:
        self.source, self._note, self._reading = source, note, reading

    def categories(self) -> set[str]:
        return self._note.categories

    def values(self) -> set[tuple[str, str]]:
        note = self._note
        text = normalise(self.source).text if note.spans and not note.is_plain else self.source
        return {(span.type, text[span.start : span.end]) for span in note.spans}

    def conclude(self, books: Sequence[Known], rank: Callable[[Span], Any]) -> list[Span]:
        note, source, stamps = self._note, self.source, [book.stamp for book in books]
        were, were_near, spans = note.concluded or (None, None, [])
        if stamps != were:
            its = openings(source if note.is_plain else normalise(source).text)
            near = [book.stamp_for(its) for book in books]
            if near != were_near:
                spans = self._read().conclude(books, rank)
            note.concluded = stamps, near, spans
        return spans

    def _read(self) -> Reading:
        note, source = self._note, self.source
        return self._reading or Reading(source, normalise(source), note.found, note.allowed)
