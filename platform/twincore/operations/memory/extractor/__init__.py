"""The default extractor: what a speaker states of themselves, with no LLM.

1. Blank out what is pasted or quoted (`_own_words`).
2. Tag each passage that may hold a statement (`_cues`, `_tagger`).
3. Cut out the values (`_values`), and add the plain statements that it missed (`_plain`).
4. Settle what the message says as a whole.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from twincore.engine.timeline import AFFIRMING, topic_of
from twincore.operations.memory.extractor import _plain, _tagger, _values
from twincore.operations.memory.extractor._cues import may_state
from twincore.operations.memory.extractor._own_words import own_words
from twincore_guard import is_place, tokens

CONFIDENCE = 0.9
# A longer message is more likely a pasted document, whose "I" is someone else.
MAX_CHARACTERS = 4000
MAX_FACTS = 12

_SURE = 0.6
_LIKELY = 0.35
_DISTINCT = 0.8
_PASSAGE_BYTES = 130
_ANSWER_BYTES = 100
_QUESTION_CHARACTERS = 100
_SENTENCE = re.compile(r"(?:[^.!?。！？\n\0]|\.(?=\w)|(?<=\bSt)\.)+[.!?。！？\n]*")
# The tagger would take what follows "confession:" or 跟你说个事 for someone else's words.
_PREAMBLE = re.compile(
    r"[A-Za-z' ]{2,25}: (?=(?:[\w']+ ){2})|我?[跟和给][你您]们?[说讲](?:个事儿?|一下|一声)?[，：, ]"
)
_ALSO = re.compile(r"\balso work|也在|还在.*兼职", re.IGNORECASE)
_ASKS = re.compile(
    r"[^.!?。！？\n]+[?？]"
    r"|(?:\bplease (?:provide|confirm|enter|share|tell)|(?:请|麻烦)您?(?:提供|留|告))"
    r"[^.!?。！？\n]+[.。]?",
    re.IGNORECASE,
)
_AND = re.compile(r"\s*(?:,|and|or|&|/|、|和|或者?|und|oder|et|ou|y|o)\s*", re.IGNORECASE)


class Found(NamedTuple):
    """The value is `text[start:end]`.

    `effect` is one of `AFFIRMING`, or "ends" for a value that no longer holds. With "clears" every
    value of the relation has ended, with "doubts" it may have, and the range is the words that
    say so.
    """

    relation: str
    start: int
    end: int
    effect: str = "states"


def may_be_an_answer(text: str) -> bool:
    """Whether the question before this message could change what it means."""
    return len(text.encode()) <= _ANSWER_BYTES and not text.rstrip().endswith(("?", "？"))


def extract(text: str, prompt: str = "") -> list[Found]:
    """`prompt` is the assistant's turn that `text` replies to. Both are masked."""
    if len(text) > MAX_CHARACTERS:
        return []
    asked = _ASKS.findall(prompt[-3 * _QUESTION_CHARACTERS :])
    question = asked[-1].strip()[-_QUESTION_CHARACTERS:] if asked else ""
    found: list[Found] = []
    own = own_words(text)
    for start, end in _passages(own):
        preamble = _PREAMBLE.match(text, start, end)
        if preamble and not (preamble[0].isascii() and may_state(preamble[0])):
            start = preamble.end()
        if question or may_state(text[start:end]):
            tagged = _read(text[start:end].replace('"', " "), question)
            found += (f._replace(start=start + f.start, end=start + f.end) for f in tagged)
        question = ""
    found += _missed(own, [one for one in found if one.effect != "doubts"])
    # "I don't like jazz any more" ends a liking, and is no dislike.
    ended = {one.start for one in found if one.effect == "ends"}
    found = [one for one in found if one.effect == "ends" or one.start not in ended]
    return _settled(text, sorted(found, key=lambda one: one.start))[:MAX_FACTS]


def _missed(own: str, tagged: list[Found]) -> Iterator[Found]:
    for sentence in _SENTENCE.finditer(own):
        for relation, first, last, ends in _plain.read(sentence[0]):
            start, end = sentence.start() + first, sentence.start() + last
            if ends or not any(one.start < end and start < one.end for one in tagged):
                adds = _ALSO.search(sentence[0]) is not None
                yield Found(relation, start, end, "ends" if ends else "adds" if adds else "states")


