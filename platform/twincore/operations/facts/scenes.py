"""Scenes: stretches of a conversation, each told by its most typical sentences.

A scene is made from its messages whenever it is read, so it cannot outlive any of them.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from twincore.engine import ranking
from twincore.engine.service import Service
from twincore.engine.timeline import Span
from twincore.engine.views import View
from twincore.engine.visibility import MemoryInfo, Visibility
from twincore.operations.handlers import handles
from twincore.operations.memory import read, sessions
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.facts import Scene, SceneListing
from twincore.schemas.fields import Page, cut_page_at
from twincore.schemas.memories import Memory
from twincore.storage.caller import Caller

_TURNS = 20
_PAUSE_SECONDS = 1800
_SENTENCES = 3
_SENTENCE = re.compile(r"\S.{0,200}?(?:[.!?](?=\s)|[。！？]|$)|\S.{200}", re.MULTILINE)
_READ_CHARACTERS = 2000


def stretches(turns: Sequence[MemoryInfo]) -> list[list[MemoryInfo]]:
    scenes: list[list[MemoryInfo]] = []
    for info in turns:
        paused = scenes and info.occurred_at - scenes[-1][-1].occurred_at > _PAUSE_SECONDS
        if not scenes or paused or len(scenes[-1]) == _TURNS:
            scenes.append([])
        scenes[-1].append(info)
    return scenes


def _by_message(turns: Sequence[MemoryInfo]) -> dict[str, str]:
    return {info.id: scene[0].id for scene in stretches(turns) for info in scene}


def holding(view: View, visibility: Visibility, memories: Iterable[str]) -> dict[str, str]:
    """The scene of each of these that is in one."""
    infos = filter(None, map(view.info, memories))
    found = ((one.id, view.of_conversation(visibility, one.session, _by_message)) for one in infos)
    return {memory: scene_of[memory] for memory, scene_of in found if memory in scene_of}


def summary(turns: Iterable[Memory]) -> str:
    sentences = list(
        dict.fromkeys(
            (turn.speaker, sentence.strip())
            for turn in turns
            for sentence in _SENTENCE.findall(turn.text[:_READ_CHARACTERS])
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


def _oldest_first(conversations: Iterable[Sequence[MemoryInfo]]) -> list[list[MemoryInfo]]:
    found = [scene for turns in conversations for scene in stretches(turns)]
    return sorted(found, key=lambda scene: (scene[0].occurred_at, scene[0].order))


def every(view: View, visibility: Visibility) -> list[list[MemoryInfo]]:
    return view.of_conversations(visibility, _oldest_first)


def _by_source(_now: float, spans: list[Span]) -> dict[str, list[str]]:
    stated: dict[str, list[str]] = {}
    for span in spans:
        for source in span.sources:
            stated.setdefault(source, []).append(span.first.id)
    return stated


def facts_by_source(
    view: View, visibility: Visibility, memories: Iterable[str]
) -> dict[str, list[str]]:
    stated = view.of_facts(visibility, _by_source)
    return {memory: stated[memory] for memory in memories if memory in stated}


def scene_of(turns: list[Memory], stated: dict[str, list[str]]) -> Scene:
    return Scene(
        id=turns[0].id,
        started_at=turns[0].occurred_at,
        ended_at=turns[-1].occurred_at,
        summary=summary(turns),
        facts=list(dict.fromkeys(fact for turn in turns for fact in stated.get(turn.id, ()))),
        sources=[turn.id for turn in turns],
    )


@handles(routes.SCENES)
def list_scenes(service: Service, caller: Caller, listing: SceneListing) -> Page[Scene]:
    """Summaries of a user's conversations, oldest first."""
    reading, page, stated, cursor = read.begin_user_read(service, caller, listing), [], {}, None
    if visibility := reading.user_visibility:
        session = sessions.spoken(service, visibility.owner, listing.session_id)
        with service.views.current(visibility.owner) as view:
            if session:
                every_one = view.of_conversation(visibility, session, stretches)
            else:
                every_one = every(view, visibility)
            chosen, cursor = cut_page_at(every_one, listing.cursor, listing.limit)
            page = [[info.id for info in scene] for scene in chosen]
            stated = facts_by_source(view, visibility, (memory for one in page for memory in one))
    found = reading.open([memory for one in page for memory in one]).values()
    shown = {memory.id: memory for memory in reading.shown(found)}
    turns = ([shown[memory] for memory in one if memory in shown] for one in page)
    items = [scene_of(some, stated) for some in turns if some]
    reading.record(Action.SCENES, found)
    return Page[Scene](items=items, next=cursor)
