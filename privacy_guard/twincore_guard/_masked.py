"""Masked content: what the guard hands on, how it is stored, and how it is revealed."""

import json
import re
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, final

from twincore_guard._book import VaultValue
from twincore_guard._content import Content, Leaf, Path, leaves, rewrite, step
from twincore_guard._errors import GuardError
from twincore_guard._pacing import paced
from twincore_guard._spans import cover
from twincore_guard._view import View
from twincore_guard.tokens import NUMBERED, OPEN

BY_THE_GUARD = object()
_LABEL = re.compile("[a-z_]{1,63}")


@dataclass(frozen=True)
class Finding:
    """Code-point offsets into the input's `field`; in `metadata`, into the key or value itself."""

    field: str
    start: int
    end: int
    type: str
    action: str


class Slot(NamedTuple):
    """Where a token stands in a string, and the id of the vault value that it replaced."""

    start: int
    end: int
    value: int


class _String(NamedTuple):
    """A masked string or key, and the spans in it."""

    is_key: bool
    path: Path
    text: str
    spans: list[Mapping[str, Any]]

    def held(self) -> Iterator[tuple[str, int]]:
        for span in self.spans:
            if token := NUMBERED.search(self.text, span["start"], span["end"]):
                yield token[0], span["value"]

    def loose(self) -> list[re.Match[str]]:
        """The tokens that stand for nothing."""
        taken = cover(len(self.text), ((span["start"], span["end"]) for span in self.spans))
        return [token for token in paced(NUMBERED.finditer(self.text)) if not taken[token.start()]]

    def span(self, token: re.Match[str], value: int) -> dict[str, Any]:
        span = _span(list(self.path), Slot(*token.span(), value))
        return span | {"of": "key"} if self.is_key else span


