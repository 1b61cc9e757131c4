"""Assemble the text that the name finder learns from: labelled text, its variants, and more."""

import random
from collections.abc import Iterator
from pathlib import Path

import labelled
import regex
import sources
from invent import Chinese, English, Inventor, Runs
from rewording import reword

from twincore_guard._features import ADDRESS, NAME_START, NONE, OTHER_ENTITY
from twincore_guard._lexicon import COMMON, FAMILY, FREQUENT, GIVEN, PLACE, TITLES, flags
from twincore_guard._streets import NUMBER
from twincore_guard._view import HIDDEN

IGNORED = -100
# For each public set: how many variants are made of a text that names someone, and of any other.
SETS = {
    "en_wnut17": (3, 0.4),
    "en_btc": (2, 0.4),
    "en_web": (4, 2),
    "en_assistant": (0, 0.6),
    "en_bookings": (1, 0.2),
    "en_commands": (2, 0.5),
    "en_support": (1, 1),
    "en_handbook": (0, 1),
    "en_questions": (0, 1),
    "en_synth": (2, 1),
    "zh_weibo": (3, 0.2),
    "zh_wiki": (2, 0.4),
    "zh_travel": (0, 0.2),
}
# These label a given name and a surname apart.
_NAMES_IN_PARTS = ("en_bookings", "en_support")
_WRITTEN_VARIANTS = (3.5, 3)
_CLASSES = {
    **dict.fromkeys(["person", "PER", "PER.NAM", "PERSON"], NAME_START),
    **dict.fromkeys(["PER.NOM", "LOC.NOM", "ORG.NOM", "GPE.NOM"], NONE),
    **dict.fromkeys(["DATE_TIME", "TITLE", "AGE", "NRP", "DOMAIN_NAME"], NONE),
    **dict.fromkeys(["EITHER", "ZIP_CODE"], IGNORED),
    "STREET_ADDRESS": ADDRESS,
}
# The model runs after the patterns, and reads these in place of what they found.
_STAND_INS = {
    **dict.fromkeys(["EMAIL_ADDRESS", "PHONE_NUMBER", "CREDIT_CARD", "IBAN_CODE"], NUMBER),
    **dict.fromkeys(["US_SSN", "US_DRIVER_LICENSE", "IP_ADDRESS", "BIRTH_DATE"], NUMBER),
    "NAMED_ID": HIDDEN,
}
_HANDLE = regex.compile(r"@ ?\w+", regex.ASCII)
_MASKED_HANDLE = regex.compile(r"@\w+", regex.ASCII)
_WEIBO_HANDLE = regex.compile(r"@[\w-]+")
_PRONOUNS = {
    "en": r"\b(?:[Hh]e|[Ss]he|him|[Hh]is)\b(?!')",
    "zh": r"(?<!其|吉)[他她](?!们|人)",
    "de": r"\b[Ee]r\b",
    "fr": r"\bElle\b",
    "es": r"\b(?:[Éé]l|[Ee]lla)\b",
    "it": r"\b[Ll]ui\b",
    "nl": r"\b[Hh]ij\b",
}
_PLACEHOLDER_NAME = regex.compile(r"\b(John|Mary|Bill|Sue|Sam|Tom|Peter|Jim|Bob|Smith)\b")


def to_runs(row: dict, name: str) -> Runs:
    text = row["text"]
    labels = [(NONE, 0)] * len(text)
    stand_ins = {}
    for number, span in enumerate(row["spans"], 1):
        start, end, kind = span["start"], span["end"], span["type"]
        label = _CLASSES.get(kind, OTHER_ENTITY)
        if kind in _STAND_INS:
            stand_ins[start] = _STAND_INS[kind], NONE
        elif _is_doubtful(name, label, text[start:end]):
            label = IGNORED
        elif name == "en_bookings" and label == OTHER_ENTITY:  # dates, times and numbers
            label = NONE
        elif (
            name in _NAMES_IN_PARTS and label == NAME_START and _follows_a_name(text, labels, start)
        ):
            start, number = start - 1, labels[start - 2][1]
        labels[start:end] = [(label, number)] * (end - start)
    # The sets disagree about handles, and a pattern finds those anyway.
    for handle in (_WEIBO_HANDLE if name == "zh_weibo" else _HANDLE).finditer(text):
        for at in range(*handle.span()):
            if name != "zh_weibo" or labels[at][0] == NONE:
                labels[at] = IGNORED, 0
    cuts = [at for at in range(len(text)) if at == 0 or labels[at] != labels[at - 1]]
    ranges = zip(cuts, [*cuts[1:], len(text)], strict=True)
    runs = [stand_ins.get(a, (text[a:b], labels[a][0])) for a, b in ranges]
    return [(HIDDEN, NONE) if _MASKED_HANDLE.fullmatch(run[0]) else run for run in runs]


