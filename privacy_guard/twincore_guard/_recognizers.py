"""The harness for Presidio's recognizers. Importing Presidio takes seconds, so import this late.

They are called directly. Presidio's AnalyzerEngine scores context in quadratic time, and its
PatternRecognizer skips a pattern that times out.
"""

import copy
import threading
from concurrent.futures import Future
from typing import Any

import regex
from presidio_analyzer import EntityRecognizer, PatternRecognizer, RecognizerResult

from twincore_encoders import pause
from twincore_guard._errors import GuardError, PolicyError
from twincore_guard._rules import allowance
from twincore_guard._spans import Span


class Supervised:
    """An operator's recognizer, made to fail closed."""

    def __init__(self, inner: object) -> None:
        if not isinstance(inner, EntityRecognizer):
            raise PolicyError("A recognizer must be a presidio_analyzer.EntityRecognizer.")
        self._inner = with_strict_patterns(inner)
        self.label = f"{self._inner.name}-{inner.version}"
        self.types: list[str] = list(inner.supported_entities)

    def __call__(self, text: str) -> list[Span]:
        pause()
        answer: Future[list[RecognizerResult]] = Future()

        def run() -> None:
            try:
                answer.set_result(list(self._inner.analyze(text, self.types, None) or ()))
            except Exception as error:  # noqa: BLE001 - raised again in the caller's thread
                answer.set_exception(error)

        # Python cannot stop a thread, but the request need not wait for one that hangs.
        threading.Thread(target=run, name="guard-recognizer", daemon=True).start()
        results = answer.result(allowance(text))
        for result in results:
            inside = 0 <= result.start <= result.end <= len(text)
            if result.entity_type not in self.types or not inside:
                raise GuardError(f"The recognizer {self.label} gave a type or range out of bounds.")
        found = (Span(each.start, each.end, each.entity_type, each.score) for each in results)
        return [span for span in found if span.start < span.end and span.score > 0]


class _StrictPattern:
    """Turns a timeout into an error that PatternRecognizer does not swallow."""

    def __init__(self, pattern: str, flags: int) -> None:
        self._compiled = regex.compile(pattern, flags)

    def finditer(self, text: str, timeout: float | None = None) -> list[regex.Match[str]]:
        try:
            return list(self._compiled.finditer(text, concurrent=True, timeout=allowance(text)))
        except TimeoutError:
            raise GuardError("A recognizer timed out.") from None


def with_strict_patterns(recognizer: EntityRecognizer) -> Any:
    if not isinstance(recognizer, PatternRecognizer):
        return recognizer
    strict: Any = copy.copy(recognizer)
    strict.patterns = [copy.copy(pattern) for pattern in strict.patterns]
    for pattern in strict.patterns:
        pattern.compiled_with_flags = strict.global_regex_flags
        pattern.compiled_regex = _StrictPattern(pattern.regex, strict.global_regex_flags or 0)
    return strict