def _passages(own: str) -> Iterator[tuple[int, int]]:
    """Neighbouring sentences go together, up to about the length that the tagger was fitted on."""
    start = end = 0
    for sentence in _SENTENCE.finditer(own):
        if sentence.start() > end or len(own[start : sentence.end()].encode()) > _PASSAGE_BYTES:
            if own[start:end].strip():
                yield start, end
            start = sentence.start()
        end = sentence.end()
    if own[start:end].strip():
        yield start, end


def _runs(chances: _tagger.Floats, effects: _tagger.Floats, words: list[str]) -> list[list[int]]:
    """The pieces of each value. A token stands alone, unless it is part of a pet or the like."""
    runs: list[list[int]] = []
    for at in (at for at, row in enumerate(chances) if 1 - row[0] >= _LIKELY):
        if runs and runs[-1][-1] == at - 1:
            pair = chances[at - 1 : at + 1, 1:]
            relations = pair.argmax(axis=1) + 1
            typed = any(_values.is_typed(_tagger.RELATIONS[one]) for one in relations)
            ending = effects[at - 1 : at + 1, _tagger.EFFECTS.index("ends")]
            differ = relations[0] != relations[1] and pair.max(axis=1).min() > _DISTINCT
            apart = typed and any(map(tokens.ANY.match, words[at - 1 : at + 1]))
            if not (differ or apart or abs(ending[0] - ending[1]) > _DISTINCT):
                runs[-1].append(at)
                continue
        runs.append([at])
    return runs


def _read(text: str, question: str) -> Iterator[Found]:
    ranges, chances, effects = _tagger.tag(text, question)
    for pieces in _runs(chances, effects, [text[start:end] for start, end in ranges]):
        mean = chances[pieces].mean(axis=0)
        label = int(mean[1:].argmax()) + 1
        relation = _tagger.RELATIONS[label]
        effect = _tagger.EFFECTS[int(effects[pieces].mean(axis=0).argmax())]
        # A wrong ending costs a fact, but a missed one leaves a false fact standing.
        if mean[label] < (_SURE if effect in ("states", "adds") else _LIKELY):
            continue
        if effect in ("changes", "clears") and mean[label] < _SURE:
            effect = "doubts"
        start, end = _values.whole_words(text, ranges[pieces[0]][0], ranges[pieces[-1]][1])
        if effect in ("clears", "doubts"):
            if start < end and relation != "favorite" and not tokens.BARE.search(text, start, end):
                yield Found(relation, start, end, effect)
        elif value := _values.cut(text, relation, start, end):
            if _values.is_anothers(text, relation, *value):
                continue
            relation = _values.favorite(text, start) if relation == "favorite" else relation
            yield Found(relation, *value, effect)
            # "I left Poitiers" reads like "I left Acme", and an ending ends only what it names.
            if (relation, effect) == ("works_at", "ends") and is_place(text[slice(*value)]):
                yield Found("lives_in", *value, effect)


def _settled(text: str, found: list[Found]) -> list[Found]:
    """The last word on each value, with endings first so that they end only what came before."""
    last = {(f.relation, text[f.start : f.end].casefold()): f for f in found}
    affirmed: list[Found] = []
    for one in (f for f in last.values() if f.effect in AFFIRMING):
        before = affirmed[-1] if affirmed else None
        listed = (
            before
            and before.relation == one.relation
            and _AND.fullmatch(text, before.end, one.start)
        )
        affirmed.append(one._replace(effect="adds") if listed else one)
    # Whoever has left a trade has left its employer too.
    for one in found:
        if (one.relation, one.effect) == ("occupation", "clears"):
            last["works_at", ""] = one._replace(relation="works_at")
    known = {topic_of(one.relation) for one in affirmed}
    endings = [
        one
        for one in last.values()
        if one.effect == "ends"
        or (one.effect not in AFFIRMING and topic_of(one.relation) not in known)
    ]
    return endings + affirmed
