"""The `context` call: gather what bears on a query, and fit it to a budget."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from twincore.access.caller import Caller
from twincore.context import fitting, profile, state, steps, tokens
from twincore.context.fitting import Deferred, Line, Outline
from twincore.layers import scenes
from twincore.memory import catalogue, read, recall, records
from twincore.memory.catalogue import Record, session_of
from twincore.memory.opening import Opener
from twincore.memory.read import Reading
from twincore.memory.views import Anchor, Card, Lens
from twincore.service import Service
from twincore.storage.recorder import Commit
from twincore.wire.context import Context, ContextQuestion
from twincore.wire.layers import Look
from twincore.wire.memories import Recall, Recalled

_MEMORIES = 8
_TURNS = 200
_ANCHORS = 200
_SPEAKER_TOKENS = 20


class _Gathering:
    """The material of one context, and what is needed to check that it is still current."""

    def __init__(self, reading: Reading, question: ContextQuestion) -> None:
        self.reading = reading
        self.question = question
        self.material = fitting.Material()
        self.records: dict[str, Record] = {}
        self.states: list[Record] = []
        # Facts and steps are cited from a view, which was current to these entries.
        self.seen: dict[str, int] = {}

    def _open(self, found: list[Record]) -> list[dict[str, Any]]:
        self.records |= {record.row.id: record for record in found}
        return self.reading.shown(found)

    def of_user(self, lens: Lens) -> None:
        reading, lines = self.reading, self.material.lines
        blocks = records.shown(reading, "block")
        lines["blocks"] = [
            Line("block", [block.row.id], f"{block.body['name']}: ", fields["text"])
            for block, fields in zip(blocks, self._open(blocks), strict=True)
        ]
        with reading.service.views.current(lens.owner) as view:
            known, self.seen["fact"] = view.of_facts(lens, profile.of), view.seen
        reveal, budget = self.question.reveal, self.question.budget
        lines["profile"] = profile.revealed(reading, known, budget) if reveal else known.lines

    def of_task(self, lens: Lens, opener: Opener, session_id: str, task: str) -> None:
        self.states = records.shown(self.reading, "state", [session_id, task])
        self.material.lines["state"] = [
            Line("state", [fields["id"]], "", f"{name} = {_plain(value)}")
            for fields in self._open(self.states)
            for name, value in fields["metadata"].items()
        ]
        found = steps.of_task(self.reading, lens, opener, session_id, task)
        self.material.steps, self.seen["step"] = found

    def of_conversation(self, lens: Lens, opener: Opener, session: str | None) -> None:
        service, lines = self.reading.service, self.material.lines
        with service.views.current(lens.owner) as view:
            marked = filter(lens.shows, (view.cards[memory] for memory in view.anchors))
            cards = [card for card in marked if card.pinned or card.session in (None, session)]
            cards.sort(key=lambda card: (not card.pinned, card.occurred_at, card.order))
            anchors = [(card, view.anchors[card.id]) for card in cards[:_ANCHORS]]
            latest = view.conversation(lens, session)[-_TURNS:] if session else []
            stretches = view.of_conversation(lens, session, scenes.stretches) if session else []
            fading = view.decaying & {card.id for card in (*cards[:_ANCHORS], *latest)}
        faded = read.faded(service, fading)
        anchors = [(card, anchor) for card, anchor in anchors if card.id not in faded]
        turns = [card.id for card in reversed(latest) if card.id not in faded]
        opener.expect(turns)
        opener.expect([card.id for card, _ in sorted(anchors, key=lambda one: one[1].size)])
        lines["anchors"] = [self._anchor(opener, card, anchor) for card, anchor in anchors]
        lines["turns"] = [Deferred("message", [m], partial(_turn, opener, m)) for m in turns]
        lines["scenes"] = _scenes(opener, stretches, set(turns), len(latest))

    def _anchor(self, opener: Opener, card: Card, anchor: Anchor) -> Deferred:
        def opened() -> tuple[str, str]:
            who, text = _turn(opener, card.id)
            return f"{anchor.kind}: {who}", text

        lead = f"{anchor.kind}: {_who({'speaker': anchor.speaker, 'metadata': card.metadata})}"
        as_stored = not (self.question.reveal and anchor.has_values)
        outline = Outline(lead, anchor.size, anchor.least_tokens) if as_stored else None
        return Deferred(card.kind, [card.id], opened, outline)

    def recalled(self) -> Recalled:
        service, caller, lines = self.reading.service, self.reading.caller, self.material.lines
        near = [*lines.get("anchors", []), *lines.get("turns", [])[: fitting.HARD_TURNS]]
        present = {memory for line in near for memory in line.ids}
        shared = self.question.model_dump(
            include={"query", "user_id", "intent", "purpose", "reveal"}
        )
        found = recall.recall(service, caller, Recall(**shared, limit=_MEMORIES + len(present)))
        hits = [hit for hit in found if hit.id not in present][:_MEMORIES]
        owners = [service.store.keys.tenant(caller.tenant), *filter(None, [self.reading.owner])]
        kept = read.visible(self.reading, [hit.id for hit in hits], owners)
        lines["memories"] = [
            Line(
                fields["kind"],
                [fields["id"]],
                f"{fields['occurred_at'][:10]} {_who(fields)}",
                fields["text"],
            )
            for fields in self._open(list(kept.values()))
        ]
        return found


def _turn(opener: Opener, memory: str) -> tuple[str, str]:
    fields = opener.fields(memory)
    return _who(fields), fields["text"]


def _scenes(
    opener: Opener, stretches: Sequence[Sequence[Card]], turns: set[str], reach: int
) -> list[Deferred]:
    """The scenes of the last `reach` messages, latest first, told from those among `turns`."""

    def told(ids: list[str]) -> tuple[str, str]:
        return "", scenes.summary(map(opener.fields, ids))

    lines = []
    for scene in reversed(stretches):
        if reach <= 0:
            break
        reach -= len(scene)
        if ids := [card.id for card in scene if card.id in turns]:
            lines.append(Deferred("scene", ids, partial(told, ids)))
    return lines


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _who(fields: Mapping[str, Any]) -> str:
    """Quoted apart from the text, so that a user cannot write a turn for the assistant."""
    speaker = fields["speaker"] or fields["metadata"].get("role")
    named = speaker and isinstance(speaker, str)
    return f"{fitting.quoted(tokens.clip(speaker, _SPEAKER_TOKENS))}: " if named else ""


def context(service: Service, caller: Caller, question: ContextQuestion) -> Context:
    """Prompt-ready text with citations, within a budget of tokens."""
    # The user's own sections do not depend on the query, so only the recall is routed by it.
    look = Look(**question.model_dump(include={"user_id", "purpose", "reveal"}))
    reading = read.begin_look(service, caller, look)
    gathering, session_id = _Gathering(reading, question), question.session_id
    lens, opener = reading.user_lens, None
    if lens:
        opener = Opener(reading, lens.owner)
        gathering.of_user(lens)
        gathering.of_conversation(lens, opener, session_of(lens.owner, session_id))
        if session_id:
            gathering.of_task(lens, opener, session_id, question.task)
    found = gathering.recalled()
    fitted = fitting.fit(gathering.material, question.budget)
    cited = dict.fromkeys(memory for citation in fitted.citations for memory in citation.ids)
    opened = [*gathering.records.values(), *(opener.records.values() if opener else ())]
    shown = [record for record in opened if record.row.id in cited]

    def work(commit: Commit) -> None:
        catalogue.require_current(commit.connection, shown)
        if lens:
            for kind, seen in gathering.seen.items():
                ids = [memory for one in fitted.citations if one.kind == kind for memory in one.ids]
                read.require_unchanged(commit, lens.owner, ids, seen)
        reading.log_ids(commit, "context", list(cited))
        state.keep_alive(commit, reading, gathering.states)

    service.record(work)
    return Context(
        **vars(fitted),
        tokens=tokens.count(fitted.text),
        rule=found.rule,
        degraded=found.degraded,
    )
