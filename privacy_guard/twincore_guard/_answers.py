"""In a conversation, the question is the label of its answer: "Your PIN?" and then "4821"."""

import re
from collections.abc import Callable, Iterator
from functools import cache

import regex

from twincore_guard._labelled import lead_in
from twincore_guard._lexicon import COMMON, flags, is_han
from twincore_guard._rules import vocabulary
from twincore_guard._rules.words import STOP, Words, is_any
from twincore_guard._spans import Span

# A question stands at the end of its message, and a longer answer brings its own labels.
_END_OF_A_QUESTION = 300
_LONGEST_ANSWER = 200
_SHORTEST_SECRET = 4
_SHORTEST_WORD = 6

_PASSWORD, _PIN = "password", "pin"
_LABELS = {
    _PASSWORD: vocabulary.PASSWORD,
    _PIN: vocabulary.PIN,
    "date of birth": vocabulary.BIRTH,
    "passport number": vocabulary.PASSPORT,
    "national id": vocabulary.NATIONAL_ID,
    "driver's license": vocabulary.LICENCE,
    "license plate": vocabulary.PLATE,
    "account number": vocabulary.BANK_ACCOUNT,
    "phone": vocabulary.PHONE,
}
# These ask with no question mark.
_ASKS = Words(
    en="what(s) please enter provide give tell confirm type send share need",
    zh="请 請 什么 什麼 多少 告诉 提供 输入",
    de="bitte nennen geben brauche",
    fr="veuillez merci_de donne{r,z} indique{r,z} saisi{r,ssez} besoin",
    es="por_favor dime dígame indi{ca,que,car} introdu{ce,zca} necesito",
    it="per_favore dimmi indi{ca,chi,care} inserisc{i,a} serve",
    nl="graag geef geven voer nodig",
)
# As in "Please never send your password".
_WARNS = Words(
    en="never do_not don't",
    zh="不要 勿 切莫",
    de="nie(mals)",
    fr="jamais",
    es="nunca",
    it="mai",
    nl="nooit",
)
_SENTENCE = re.compile(r".+?(?:[.!?]+(?=\s)|[。！？]|\n(?!\s*[-*•\d])|\Z)", re.DOTALL)
_WORD = regex.compile(r"[^\s\p{Han}。、]+")
_NO_WORD = re.compile(r"\d|[a-z][A-Z]|\w[^\w'’.,/-]+\w|_")
_AROUND = "\"'`“”‘’,.:"


@cache
def _pattern(words: Words) -> regex.Pattern[str]:
    return regex.compile(rf"{words.label}(?:{STOP}|(?<=\p{{Han}}))", regex.IGNORECASE)


def asked_for(question: str, answer: str) -> tuple[str, ...]:
    """The labels of what the end of `question` asks for."""
    end = question[-_END_OF_A_QUESTION:].replace("’", "'")
    if len(answer) > _LONGEST_ANSWER:
        return ()
    requests = [one for one in _SENTENCE.findall(end) if _is_request(one)]
    return tuple(
        label for label, words in _LABELS.items() if any(map(_pattern(words).search, requests))
    )


def _is_request(sentence: str) -> bool:
    is_open = sentence.rstrip(" *\n").endswith(("?", "？", ":", "："))
    return bool(is_open or _pattern(_ASKS).search(sentence)) and not _pattern(_WARNS).search(
        sentence
    )


def answered(
    text: str, labels: tuple[str, ...], found: tuple[Span, ...], find: Callable[[str], list[Span]]
) -> Iterator[Span]:
    """What `find` finds once a label is put before any word of the answer, and its secrets."""
    words = [_bare(word) for word in _WORD.finditer(text)]
    known = [span for span in found if span.type != "PERSON"]
    for label in labels:
        if label not in (_PASSWORD, _PIN):
            lead = lead_in(label)
            for start, end in words:
                if any(map(str.isdigit, text[start : end + 4])):
                    for span in find(f'{lead}{text[start:].rstrip(" .!。")}"'):
                        if span.start == len(lead):
                            last = min(start + span.end - span.start, len(text))
                            known.append(span._replace(start=start, end=last))
                            yield known[-1]
    for start, end in words:
        is_other = any(span.start <= start and end <= span.end for span in known)
        if not is_other and _is_secret(text[start:end], labels, is_alone=_is_alone(text, words)):
            yield Span(start, end, "SECRET", 1.0)


def _bare(word: regex.Match[str]) -> tuple[int, int]:
    start = word.end() - len(word[0].lstrip(_AROUND))
    return start, start + len(word[0].strip(_AROUND))


def _is_alone(text: str, words: list[tuple[int, int]]) -> bool:
    return len(words) == 1 and not any(map(is_han, text))


def _is_secret(word: str, labels: tuple[str, ...], *, is_alone: bool) -> bool:
    if len(word) < _SHORTEST_SECRET or not {_PASSWORD, _PIN} & set(labels):
        return _PIN in labels and is_alone and len(word) == 3 and word.isdecimal()  # a card's code
    if _PASSWORD not in labels:
        return word.isalnum() and any(map(str.isdigit, word))
    if _NO_WORD.search(word):
        return True
    plain = word.rstrip("!?").lower()
    is_remark = flags(plain) & COMMON or is_any(vocabulary.REMARK, plain)
    return is_alone and len(plain) >= _SHORTEST_WORD and not is_remark
