"""The guard: scan, then mask."""

import hashlib
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from cachetools import LRUCache

from twincore_encoders import Encoder, pause
from twincore_guard import _partial
from twincore_guard._allowing import AllowList
from twincore_guard._answers import answered
from twincore_guard._book import TokenBook
from twincore_guard._categories import CATEGORIES, categories
from twincore_guard._content import Content, Leaf, rewrite
from twincore_guard._errors import GuardError
from twincore_guard._finder import Finder
from twincore_guard._history import History, Noted
from twincore_guard._identity import identity
from twincore_guard._known import Known
from twincore_guard._masked import BY_THE_GUARD, Masked
from twincore_guard._masking import Masking
from twincore_guard._names import NameModel
from twincore_guard._pacing import paced
from twincore_guard._policy import MAX_TEXT_BYTES, Policy, actions_of, rules_of
from twincore_guard._reading import Reading
from twincore_guard._rules import BUILT_IN, RuleSet
from twincore_guard._spans import Found, carve, cover, join
from twincore_guard._structure import values
from twincore_guard._view import normalise
from twincore_guard.tokens import spell

_LONGEST_CACHED = 100


@dataclass(frozen=True, repr=False, eq=False)
class Scan:
    """What `Guard.scan` found in one content. It holds the text in clear: do not keep it."""

    _content: Content
    _readings: Sequence[Reading | Noted]
    # What was found in one place is masked in every other.
    _found: Known
    _categories: list[str]


