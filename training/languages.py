"""Make the guard's table of each language's commonest words: python training/languages.py"""

import gzip
from collections import defaultdict

import wordfreq

from twincore_guard._languages import COVERED, TABLE

# Their scripts tell these apart from all others.
_BY_SCRIPT = {"zh", "ja", "ko", "el", "he", "bn", "ta", "hi"}
# The least Zipf frequency of a listed word. At 4, it is one word in 100,000. Rarer words of the
# covered languages are listed too, so that they do not count for another.
_LEAST, _LEAST_IF_COVERED = 4.5, 4.0


def lines(language: str) -> list[str]:
    """Each has the language, a weight, and the words that have it."""
    least = _LEAST_IF_COVERED if language in COVERED else _LEAST
    weights = defaultdict(list)
    for word, frequency in wordfreq.get_frequency_dict(language, "small").items():
        zipf = wordfreq.freq_to_zipf(frequency)
        # A lone letter of ASCII is as often a variable or a list's mark.
        if zipf >= least and word.isalpha() and not (len(word) == 1 and word.isascii()):
            weights[round(10 * (zipf - 3))].append(word)
    return [" ".join([language, str(key), *sorted(weights[key])]) for key in sorted(weights)]


def main() -> None:
    languages = sorted(set(wordfreq.available_languages("small")) - _BY_SCRIPT)
    text = "\n".join(line for language in languages for line in lines(language))
    TABLE.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
