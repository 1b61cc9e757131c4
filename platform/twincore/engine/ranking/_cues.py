"""Surface cues in a memory and in a query, in English and Chinese."""

import math
import re
from typing import NamedTuple

from twincore.storage.cores.contract import memory_key
from twincore_guard import Masked, tokens

# Cues are read on every memory, so only a text's opening is looked at.
_OPENING = 400
_TIMES = """
yesterday today tonight tomorrow ago last next recently since week weeks weekend month months year
years monday tuesday wednesday thursday friday saturday sunday january february march april june
july august september october november december
"""
_TIME_WORDS = frozenset(_TIMES.split())
_CHINESE_TIME = re.compile(
    "[昨今明前后]天|[上下这本]个?(?:周|星期|月)|[去今明]年|最近|周[末一二三四五六日]"
    "|[一二三四五六七八九十]月"
)
_NUMERIC_DATE = re.compile(r"[0-9](?: ?[年月]| May\b|[-/]\d\d?[-/]\d|\d\d\d\b|(?<=May \d))")
# A digit that is not a token's number.
_NUMBER = re.compile(f"[0-9](?![0-9]*{tokens.CLOSE})")
_PAST = frozenset(("went", "got", "had", "took", "made", "was", "saw", "bought", "met", "won"))
_LABEL = re.compile(
    f"({tokens.pattern('PERSON')}|user|human|assistant|ai|bot|用户|助手) ?[:：]", re.IGNORECASE
)
_CAPITALISED = re.compile(r' (?<=[a-z,] )(?:["“]|[A-Z][A-Za-z])|《')

ASKS_WHEN = re.compile(
    r"^\W*(?:when|since when|how long|(?:(?:in|on) )?(?:what|which) (?:year|month|week|day|date))\b"
    r"|什么时候|何时|哪一?[天年]|几月|几号|多久"
)
ASKS_LATEST = re.compile(
    r"\b(?:now|current(?:ly)?|latest|newest|recent(?:ly)?|lately|these days|nowadays|last time)\b"
    r"|现在|目前|最近|最新|如今|上一?次"
)
ASKS_PAST = re.compile(
    r"\b(?:did|was|were|had|said|told|happened|mentioned|discussed|talked|earlier)\b"
    r"|了|过|曾经?|提到|聊的|说的"
)
ASKS_MACHINE = re.compile(
    # "Did you note my diet?" is about what the user said.
    r"\b(?:did(?:n['’]t)? you (?!note|remember|save|store|record|know|hear|get|forget|catch)\w+"
    r"|(?:have|had) you (?:said|told|given|written|sent|made|recommended|suggested|mentioned)"
    r"|you(?: had| have|['’]ve)?(?: just| once| previously| earlier)? "
    r"(?:said|told|gave|given|wrote|written|sent|made|came up|\w{3,}ed)"
    r"|your (?:\w+ ){0,2}(?:advice|answer|reply|response|recommendation|suggestion|tip|idea|plan"
    r"|list|explanation|recipe|draft|summary|example)s?"
    r"|(?:was|were) (?:i |we )?(?:told|advised|recommended|suggested)(?! by)"
    r"|according to you|the assistant)\b"
    # "Can you recommend…" asks for something new, and not for what was said.
    r"|(?<![和跟向给对与诉问请])你(?![能可会帮])"
    r"[^，。？！,我]{0,5}(?:[给向为跟对和]我)?(?:推荐|建议|说|告诉|提到|介绍|写|教)"
)
ASKS_BOTH = re.compile(
    r"\bwe(?:['’]ve| have| had)? (?:discuss|talk|cover|solve|decide|agree|went over|came up)"
    r"|(?:我们|咱们)[^，。？！,]{0,4}(?:讨论|聊|谈|商量)"
)
ASKS_MANY = re.compile(
    r"\b(?:what|which) (?:[\w-]+ ){0,4}?[a-z]+[^s ]s (?:has|have|did|do|does|are|were)\b"
    r"|\b(?:how many|what are|both|list|all (?:of )?(?:my|the))\b"
    rf"|\b(?:has|have) (?:{tokens.OPEN}|i\b|we\b)|哪些|哪几|几次|多少次|所有"
)
ASKS_NAME = re.compile(
    r"^\W*(?:where|who|which)\b|\b(?:names?|called)\b|\bwhat (?:\w+ )?\w+s (?:has|have|did|do)"
    r"|谁|哪里|哪儿|哪[个些家部本]|名字|叫什么"
)
ASKS_SELF = re.compile(r"\b(?:i|me|my|mine|we|our|he|she|his|her|they|their)\b|我|他|她")
_ASKS = re.compile(r"[?？]|\b(?:wh(?:at|en|ere|ich|o|y)|how)\b|什么|[吗呢哪谁几]|怎|多少")


def is_lookup(query: str) -> bool:
    """Whether a query is a few words to be found, as in a search box, and not a sentence."""
    short = len(query.split()) <= 4 and sum(character > "\u2e80" for character in query) <= 8
    return short and _ASKS.search(query) is None


class Shape(NamedTuple):
    asks: bool
    ends_asking: bool
    dated: bool
    proper_names: int
    recounts: bool
    counts: bool
    # From 0 to 1. It stops growing at a short paragraph, so that long replies gain nothing.
    length: float


def shape(text: str) -> Shape:
    opening = text[:_OPENING]
    lower = opening.lower().replace(",", " ").replace(".", " ").replace("!", " ")
    words = set(lower.split())
    dated = not _TIME_WORDS.isdisjoint(words)
    recounts = "ed " in lower or not _PAST.isdisjoint(words)
    if not opening.isascii():
        dated = dated or _CHINESE_TIME.search(opening) is not None
        recounts = recounts or "了" in opening
    number = _NUMBER.search(opening)
    ending = text[-_OPENING:].rstrip()
    return Shape(
        "?" in ending or "？" in ending,
        ending.endswith(("?", "？")),
        dated or bool(number and _NUMERIC_DATE.search(opening, number.start())),
        min(len(_CAPITALISED.findall(opening)), 2),
        recounts,
        number is not None,
        min(math.log1p(len(opening.encode()) / 20) / math.log1p(12), 1),
    )


def speaker_of(masked: Masked) -> str:
    """The speaker, who may also be given as a chat `role`, or as a label: "User: hello"."""
    if masked.speaker:
        return masked.speaker
    for key in ("role", "speaker"):
        if masked.metadata and isinstance(value := masked.metadata.get(key), str):
            return value
    label = _LABEL.match(masked.text)
    return label[1] if label else ""


def name_code(name: str) -> int:
    """Stands for a speaker, or for a word that may name one. Zero is nobody."""
    words = name.casefold().split(maxsplit=1)
    return memory_key(words[0]) | 1 if words else 0