@final
class Masked:
    """Content that has passed the guard. It cannot be changed, and only the guard makes one.

    Its methods give parts of it, so what they give is masked too.
    """

    __slots__ = ("_categories", "_findings", "_metadata", "_source", "_spans", "_speaker", "_text")

    def __init__(
        self,
        maker: object,
        content: Content,
        spans: Sequence[Mapping[str, Any]],
        findings: Sequence[Finding] = (),
        categories: Sequence[str] = (),
    ) -> None:
        if maker is not BY_THE_GUARD:
            raise TypeError("Only the guard makes masked content.")
        self._text, self._speaker, self._source = content.text, content.speaker, content.source
        # As JSON, so that no caller holds a part of it that could be changed.
        self._metadata = (
            json.dumps(content.metadata, ensure_ascii=False) if content.metadata else ""
        )
        self._spans, self._findings, self._categories = spans, tuple(findings), tuple(categories)

    def __init_subclass__(cls) -> None:
        raise TypeError("Only the guard makes masked content.")

    @staticmethod
    def empty() -> "Masked":
        return Masked(BY_THE_GUARD, Content(""), ())

    @property
    def text(self) -> str:
        return self._text

    @property
    def speaker(self) -> str | None:
        return self._speaker

    @property
    def source(self) -> str | None:
        return self._source

    @property
    def metadata(self) -> dict[str, Any]:
        """A copy."""
        return json.loads(self._metadata) if self._metadata else {}

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self._findings

    @property
    def categories(self) -> tuple[str, ...]:
        return self._categories

    @property
    def content(self) -> Content:
        return Content(self.text, self.speaker, self.source, self.metadata)

    @property
    def value_ids(self) -> frozenset[int]:
        """The vault values that `reveal` needs."""
        return frozenset(span["value"] for span in self._spans)

    def stored(self) -> dict[str, Any]:
        """JSON for the function that `claim_restore` gives.

        A span has the `path` of a masked string, `of` (text, key or number), the `start` and `end`
        of a token in it, and the id of the vault `value` that the token replaced.
        """
        return {**vars(self.content), "spans": [dict(span) for span in self._spans]}

    def slots(self, *path: str) -> list[Slot]:
        """The tokens that the guard wrote in the string at `path`."""
        spans = (s for s in self._spans if s["path"] == list(path) and s["of"] != "key")
        return [Slot(span["start"], span["end"], span["value"]) for span in spans]

    def statement(self, label: str, start: int, end: int, *, by_speaker: bool) -> "Masked":
        """The speaker, or else "user", as the text, and `text[start:end]` under the key `label`."""
        if not _LABEL.fullmatch(label):
            raise GuardError("A label is lower-case letters and underscores.")
        subject = self.speaker if by_speaker and self.speaker else "user"
        named = self.slots("speaker") if by_speaker else []
        within = (slot for slot in self.slots("text") if start <= slot.start and slot.end <= end)
        spans = [_span(["text"], slot) for slot in named]
        spans += [_span(["metadata", label], slot, -start) for slot in within]
        return Masked(BY_THE_GUARD, Content(subject, metadata={label: self.text[start:end]}), spans)

    def trimmed(self, before: str, after: str) -> "Masked":
        """Take these off the two ends of the metadata's one value, where they still stand."""
        ((key, said),) = self.metadata.items()
        shift, path = len(before) * said.startswith(before), ["metadata", step(key)]
        spans = [span for span in self._spans if span["path"] != path or span["of"] == "key"]
        spans += [_span(path, slot, -shift) for slot in self.slots(*path)]
        content = Content(self.text, metadata={key: said[shift:].removesuffix(after)})
        return Masked(BY_THE_GUARD, content, spans, self.findings, self.categories)

    def held(self) -> list[tuple[str, int]]:
        """Each token that stands for a vault value, in order, with that value's id."""
        return [pair for string in self._strings() for pair in string.held()] if self._spans else []

    def bound(self, value_of: Callable[[str], int | None]) -> "Masked":
        """Give vault values to the tokens that were in the input, which are asked for in order."""
        loose = ((string, token) for string in self._strings() for token in string.loose())
        return self._with([s.span(t, value) for s, t in loose if (value := value_of(t[0]))])

    def keeping(self, before: "Masked") -> "Masked":
        """As a new version of `before`: a token that it held keeps its value.

        One token may stand for several spellings, so those of the same string are used in order.
        """
        earlier = {(string.is_key, string.path): string for string in before._strings()}
        anywhere, spans = dict(reversed(before.held())), list[Mapping[str, Any]]()
        for string in paced(self._strings()):
            old = earlier.get((string.is_key, string.path), string._replace(text="", spans=[]))
            if old.text == string.text:
                fresh = cover(len(old.text), ((s["start"], s["end"]) for s in string.spans))
                spans += (span for span in old.spans if not any(fresh[span["start"] : span["end"]]))
                continue
            waiting = defaultdict[str, deque[int]](deque)
            for name, held in old.held():
                waiting[name].append(held)
            for token in string.loose():
                queue = waiting[token[0]]
                if value := queue.popleft() if queue else anywhere.get(token[0]):
                    spans.append(string.span(token, value))
        return self._with(spans)

    def tokens_only(self) -> "Masked":
        """A line for each vault value that it uses, and none of its other words."""
        lines = {value: token for token, value in self.held()}
        spans, start = [], 0
        for value, token in lines.items():
            spans.append(_span(["text"], Slot(start, start + len(token), value)))
            start += len(token) + 1
        content = Content("\n".join(lines.values()))
        return Masked(BY_THE_GUARD, content, spans, self.findings, self.categories)

    def _renumbered(self, token_of: Callable[[str], str], ids: Mapping[int, int]) -> "Masked":
        """With other tokens and value ids. See `Adoption`."""
        by_place, spans = defaultdict(list), []
        for span in self._spans:
            by_place[span["of"] == "key", *span["path"]].append(span)
        olds = iter(leaves(self.content))

        def change(leaf: Leaf) -> object:
            old, is_key = next(olds), leaf.siblings is not None
            if not isinstance(leaf.value, str):
                return leaf.value
            text = NUMBERED.sub(lambda token: token_of(token[0]), leaf.value)
            while leaf.siblings and text in leaf.siblings:  # no key's value may be lost
                text += "'"
            ends, shifts = [], [0]
            for token in NUMBERED.finditer(leaf.value):
                ends.append(token.end())
                shifts.append(shifts[-1] + len(token_of(token[0])) - len(token[0]))
            was = (*old.path, step(leaf.value)) if is_key else old.path
            path = [*leaf.path, step(text)] if is_key else list(leaf.path)
            for span in by_place[is_key, *was]:
                at = {e: span[e] + shifts[bisect_right(ends, span[e])] for e in ("start", "end")}
                spans.append({**span, **at, "path": path, "value": ids[span["value"]]})
            return text

        return Masked(BY_THE_GUARD, rewrite(self.content, change), spans)

    def _strings(self) -> Iterator[_String]:
        by_place = defaultdict(list)
        for span in self._spans:
            by_place[span["of"] == "key", *span["path"]].append(span)
        for leaf in leaves(self.content):
            if isinstance(leaf.value, str) and OPEN in leaf.value:
                is_key = leaf.siblings is not None
                path = (*leaf.path, step(leaf.value)) if is_key else leaf.path
                yield _String(is_key, path, leaf.value, by_place[is_key, *path])

    def _with(self, more: Sequence[Mapping[str, Any]]) -> "Masked":
        spans = sorted([*self._spans, *more], key=lambda span: span["start"])
        return Masked(BY_THE_GUARD, self.content, spans, self.findings, self.categories)

    def metadata_in_words(self) -> "Masked":
        """The metadata's keys and values as a text to search or embed. It reveals nothing."""
        return Masked(BY_THE_GUARD, Content(_words(self.metadata)), ())

    def reveal(self, values: Mapping[int, VaultValue | None]) -> Content:
        """Fill in the tokens that stand for values, but for those that are erased or None."""
        if not self.value_ids <= values.keys():
            raise GuardError("The vault lacks a value that this memory uses.")
        by_place = defaultdict(list)
        for span in self._spans:
            if (value := values[span["value"]]) and not value.is_erased:
                by_place[span["of"] == "key", *span["path"]].append({**span, "value": value.value})

        def fill(text: str, spans: list[dict[str, Any]]) -> str:
            return View(text, ((s["start"], s["end"], s["value"]) for s in spans)).text

        def reveal_value(leaf: Leaf) -> object:
            spans = by_place.get((False, *leaf.path)) if leaf.siblings is None else None
            if not spans:
                return leaf.value
            text = fill(str(leaf.value), spans)
            return json.loads(text) if spans[0]["of"] == "number" else text

        def reveal_keys(value: Any, path: tuple[str | int, ...]) -> Any:
            if isinstance(value, list):
                return [reveal_keys(item, (*path, at)) for at, item in enumerate(value)]
            if not isinstance(value, dict):
                return value
            places = ((key, item, (*path, step(key))) for key, item in value.items())
            return {
                fill(key, by_place.get((True, *place), [])): reveal_keys(item, place)
                for key, item, place in places
            }

        # Paths name masked keys, so the keys are revealed last.
        shown = rewrite(self.content, reveal_value)
        metadata = reveal_keys(shown.metadata, ("metadata",))
        return Content(shown.text, shown.speaker, shown.source, metadata)


def _span(path: Sequence[str | int], slot: Slot, shift: int = 0) -> dict[str, Any]:
    start, end = slot.start + shift, slot.end + shift
    return {"path": path, "of": "text", "start": start, "end": end, "value": slot.value}


def _words(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key.replace('_', ' ')} {_words(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_words, value))
    return value if isinstance(value, str) else json.dumps(value)


def _restore(stored: Mapping[str, Any]) -> Masked:
    content = Content(stored["text"], stored["speaker"], stored["source"], stored["metadata"])
    return Masked(BY_THE_GUARD, content, stored["spans"])


_unclaimed = [_restore]


def claim_restore() -> Callable[[Mapping[str, Any]], Masked]:
    """The function that reads what `Masked.stored` gave, without its findings and categories.

    It would take any text for masked, so only its first caller in a process gets it. That is the
    code that opens the ledger's sealed bodies.
    """
    if not _unclaimed:
        raise GuardError("Only the ledger restores masked content.")
    return _unclaimed.pop()
