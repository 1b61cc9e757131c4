"""Whether a text is in a language that the guard does not cover."""

import threading
from collections.abc import Iterator

import gcld3
import regex

from twincore_guard._content import Content, leaves
from twincore_guard._view import normalise

_COVERED = frozenset({"en", "zh", "de", "fr", "es", "it", "nl"})
# A long text is sampled, so the cost has a ceiling.
_SAMPLE = 500
_MOST_SAMPLES = 32
# With less than this, the identifier guesses.
_FEWEST_BYTES = 36
_FEWEST_LETTERS = 10
_SURE = 0.95
# Running text: lower-case words that stand free. That leaves out names, tokens, JSON's keys and
# most of code.
_PROSE = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]++"
    r"""|(?<![^\s"'(«„¿¡])[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{M}']*+"""
    r"""(?=[.,;:!?،؟।)»]*+(?:\s|\Z|"(?!\s*+:)))"""
)
# "sooo" and "hahaha" are in no language.
_DRAWN_OUT = regex.compile(r"(\p{Latin}{1,2})\1\1")
_KANA = regex.compile(r"\p{Hiragana}")

_identifier = gcld3.NNetLanguageIdentifier(min_num_bytes=0, max_num_bytes=3 * _SAMPLE)
_lock = threading.Lock()


def uncovered_language(content: Content) -> str | None:
    """The code of the first such language in the text or the metadata's values, such as "pt"."""
    values = (leaf.value for leaf in leaves(content) if leaf.siblings is None)
    text = "\n".join(value for value in values if isinstance(value, str))
    return next(filter(None, map(_uncovered, _samples(text))), None)


def _samples(text: str) -> Iterator[str]:
    for start in range(0, len(text), max(_SAMPLE, len(text) // _MOST_SAMPLES)):
        # The last one reaches back, since a short rest would be a guess.
        end = min(start + _SAMPLE, len(text))
        sample = text[max(0, end - _SAMPLE) : end]
        yield normalise(sample.lower() if sample.isupper() else sample).text


def _uncovered(sample: str) -> str | None:
    # Each word once, so that a table's repeated cell does not pass for a language.
    words = dict.fromkeys(_PROSE.findall(sample, concurrent=False))
    prose = " ".join(word for word in words if not _DRAWN_OUT.search(word, concurrent=False))
    if len(prose.encode()) < _FEWEST_BYTES or len(set(prose)) < _FEWEST_LETTERS:
        return None
    with _lock:
        found = _identifier.FindLanguage(prose)
    # Its guesses at romanised text, such as "ru-Latn", are mostly wrong.
    if found.probability < _SURE or found.language in _COVERED or "-" in found.language:
        return None
    if found.language == "ja" and not _KANA.search(prose):
        return None
    return "he" if found.language == "iw" else str(found.language)
