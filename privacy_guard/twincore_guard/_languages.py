"""Whether a text is in a language that the guard does not cover, by its script and its words."""

import gzip
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import regex

from twincore_guard._content import Content, leaves
from twincore_guard._lexicon import MODEL_FOLDER
from twincore_guard._view import normalise

# Chinese is covered too, and is known by its script.
COVERED = frozenset({"en", "de", "fr", "es", "it", "nl"})
TABLE = MODEL_FOLDER / "languages.gz"
# ISO 639's code for a language that is not determined.
_UNKNOWN = "und"
# A long text is sampled, so the cost has a ceiling.
_SAMPLE = 500
_MOST_SAMPLES = 32
# A word weighs ten for each power of ten by which it is commoner than one in a million. Another
# language has to outweigh every covered one by this much, and by half.
_MARGIN = 35
_FEWEST_WORDS = 2
_STRANGE_LETTER = 30
_SENTENCE = 8  # words
# In a script that no covered language uses, fewer different letters may be a symbol or a face.
_FEWEST_LETTERS = 4
# Running text: lower-case words that stand free. That leaves out names, tokens, JSON's keys and
# most of code.
_PROSE = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]++"
    r"""|(?<![^\s"'(«„¿¡])[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{M}']*+"""
    r"""(?=[.,;:!?،؟।)»]*+(?:\s|\Z|"(?!\s*+:)))"""
)
# "sooo" and "hahaha" are in no language.
_DRAWN_OUT = regex.compile(r"(\p{Latin}{1,2})\1\1")
_LATIN = regex.compile(r"\p{Latin}")
# A Greek letter on its own is mathematics.
_OTHER_LETTER = regex.compile(r"(?!\b\p{Greek}\b)[^\P{L}\p{Latin}\p{Han}\p{Common}]")
# Each script that stands for its most written language. Chinese text borrows katakana.
_SCRIPT = regex.compile(
    r"(?P<ja>\p{Hiragana})|(?P<ko>\p{Hangul})|(?P<el>\p{Greek})|(?P<he>\p{Hebrew})|(?P<th>\p{Thai})"
    r"|(?P<hi>\p{Devanagari})|(?P<bn>\p{Bengali})|(?P<ta>\p{Tamil})"
)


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
    found = dict.fromkeys(_PROSE.findall(sample, concurrent=False))
    prose = " ".join(word for word in found if not _DRAWN_OUT.search(word, concurrent=False))
    words = set(prose.casefold().replace("'", " ").split())
    return _by_words(words) or _by_script(prose) or (_UNKNOWN if _is_unlisted(words) else None)


def _by_words(words: set[str]) -> str | None:
    tables = _tables()
    covered = max(_weight(words, language) for language in COVERED)
    least = covered + max(_MARGIN, covered / 2)
    likely = {
        language: weight
        for language in tables
        if (weight := _weight(words, language)) >= least
        and len(tables[language].keys() & words) >= _FEWEST_WORDS
    }
    # Close relatives share their commonest words, but not all of their letters.
    letters = set("".join(words))
    return max(
        likely,
        key=lambda each: likely[each] - _STRANGE_LETTER * len(letters - _alphabet(each)),
        default=None,
    )


def _weight(words: set[str], language: str) -> int:
    table = _tables()[language]
    return sum(table[word] for word in table.keys() & words)


def _is_unlisted(words: set[str]) -> bool:
    """Whether a whole sentence in Latin letters has next to no word of a covered language."""
    latin = {word for word in words if len(word) > 1 and _LATIN.match(word)}
    known = (_tables()[language].keys() & latin for language in COVERED)
    return len(latin) >= _SENTENCE and max(map(len, known)) * _SENTENCE <= len(latin)


def _by_script(prose: str) -> str | None:
    letters = "".join(_OTHER_LETTER.findall(prose, concurrent=False))
    if len(set(letters)) < _FEWEST_LETTERS:
        return None
    script = _SCRIPT.search(letters, concurrent=False)
    return script.lastgroup if script else _UNKNOWN


@cache
def _alphabet(language: str) -> frozenset[str]:
    return frozenset("".join(_tables()[language]))


@cache
def _tables() -> dict[str, dict[str, int]]:
    """Each line of the file is a language, a weight, and the words that have it."""
    tables: dict[str, dict[str, int]] = defaultdict(dict)
    for line in gzip.decompress(TABLE.read_bytes()).decode().splitlines():
        language, weight, *words = line.split(" ")
        tables[language].update(dict.fromkeys(words, int(weight)))
    return dict(tables)
