"""Scenes: stretches of a conversation, each told by its most typical sentences.

A scene is made from its messages whenever it is read, so it cannot outlive any of them.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from twincore import ranking
from twincore.access.caller import Caller
from twincore.layers.timeline import Span
from twincore.memory import read
from twincore.memory.catalogue import session_of
from twincore.memory.views import Card, Lens, View
from twincore.service import Service
from twincore.wire.fields import Page
from twincore.wire.layers import Scene, SceneListing

_TURNS = 20
_PAUSE_SECONDS = 1800
_SENTENCES = 3
_SENTENCE = re.compile(r"\S.{0,200}?(?:[.!?](?=\s)|[。！？]|$)|\S.{200}", re.MULTILINE)
_READ_CHARACTERS = 2000


def stretches(turns: Sequence[Card]) -> list[list[Card]]:
    scenes: list[list[Card]] = []
    for card in turns:
        paused = scenes and card.occurred_at - scenes[-1][-1].occurred_at > _PAUSE_SECONDS
        if not scenes or paused or len(scenes[-1]) == _TURNS:
            scenes.append([])
        scenes[-1].append(card)
    return scenes


def _by_message(turns: Sequence[Card]) -> dict[str, str]:
    return {card.id: scene[0].id for scene in stretches(turns) for card in scene}


def holding(view: View, lens: Lens, memories: Iterable[str]) -> dict[str, str]:
    """The scene of each of these that is in one."""
    found = ((m, view.of_conversation(lens, view.cards[m].session, _by_message)) for m in memories)
    return {memory: scene_of[memory] for memory, scene_of in found if memory in scene_of}


def summary(turns: Iterable[dict[str, Any]]) -> str:
    sentences = list(
        dict.fromkeys(
            (turn["speaker"], sentence.strip())
            for turn in turns
            for sentence in _SENTENCE.findall(turn["text"][:_READ_CHARACTERS])
        )
    )
    terms = [set(ranking.terms(sentence)) for _, sentence in sentences]
    weights = Counter(term for some in terms for term in some)
    chosen: list[int] = []

    def worth(n: int) -> float:
        return sum(weights[term] for term in terms[n]) / math.sqrt(len(terms[n]) + 4)

    for _ in sentences[:_SENTENCES]:
        chosen.append(max((n for n in range(len(sentences)) if n not in chosen), key=worth))
        # What has been said is worth nothing a second time.
        for term in terms[chosen[-1]]:
            del weights[term]
    picked = (sentences[n] for n in sorted(chosen))
    return " ".join(f"{speaker}: {text}" if speaker else text for speaker, text in picked)


def _oldest_first(conversations: Iterable[Sequence[Card]]) -> list[list[Card]]:
    found = [scene for turns in conversations for scene in stretches(turns)]
    return sorted(found, key=lambda scene: (scene[0].occurred_at, scene[0].order))


def every(view: View, lens: Lens, sessions: Iterable[str | None]) -> list[list[Card]]:
    return _oldest_first(view.conversation(lens, session) for session in sessions)


def _by_source(_now: float, spans: list[Span]) -> dict[str, list[str]]:
    stated: dict[str, list[str]] = {}
    for span in spans:
        for source in span.sources:
            stated.setdefault(source, []).append(span.first.id)
    return stated


def facts_by_source(view: View, lens: Lens, memories: Iterable[str]) -> dict[str, list[str]]:
    stated = view.of_facts(lens, _by_source)
    return {memory: stated[memory] for memory in memories if memory in stated}


def scene_of(turns: list[dict[str, Any]], stated: dict[str, list[str]]) -> Scene:
    return Scene(
        id=turns[0]["id"],
        started_at=turns[0]["occurred_at"],
        ended_at=turns[-1]["occurred_at"],
        summary=summary(turns),
        facts=list(dict.fromkeys(fact for turn in turns for fact in stated.get(turn["id"], ()))),
        sources=[turn["id"] for turn in turns],
    )


def list_scenes(service: Service, caller: Caller, listing: SceneListing) -> Page[Scene]:
    """Summaries of a user's conversations, oldest first."""
    reading, start = read.begin_look(service, caller, listing), int(listing.cursor or 0)
    page, stated, more = [], {}, False
    if lens := reading.user_lens:
        wanted = session_of(lens.owner, listing.session_id)
        with service.views.current(lens.owner) as view:
            found = (
                view.of_conversation(lens, wanted, stretches)
                if wanted
                else view.of_conversations(lens, _oldest_first)
            )
            page = [[card.id for card in one] for one in found[start : start + listing.limit]]
            stated = facts_by_source(view, lens, (memory for one in page for memory in one))
            more = start + listing.limit < len(found)
    ids = [memory for one in page for memory in one]
    records = list(read.visible(reading, ids, [lens.owner] if lens else []).values())
    shown = {fields["id"]: fields for fields in reading.shown(records)}
    turns = ([shown[memory] for memory in one if memory in shown] for one in page)
    items = [scene_of(some, stated) for some in turns if some]
    service.record(lambda commit: reading.log(commit, "scenes", records))
    return Page[Scene](items=items, next=str(start + listing.limit) if more else None)
