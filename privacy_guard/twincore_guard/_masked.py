"""Masked content: what the guard hands on, how it is stored, and how it is revealed."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, final

from twincore_guard._book import VaultValue
from twincore_guard._content import Content, Leaf, rewrite, step
from twincore_guard._errors import GuardError
from twincore_guard._view import View
from twincore_guard.tokens import NUMBERED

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

    def bound(self, value_of: Callable[[str], int | None]) -> "Masked":
        """Give vault values to the tokens that were in the input, which are asked for in order."""
        strings = [(["metadata", step(key)], value) for key, value in self.metadata.items()]
        spans = list(self._spans)
        for path, string in [(["text"], self.text), *strings]:
            taken = {slot.start for slot in self.slots(*path)}
            for token in NUMBERED.finditer(string if isinstance(string, str) else ""):
                if token.start() not in taken and (value := value_of(token[0])):
                    spans.append(_span(path, Slot(*token.span(), value)))
        spans.sort(key=lambda span: span["start"])
        return Masked(BY_THE_GUARD, self.content, spans, self.findings, self.categories)

    def metadata_in_words(self) -> "Masked":
        """The metadata's keys and values as a text to search or embed. It reveals nothing."""
        return Masked(BY_THE_GUARD, Content(_words(self.metadata)), ())

    def reveal(self, values: Mapping[int, VaultValue]) -> Content:
        """Fill in the tokens that the guard wrote. One that a caller typed stays as it is."""
        if not self.value_ids <= values.keys():
            raise GuardError("The vault lacks a value that this memory uses.")
        by_place = defaultdict(list)
        for span in self._spans:
            by_place[span["of"] == "key", *span["path"]].append(span)

        def fill(text: str, spans: list[Mapping[str, Any]]) -> str:
            return View(
                text, ((s["start"], s["end"], values[s["value"]].value) for s in spans)
            ).text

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


def _span(path: list[str], slot: Slot, shift: int = 0) -> dict[str, Any]:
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