def _follows_a_name(text: str, labels: list[tuple[int, int]], start: int) -> bool:
    return start > 1 and text[start - 1] == " " and labels[start - 2][0] == NAME_START


def _is_doubtful(name: str, label: int, value: str) -> bool:
    if name == "en_commands":
        return label == NAME_START and _is_no_name(value)
    return name == "en_assistant" and _may_be_a_person(value)


def _may_be_a_person(value: str) -> bool:
    """The assistant's concerts bear their singers' names. A user's friend would look the same."""
    given, *rest = value.split()
    is_given = (
        flags(given) & (GIVEN | PLACE) == GIVEN and flags(given) & (COMMON | FREQUENT) != COMMON
    )
    return is_given and len(rest) == 1 and flags(rest[0]) & (COMMON | FAMILY) != COMMON


def _is_no_name(value: str) -> bool:
    """The commands also label "mom" and "dr smith" as people."""
    words = value.split()
    return words[0] in TITLES or flags(words[0]) & (COMMON | GIVEN | FAMILY) == COMMON


def training_text(data: Path, rng: random.Random) -> Iterator[Runs]:
    english = English(rng)
    chinese = Chinese(rng, english)
    for name, counts in SETS.items():
        texts = [to_runs(row, name) for row in labelled.public(data, name, "fit") if row["text"]]
        inventor = chinese if name.startswith("zh") else english
        yield from texts
        yield from _joined(list(_variants(texts, counts, inventor, rng)), rng, 0.1)
    for language in labelled.LANGUAGES:
        texts = [to_runs(row, "") for row in labelled.written(language, "fit") if row["text"]]
        inventor = chinese if language == "zh" else english.speaking(language)
        yield from texts
        yield from _joined(list(_variants(texts, _WRITTEN_VARIANTS, inventor, rng)), rng, 0.15)
    for runs in _dictionary_examples(english, rng, 3500):
        yield _recase(runs, rng)
    for inventor, count in ((english, 21_000), (chinese, 10_000)):
        texts = []
        for index in range(count):
            runs = inventor.sentence(
                "{A}" if index % (12 if inventor is english else 25) == 0 else ""
            )
            texts.append(_capitalise(runs) if rng.random() < 0.9 else runs)
        yield from (_hide(_recase(runs, rng, 0.2), rng) for runs in _joined(texts, rng, 0.3))


def _variants(
    texts: list[Runs], counts: tuple[float, float], inventor: Inventor, rng: random.Random
) -> Iterator[Runs]:
    """The same sentences with other people and things, in other letter cases and spacings."""
    things = [text for runs in texts for text, label in runs if label == OTHER_ENTITY]
    for runs in texts:
        named = any(label == NAME_START for _, label in runs)
        for _ in range(int(counts[not named] + rng.random())):
            variant = _rename(runs, inventor, rng) if rng.random() < 0.8 else runs
            variant = [_replace(run, things, inventor, rng) for run in variant]
            if inventor.language != "zh":
                variant = _tokenise(variant) if rng.random() < 0.2 else _detokenise(variant)
                if all(text == text.lower() for text, _ in runs):
                    variant = _capitalise(variant)
            yield _hide(_recase(variant, rng, 0.3 if inventor.language == "en" else 0.12), rng)


def _replace(
    run: tuple[str, int], things: list[str], inventor: Inventor, rng: random.Random
) -> tuple[str, int]:
    text, label = run
    if label == ADDRESS and rng.random() < 0.7:
        return inventor.fill("A")
    if label == OTHER_ENTITY and rng.random() < 0.35:
        return rng.choice(things) if rng.random() < 0.6 else inventor.stranger("city"), label
    if label == NONE and rng.random() < 0.7:
        return reword(text, inventor.language, rng), label
    return run


