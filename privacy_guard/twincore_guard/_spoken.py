"""Digits that a transcript spells out, in each of the guard's languages."""

import re
from collections.abc import Iterator
from itertools import pairwise

from twincore_guard._lexicon import fold
from twincore_guard._pacing import paced

# Zero to nineteen, the tens from twenty, and how a ten and a unit are said together.
_LANGUAGES = (
    (
        "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
        "fifteen sixteen seventeen eighteen nineteen",
        "twenty thirty forty fifty sixty seventy eighty ninety",
        ("{ten} {unit}",),
    ),
    (
        "null eins zwei drei vier funf sechs sieben acht neun zehn elf zwolf dreizehn vierzehn "
        "funfzehn sechzehn siebzehn achtzehn neunzehn",
        "zwanzig dreissig vierzig funfzig sechzig siebzig achtzig neunzig",
        ("{unit}und{ten}", "{clipped_unit}und{ten}"),
    ),
    (
        "zero un deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze "
        "seize dix_sept dix_huit dix_neuf",
        "vingt trente quarante cinquante soixante septante quatre_vingt nonante",
        ("{ten} {unit}", "{ten} et {unit}"),
    ),
    (
        "cero uno dos tres cuatro cinco seis siete ocho nueve diez once doce trece catorce quince "
        "dieciseis diecisiete dieciocho diecinueve",
        "veinte treinta cuarenta cincuenta sesenta setenta ochenta noventa",
        ("{ten} y {unit}", "{clipped_ten}i{unit}"),
    ),
    (
        "zero uno due tre quattro cinque sei sette otto nove dieci undici dodici tredici "
        "quattordici quindici sedici diciassette diciotto diciannove",
        "venti trenta quaranta cinquanta sessanta settanta ottanta novanta",
        ("{ten}{unit}", "{clipped_ten}{unit}"),
    ),
    (
        "nul een twee drie vier vijf zes zeven acht negen tien elf twaalf dertien veertien "
        "vijftien zestien zeventien achttien negentien",
        "twintig dertig veertig vijftig zestig zeventig tachtig negentig",
        ("{unit}en{ten}",),
    ),
)
_REPEATS = {"double": 2, "doppel": 2, "doble": 2, "doppio": 2, "dubbel": 2, "triple": 3}
_SIGNS = {"plus": "+", "dash": "-", "hyphen": "-"}
_LONGEST_PHRASE = 4
# As in a card's security code.
_FEWEST = 3
_WORD = re.compile(r"[a-zß-ÿ]++", re.IGNORECASE)
_PAUSE = re.compile(r"[ ,\n-]{1,3}|\.\.\. ?")
_CHINESE = dict(zip("〇零一幺二两三四五六七八九", "0011223456789", strict=True))
_CHINESE_RUN = re.compile("[{0}]{{3}}(?:[ ,、-]?[{0}])++(?!年)".format("".join(_CHINESE)))
_MOBILE = re.compile(r"1[3-9]\d{9}")


def _phrases() -> dict[str, str]:
    said = {"oh": 0, "o": 0, "nought": 0, "zwo": 2, "fuenf": 5, "quatre vingts": 80}
    for small, tens, compounds in _LANGUAGES:
        units = [word.replace("_", " ") for word in small.split()]
        own = {word: value for value, word in enumerate(units)}
        for at, ten in enumerate((word.replace("_", " ") for word in tens.split()), 2):
            own[ten] = 10 * at
            # French counts on from sixty and eighty: soixante-douze is 72.
            for value in range(1, 20 if ten in ("soixante", "quatre vingt") else 10):
                unit = units[value]
                parts = {"clipped_ten": ten[:-1], "clipped_unit": unit.removesuffix("s")}
                own |= {f.format(ten=ten, unit=unit, **parts): 10 * at + value for f in compounds}
        said |= own
        if "cero" in own:  # Spanish numbers are also read in threes.
            hundreds = "ciento doscientos trescientos cuatrocientos quinientos seiscientos "
            hundreds += "setecientos ochocientos novecientos"
            for at, hundred in enumerate(hundreds.split(), 1):
                said[hundred] = 100 * at
                said |= {f"{hundred} {word}": 100 * at + n for word, n in own.items() if n}
    phrases = {phrase: str(value) for phrase, value in said.items()}
    digits = {word: digit for word, digit in phrases.items() if len(digit) == 1}
    for repeat, times in _REPEATS.items():
        phrases |= {f"{repeat} {word}": digit * times for word, digit in digits.items()}
    return phrases | {"eight hundred": "800"} | _SIGNS


_PHRASES = _phrases()
_VOCABULARY = frozenset(word for phrase in _PHRASES for word in phrase.split())

Said = tuple[int, int, str]


def spoken_digits(text: str) -> list[Said]:
    """Each run of number words, in order, with the figures that it stands for."""
    found = [number for run in _runs(text) for number in _numbers(text, run)]
    return found if text.isascii() else sorted([*found, *_chinese(text)])


def _runs(text: str) -> Iterator[list[Said]]:
    run: list[Said] = []
    for match in paced(_WORD.finditer(text)):
        if (word := fold(match[0])) in _VOCABULARY:
            if run and not _PAUSE.fullmatch(text, run[-1][1], match.start()):
                if len(run) > 1:
                    yield run
                run = []
            run.append((*match.span(), word))
    if len(run) > 1:
        yield run


def _numbers(text: str, words: list[Said]) -> Iterator[Said]:
    said: list[Said] = []
    done = 0
    for at, (start, _, _) in paced(enumerate(words)):
        if at < done:
            continue
        for done in range(min(at + _LONGEST_PHRASE, len(words)), at, -1):
            end = words[done - 1][1]
            figures = _PHRASES.get(" ".join(word for _, _, word in words[at:done]))
            if figures and "," not in text[start:end]:
                said.append((start, end, figures))
                break
        else:
            yield from _dictated(text, said)
            said = []
    yield from _dictated(text, said)


def _dictated(text: str, said: list[Said]) -> Iterator[Said]:
    """Nothing for counting, or for a choice such as "ten, fifteen, twenty"."""
    # In "oh, four one five" and "nine plus", the outer word is not part of the number.
    if said and text[said[0][0] : said[0][1] + 1].lower() == "oh,":
        said = said[1:]
    while said and not said[-1][2].isdigit():
        said.pop()
    values = [int(figures) for _, _, figures in said if figures.isdigit()]
    figures = "".join(figures for _, _, figures in said)
    if len(values) < 2 or len(figures) < _FEWEST or "+" in figures[1:]:
        return
    steps = {after - before for before, after in pairwise(values)}
    rises = min(steps) > 0 and not figures.startswith(("0", "+"))
    if max(values) < 10 or not (rises or steps in ({1}, {-1})):
        yield said[0][0], said[-1][1], figures


def _chinese(text: str) -> Iterator[Said]:
    for run in paced(_CHINESE_RUN.finditer(text)):
        places = [at for at in range(*run.span()) if text[at] in _CHINESE]
        figures = "".join(_CHINESE[text[at]] for at in places)
        # The words on either side may hold a numeral, as 张三 and 一直 do.
        mobile = _MOBILE.search(figures) if len(figures) in (12, 13) else None
        first, last = mobile.span() if mobile else (0, len(figures))
        yield places[first], places[last - 1] + 1, figures[first:last]
