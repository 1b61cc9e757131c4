"""Write tokens in place of what was found."""

from collections.abc import Mapping
from typing import Any

from twincore_guard import _partial
from twincore_guard._book import TokenBook
from twincore_guard._content import Leaf, step
from twincore_guard._masked import Finding
from twincore_guard._pacing import paced
from twincore_guard._spans import Span
from twincore_guard._structure import fit
from twincore_guard.tokens import spell


class Masking:
    """Masks the leaves of one content, and notes the findings and the spans to reveal."""

    def __init__(self, actions: Mapping[str, str], book: TokenBook | None, allocate: bool) -> None:
        self._actions = actions
        self._book = book
        self._allocate = allocate
        self._repeats = 1
        self.findings: list[Finding] = []
        self.spans: list[dict[str, Any]] = []

    def mask(self, leaf: Leaf, source: str, spans: list[Span]) -> str | int | float:
        field = str(leaf.path[0])
        is_number = not isinstance(leaf.value, str)
        kept = [span for span in spans if self._actions[span.type] == "keep"]
        spans = [span for span in spans if self._actions[span.type] != "keep"]
        if is_number and spans:
            spans = [spans[0]._replace(start=0, end=len(source))]
        findings = [Finding(field, span.start, span.end, span.type, "keep") for span in kept]
        parts: list[str] = []
        records: list[dict[str, Any]] = []
        done = length = 0
        for (start, end, kind, _), quote in paced(fit(source, spans)):
            action = self._actions[kind]
            action = "redact" if action == "token" and self._book is None else action
            findings.append(Finding(field, start, end, kind, action))
            token, value = self._token(kind, action, source[start:end], field == "text")
            parts += source[done:start], f"{quote}{token}{quote}"
            at = length + start - done
            done, length = end, at + len(parts[-1])
            if value is not None:
                records.append({"start": at, "end": length, "value": value})
        self.findings += sorted(findings, key=lambda finding: finding.start)
        masked = "".join(parts) + source[done:]
        path, part = list(leaf.path), "number" if is_number else "text"
        if leaf.siblings is not None:
            masked = self._distinct(masked, leaf.siblings, records)
            path, part = [*path, step(masked)], "key"
        self.spans += ({"path": path, "of": part, **record} for record in paced(records))
        return leaf.value if is_number and not spans else masked

    def _token(self, kind: str, action: str, value: str, in_text: bool) -> tuple[str, int | None]:
        if action == "partial":
            return _partial.mask(kind, value) or spell(kind), None
        if self._book is None or action != "token":
            return spell(kind), None
        if self._allocate:
            entry = self._book._enter(kind, value)
            return spell(kind, entry.number), entry.id
        numbers = self._book._look_up(kind, value, namesakes=in_text)
        return " ".join(spell(kind, number) for number in numbers) or spell(kind), None

    def _distinct(
        self, key: str, siblings: Mapping[str, Any], records: list[dict[str, Any]]
    ) -> str:
        """Two keys may mask alike, and neither's value may be lost."""
        unique = key
        while unique in siblings:
            self._repeats += 1
            unique = f"{key} ({self._repeats})"
        if records and records[-1]["end"] == len(key):
            records[-1]["end"] = len(unique)
        return unique