class Guard:
    """Finds and masks personal data. One guard serves any number of threads.

    `recognizers` are Presidio `EntityRecognizer`s, which run beside the built-in ones.
    """

    def __init__(
        self, encoder: Encoder, policy: Policy | None = None, recognizers: Sequence[object] = ()
    ) -> None:
        policy = policy or Policy()
        with _failing_closed():
            added = []
            if recognizers:
                from twincore_guard._recognizers import Supervised

                added = [Supervised(recognizer) for recognizer in recognizers]
            countries = []
            if policy.countries:
                from twincore_guard._countries import Country

                countries = [Country(kind) for kind in policy.countries]
            types = [kind for recognizer in added for kind in recognizer.types]
            self._actions = actions_of(policy, types)
            if "partial" in self._actions.values():
                _partial.operator()  # now, and not while a write holds a user's vault
            rules = RuleSet([*BUILT_IN, *rules_of(policy)]).apply
            self._finder = Finder(NameModel(encoder), [rules, *countries, *added], self._actions)
            self._allowed = AllowList(policy.allow)
        # Names the code, the weights and the added recognizers. The policy has its table's digest.
        self.version: str = "+".join([_digest(), *(each.label for each in added)])
        # Keys, speakers and tags recur. Only their keyed hashes and offsets are kept.
        self._recent: LRUCache[bytes, Found] = LRUCache(4096)
        self._recent_key = secrets.token_bytes(32)
        self._recent_lock = threading.Lock()

    @property
    def types(self) -> frozenset[str]:
        """Those that it looks for, with the types of the added recognizers."""
        return frozenset(self._actions)

    def scan(self, contents: Sequence[Content]) -> list[Scan]:
        """The costly step, which needs no user's book. Raises GuardError if any part fails."""
        with _failing_closed():
            parts = [content.parts() for content in contents]
            for leaf in paced(leaf for part in parts for leaf in part):
                _check(leaf)
            return [self._scan(*pair) for pair in zip(contents, parts, strict=True)]

    def mask(
        self, scan: Scan, book: TokenBook | None, *, allocate: bool = False, search: bool = False
    ) -> Masked:
        """Replace what was found, and what `book` already holds.

        With no book, everything is redacted. Without `allocate`, as for a query, the book does not
        change: a value that it lacks becomes a bare <TYPE>. With `search`, a word that was once
        taken for a name also brings its token, after the text.
        """
        with _failing_closed():
            books = [scan._found] if book is None else [scan._found, book._known]
            rank = self._finder.rank
            todo = paced([(r.source, r.conclude(books, rank)) for r in paced(scan._readings)])
            masking = Masking(self._actions, book, allocate)
            content = rewrite(scan._content, lambda leaf: masking.mask(leaf, *next(todo)))
            if search and book is not None:
                older = (spell("PERSON", n) for n in book._once_names(normalise(content.text).text))
                content = replace(content, text=" ".join([content.text, *older]))
            return Masked(BY_THE_GUARD, content, masking.spans, masking.findings, scan._categories)

    def holds_identifier(self, label: str) -> bool:
        """Whether a pattern finds something to mask in a slug. Names are not looked for."""
        with _failing_closed():
            text = normalise(label).text
            return any(
                self._actions[span.type] != "keep"
                for form in {text, text.replace("_", " ")}
                for span in self._allowed.sift(form, self._finder.patterns(form))
            )

    @staticmethod
    def categories_in(text: str) -> set[str]:
        """The special categories in a text that is masked already, and so needs no scan."""
        return categories(normalise(text).text)

    def _scan(self, content: Content, parts: list[Leaf]) -> Scan:
        readings: list[Reading | Noted]
        if isinstance(content, History):
            # Only the user's own notes may remember it, since an erasure reaches those.
            read = partial(self._read, shared=False)
            readings = [content.notes._read(leaf, self._allowed, read) for leaf in paced(parts)]
        else:
            readings = [self._read(leaf) for leaf in parts]
        found, flagged, held = Known(), set(), set()
        for reading in paced(readings):
            flagged |= reading.categories()
            held |= reading.values()
        for kind, value in paced(held):
            found.add(kind, identity(kind, value), value)
        return Scan(content, readings, found, [name for name in CATEGORIES if name in flagged])

    def _read(self, leaf: Leaf, *, shared: bool = True) -> Reading:
        pause()
        source = str(leaf.value)
        view = normalise(source)
        label = normalise(leaf.label).text
        speaker, is_key = leaf.path == ("speaker",), leaf.siblings is not None
        if leaf.path == ("text",) or len(source) > _LONGEST_CACHED:
            found = self._finder.find(view.text, label, values(source, view), speaker=speaker)
        elif not shared:
            found = self._finder.find(
                view.text, label, values(source, view), speaker=speaker, key=is_key
            )
        else:
            asked = repr((source, label, speaker, is_key)).encode()
            key = hashlib.blake2s(asked, key=self._recent_key).digest()
            with self._recent_lock:
                recent = self._recent.get(key)
            found = recent or self._finder.find(
                view.text, label, values(source, view), speaker=speaker, key=is_key
            )
            with self._recent_lock:
                self._recent[key] = found
        if leaf.asked:
            more = answered(view.text, leaf.asked, found.spans, self._finder.patterns)
            taken = cover(len(view.text), found.tokens)
            spans = carve(view.text, join([*found.spans, *more]), self._finder.rank, taken)
            found = found._replace(spans=tuple(spans))
        return Reading(source, view, found, self._allowed)


def _check(leaf: Leaf) -> None:
    try:
        size = len(str(leaf.value)[: MAX_TEXT_BYTES + 1].encode())
    except UnicodeEncodeError:
        raise GuardError(f"{leaf.path[0]} holds a lone surrogate.") from None
    if size > MAX_TEXT_BYTES:
        raise GuardError(f"{leaf.path[0]} is longer than {MAX_TEXT_BYTES} bytes.")


@contextmanager
def _failing_closed() -> Iterator[None]:
    """Another library's message may quote the text, so only the error's class is passed on."""
    try:
        yield
    except GuardError:
        raise
    except TimeoutError:
        raise GuardError("A recognizer timed out.") from None
    except Exception as error:  # noqa: BLE001
        raise GuardError(f"A recognizer failed with {type(error).__name__}.") from None


@cache
def _digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*")):
        if path.suffix in (".py", ".onnx", ".gz") or path.name == "brands.txt":
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