def _joined(texts: list[Runs], rng: random.Random, share: float) -> Iterator[Runs]:
    """Join a share of the texts into longer ones, since a word's states depend on the length."""
    rng.shuffle(texts)
    while texts:
        runs = texts.pop()
        more = rng.choice([1, 1, 1, 2, 3, 8]) if rng.random() < share else 0
        for _ in range(min(more, len(texts))):
            last = runs[-1][0][-1]
            gaps = ["，", "。", "\n"] if last >= "\u3400" else [". ", "\n"]
            runs = [*runs, (rng.choice(gaps if last.isalnum() else " \n"), NONE), *texts.pop()]
        yield runs


def _dictionary_examples(english: English, rng: random.Random, count: int) -> Iterator[Runs]:
    """WordNet's examples span the whole vocabulary, and their pronouns mark where names fit."""
    examples = [
        example
        for part in ("noun", "verb", "adj", "adv")
        for _, _, found in sources.synsets(part)
        for example in found
        # Any other capital may be an unlabelled name.
        if example.count(" ") >= 3
        and not regex.search(r"(?<!^)\b(?!I\b)[A-Z]", _PLACEHOLDER_NAME.sub("x", example))
        and (
            example[0].islower() or regex.match(r"(The|He|She|They|We|I|This|You|My|It)\b", example)
        )
    ]
    rng.shuffle(examples)
    for index in range(count):
        runs: Runs = []
        for example in examples[2 * index : 2 * index + 2]:
            parts = enumerate(_PLACEHOLDER_NAME.split(example + rng.choice([". ", ". ", "! "])))
            sentence = [(part, NAME_START if odd % 2 else NONE) for odd, part in parts if part]
            runs += _capitalise(_rename(sentence, english, rng))
        yield runs


def _rename(runs: Runs, inventor: Inventor, rng: random.Random) -> Runs:
    """Swap each name, and most pronouns, for an invented name."""
    renamed: Runs = []
    for text, label in runs:
        done = 0
        for match in regex.finditer(_PRONOUNS[inventor.language], text) if label == NONE else ():
            if rng.random() < 0.6:
                renamed += [(text[done : match.start()], NONE), inventor.fill("P")]
                renamed.append(("'s" if match[0].lower() == "his" else "", NONE))
                done = match.end()
        renamed.append((inventor.namesake(text) if label == NAME_START else text[done:], label))
    return [run for run in renamed if run[0]]


def _detokenise(runs: Runs) -> Runs:
    glue = regex.compile(r" (?=[.,!?:;)]|n't|'(?:s|m|re|ve|ll|d)\b)|(?<=[(@#]) ")
    return [(glued, label) for text, label in runs if (glued := glue.sub("", text))]


def _tokenise(runs: Runs) -> Runs:
    """As the public sets write it, and as some speech recognisers do."""
    gap = regex.compile(r"(?<! )(?=[.,!?:;)»-](?!\d))|(?<=[(«-])(?! )")
    return [(gap.sub(" ", text), label) for text, label in runs]


def _capitalise(runs: Runs) -> Runs:
    (text, label), *rest = runs
    return [(text[:1].upper() + text[1:], label), *rest]


def _recase(runs: Runs, rng: random.Random, lower: float = 0.27) -> Runs:
    draw = rng.random()
    if draw < lower:
        return [(text.lower(), label) for text, label in runs]
    if draw < lower + 0.05:
        return [(text if label == NONE else text.lower(), label) for text, label in runs]
    if draw < lower + 0.07:
        return [(text.upper(), label) for text, label in runs]
    if draw < lower + 0.09:
        return [(text.upper() if label == NAME_START else text, label) for text, label in runs]
    return runs


def _hide(runs: Runs, rng: random.Random) -> Runs:
    """The guard reads its own output again, so the model has to know masked text."""
    if rng.random() > 0.12:
        return runs
    return [
        (HIDDEN, NONE) if label in (NAME_START, ADDRESS) and rng.random() < 0.7 else (text, label)
        for text, label in runs
    ]
