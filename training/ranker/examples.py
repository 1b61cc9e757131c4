"""Show each history to the real ranking code in several forms, and record what it sees."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from histories import History, Query

from twincore.engine import ranking
from twincore.engine.embedding import Embedder
from twincore.engine.ranking._evidence import Search
from twincore.engine.ranking._features import Candidates, candidates
from twincore.engine.ranking._passages import sentences
from twincore.engine.ranking._ranker import design
from twincore.engine.ranking._terms import as_told, terms
from twincore.storage.cores import Scope, memory_key
from twincore.storage.cores.qdrant import QdrantCore
from twincore_guard import Masked, tokens
from twincore_guard._masked import _restore

NOW = datetime(2026, 1, 1, tzinfo=UTC)
# How much each form counts in the fit.
FORMS = {
    "as given": 1.0,
    "user and assistant": 0.3,
    "asked by the user": 0.3,
    "no session": 0.1,
    "no session or speaker": 0.3,
    "nor time": 0.3,
    "a third standalone": 0.3,
    "all standalone": 0.3,
    "20 or fewer": 0.3,
    "in short messages": 0.5,
}
LOOKUP = "one word, "
# These recast two people as a user and an assistant.
CHATS = ("user and assistant", "asked by the user")
SHORT = "in short messages"
# The sets in which two people talk.
PEOPLE = ("locomo", "friends")


@dataclass(frozen=True)
class Example:
    family: str
    form: str
    fold: int
    query: Query
    found: Candidates
    features: np.ndarray  # candidates by weights
    relevant: np.ndarray


def examples(history: History, encoder: Embedder, directory: Path) -> Iterator[Example]:
    people = history.family in PEOPLE
    forms = [form for form in FORMS if form != SHORT and (people or form not in CHATS)]
    yield from _examples(history, forms, encoder, directory)
    if people:
        yield from _examples(_in_short_messages(history), [SHORT], encoder, directory)


def _examples(
    history: History, forms: list[str], encoder: Embedder, directory: Path
) -> Iterator[Example]:
    scope, chance = Scope("training", b"training"), random.Random(history.number)
    core = QdrantCore(directory, encoder.dimension)
    core.clear()
    encoded = ranking.encode(encoder, [turn.masked for turn in history.turns])
    for turn, memory in zip(history.turns, encoded, strict=True):
        core.put(ranking.points(scope, turn.id, 1, memory))
    everything = [turn.id for turn in history.turns]
    # A set with a session for each memory is one history, so its queries are what is held out.
    facts = len({turn.session for turn in history.turns}) == len(everything)
    opener = history.turns[0].masked.speaker

    for form in forms:
        corpus = _shelve(history, form, chance)
        asked = [(form, query) for query in history.queries]
        if form == "asked by the user":
            asked = [(form, _in_own_voice(q)) for q in history.queries if _is_about(opener, q)]
        if form in ("as given", "all standalone"):
            asked += [(LOOKUP + form, query) for query in _lookups(history)]
        for number, (name, query) in enumerate(asked):
            hidden: set[str] = set()
            if form == "20 or fewer":
                shown = chance.sample(everything, chance.randint(2, 16))
                hidden = set(everything) - query.evidence - set(shown)
            visible = np.array([turn.id not in hidden for turn in history.turns])
            layout, question = corpus.layout(visible), ranking.ask(encoder, query.masked, NOW)
            evidence = Search(core, scope, layout, len(corpus)).gather(question, 10)
            found = candidates(layout, question, evidence, 10)
            relevant = np.isin(layout.key[found.rows], [memory_key(m) for m in query.evidence])
            fold = (number if facts else history.number) % 5
            yield Example(history.family, name, fold, query, found, design(found).T, relevant)
    core.close()


def _in_short_messages(history: History) -> History:
    """The history as people text: a message for each sentence, so that a speaker sends several.

    Of an evidence turn, the message that shares the most terms with the answer is the evidence.
    The question's terms break ties.
    """
    messages = {
        turn.id: [
            replace(turn, id=f"{turn.id}.{number}", masked=_with(turn.masked, text=text))
            for number, span in enumerate(sentences(turn.masked.text))
            if (text := turn.masked.text[slice(*span)].strip())
        ]
        for turn in history.turns
    }

    def evidence(query: Query) -> Iterator[str]:
        sought = [set(terms(text)) for text in (query.answer, query.masked.text)]
        for parts in map(messages.get, query.evidence):
            shared = [[len(s.intersection(terms(p.masked.text))) for s in sought] for p in parts]
            yield parts[shared.index(max(shared))].id

    queries = [replace(query, evidence=frozenset(evidence(query))) for query in history.queries]
    turns = [message for parts in messages.values() for message in parts]
    return replace(history, turns=turns, queries=queries)


def _lookups(history: History) -> list[Query]:
    """Queries of one word, or two Chinese characters, that only one turn holds."""
    holders = Counter(term for turn in history.turns for term in set(terms(turn.masked.text)))
    queries = []
    for turn in history.turns[::12]:
        for word in re.findall(r"\b[a-z]{5,}\b|[\u4e00-\u9fff]{2}", turn.masked.text):
            if (found := terms(word)) and holders[found[-1]] == 1:
                masked = _with(turn.masked, text=word, speaker=None)
                queries.append(Query(masked, 0, frozenset([turn.id])))
                break
    return queries


def _in_own_voice(query: Query) -> Query:
    return replace(query, masked=_with(query.masked, text=as_told(query.masked.text)))


def _with(masked: Masked, **changes: str | None) -> Masked:
    return _restore({**masked.stored(), **changes})


def _is_about(speaker: str | None, query: Query) -> bool:
    return re.findall(tokens.pattern("PERSON"), query.masked.text)[:1] == [speaker]


def _shelve(history: History, form: str, chance: random.Random) -> ranking.Corpus:
    cues = []
    sessions = sorted({turn.session for turn in history.turns})
    apart = set(chance.sample(sessions, len(sessions) // 3))
    for order, turn in enumerate(history.turns):
        masked, time, session = turn.masked, turn.time, turn.session
        if form in ("no session or speaker", "nor time", "20 or fewer"):
            masked, session = _with(masked, speaker=None), None
        if form == "no session":
            session = None
        if form in CHATS:
            opener = masked.speaker == history.turns[0].masked.speaker
            masked = _with(masked, speaker="user" if opener else "assistant")
        if form in ("nor time", "20 or fewer"):
            time = NOW.timestamp()
        if form in ("all standalone", "20 or fewer") or (
            form == "a third standalone" and turn.session in apart
        ):
            session = turn.id
        cues.append(ranking.cues_of(turn.id, order, masked, time, session))
    return ranking.Corpus(np.array(cues, ranking.CUES))
