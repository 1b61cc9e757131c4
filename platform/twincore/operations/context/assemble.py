"""The `context` call: gather what bears on a query, and fit it to a budget."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

from twincore.engine import tokens
from twincore.engine.metadata import Anchor
from twincore.engine.service import Service
from twincore.engine.visibility import MemoryInfo, Visibility
from twincore.operations.context import (
    fitting,
    profile,
    recalled,
    snapshots,
    steps,
    tasks,
    workflow,
)
from twincore.operations.context.lines import Deferred, Line, Outline, said_by
from twincore.operations.facts import scenes
from twincore.operations.handlers import handles
from twincore.operations.memory import read, recall, records, sessions
from twincore.operations.memory.opening import Opener
from twincore.operations.memory.read import Reading
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.context import Context, ContextQuestion
from twincore.schemas.facts import UserRead
from twincore.schemas.kinds import BlockBody, Body, StateBody
from twincore.schemas.memories import Memory, Recall, Recalled
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit
from twincore.storage.records import Record, Stale
from twincore.storage.tables import catalogue

_MEMORIES = 8
_TURNS = 200
_ANCHORS = 200


@dataclass(frozen=True)
class Prompt:
    """What the prompt that a context goes into holds already, and is not to be told again."""

    texts: Collection[str] = ()
    has_turns: bool = False


_NO_PROMPT = Prompt()


class _Gathering:
    """The material of one context, and what is needed to check that it is still current."""

    def __init__(self, reading: Reading, question: ContextQuestion, prompt: Prompt) -> None:
        self.prompt = prompt
        self.reading = reading
        self.question = question
        self.material = fitting.Material()
        self.records: dict[str, Record[Body]] = {}
        self.states: list[Record[StateBody]] = []
        # Facts and steps are cited from a view, which was current to these entries.
        self.seen: dict[str, int] = {}

    def _open(self, found: Collection[Record[Body]]) -> list[Memory]:
        self.records |= {record.id: record for record in found}
        return self.reading.shown(found)

    def of_user(self, visibility: Visibility) -> None:
        reading, lines = self.reading, self.material.lines
        blocks = records.shown(reading, BlockBody)
        lines["blocks"] = [
            Line("block", [block.id], f"{block.body.name}: ", shown.text)
            for block, shown in zip(blocks, self._open(blocks), strict=True)
        ]
        with reading.service.views.current(visibility.owner) as view:
            known, self.seen["fact"] = view.of_facts(visibility, profile.of), view.seen
        reveal, budget = self.question.reveal, self.question.budget
        lines["profile"] = profile.revealed(reading, known, budget) if reveal else known.lines

    def of_task(self, visibility: Visibility, opener: Opener, session_id: str, task: str) -> None:
        self.states = records.shown(self.reading, StateBody, [session_id, task])
        table = self.reading.service.rules.table
        self.material.lines["state"] = [
            Line("state", [one.id], "workflow: ", workflow.in_words(table, one.body))
            for one in self.states
            if one.body.workflow
        ] + [
            Line("state", [shown.id], "", f"{name} = {_plain(value)}")
            for shown in self._open(self.states)
            for name, value in shown.metadata.items()
        ]
        found = steps.of_task(self.reading, visibility, opener, session_id, task)
        self.material.steps, self.seen["step"] = found

    def of_other_tasks(self) -> None:
        """Where each stands, and none of its variables, which are that task's alone."""
        others, lines = tasks.unfinished(self.reading, self.states), self.material.lines
        self.records |= {one.id: one for one in others}
        told = (
            Line("state", [one.id], f"other task {one.body.task}: ", workflow.standing(one.body))
            for one in others
        )
        lines["state"] = [*lines.get("state", ()), *told]

    def of_conversation(self, visibility: Visibility, opener: Opener, session: str | None) -> None:
        service, lines = self.reading.service, self.material.lines
        with service.views.current(visibility.owner) as view:
            index = view.index
            marked = zip(view.infos(places := index.anchors()), places, strict=True)
            chosen = [
                (info, place)
                for info, place in marked
                if visibility.shows(info) and (info.pinned or info.session in (None, session))
            ]
            chosen.sort(key=lambda one: (not one[0].pinned, one[0].occurred_at, one[0].order))
            anchors = [(info, index.anchor(place)) for info, place in chosen[:_ANCHORS]]
            session = None if self.prompt.has_turns else session
            latest = view.conversation(visibility, session)[-_TURNS:] if session else []
            stretches = (
                view.of_conversation(visibility, session, scenes.stretches) if session else []
            )
        fading = {info.id for info in (*(info for info, _ in anchors), *latest) if info.decays}
        # Only the catalogue knows which of them decay has ended, since each use puts that off.
        rows = service.store.ledger.query(catalogue.by_id, fading).values() if fading else ()
        faded = {row.id for row in rows if row.has_lapsed(visibility.now)}
        anchors = [(info, anchor) for info, anchor in anchors if info.id not in faded]
        turns = [info.id for info in reversed(latest) if info.id not in faded]
        opener.expect(turns)
        # In a tool loop, the turn that is being answered has been stored already.
        while turns and self.prompt.texts and opener.shown(turns[0]).text in self.prompt.texts:
            del turns[0]
        opener.expect([info.id for info, _ in sorted(anchors, key=lambda one: one[1].size)])
        lines["anchors"] = [self._anchor(opener, info, anchor) for info, anchor in anchors]
        lines["turns"] = [Deferred("message", [m], partial(_turn, opener, m)) for m in turns]
        lines["scenes"] = _scenes(opener, stretches, set(turns), len(latest))

    def _anchor(self, opener: Opener, info: MemoryInfo, anchor: Anchor) -> Deferred:
        def opened() -> tuple[str, str]:
            who, text = _turn(opener, info.id)
            return f"{anchor.kind}: {who}", text

        lead = f"{anchor.kind}: {said_by(anchor.speaker, info.metadata)}"
        as_stored = not (self.question.reveal and anchor.has_values)
        outline = Outline(lead, anchor.size, anchor.least_tokens) if as_stored else None
        return Deferred(info.kind, [info.id], opened, outline)

    def recalled(self) -> Recalled:
        service, caller, lines = self.reading.service, self.reading.caller, self.material.lines
        near = [*lines.get("anchors", []), *lines.get("turns", [])[: fitting.HARD_TURNS]]
        present = {memory for line in near for memory in line.ids}
        shared = self.question.model_dump(
            include={"query", "user_id", "intent", "purpose", "reveal", "filters"}
        )
        told = self.prompt.texts
        limit = _MEMORIES + len(present) + min(len(told), _MEMORIES)
        asking = Recall if self.prompt is _NO_PROMPT else read.RecallForTurn
        asked = asking(**shared, limit=limit)
        answer, found = recall.recollect(service, caller, asked, related_only=True)
        found = [one for one in found if one.hit.text not in told]
        fresh = [one for one in found if one.hit.id not in present][:_MEMORIES]
        # A long turn is cut to its opening when room is short, so its passages are wanted too.
        cut = [one for one in found[:_MEMORIES] if one.hit.id in present and one.is_long]
        self.records |= {one.record.id: one.record for one in (*fresh, *cut)}
        # As the recall showed them, since its own rule says which types it may reveal.
        lines["memories"] = recalled.whole(fresh)
        self.material.passages = recalled.passages([*fresh, *cut])
        return answer


def _turn(opener: Opener, memory: str) -> tuple[str, str]:
    turn = opener.shown(memory)
    return said_by(turn.speaker, turn.metadata), turn.text


def _scenes(
    opener: Opener, stretches: Sequence[Sequence[MemoryInfo]], turns: set[str], reach: int
) -> list[Deferred]:
    """The scenes of the last `reach` messages, latest first, told from those among `turns`."""

    def told(ids: list[str]) -> tuple[str, str]:
        return "", scenes.summary(map(opener.shown, ids))

    lines = []
    for scene in reversed(stretches):
        if reach <= 0:
            break
        reach -= len(scene)
        if ids := [info.id for info in scene if info.id in turns]:
            lines.append(Deferred("scene", ids, partial(told, ids)))
    return lines


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@handles(routes.CONTEXT)
def context(service: Service, caller: Caller, question: ContextQuestion) -> Context:
    """Prompt-ready text with citations, within a budget of tokens.

    Raises what `read.begin` does.
    """
    return for_prompt(service, caller, question, _NO_PROMPT)


def for_prompt(
    service: Service, caller: Caller, question: ContextQuestion, prompt: Prompt
) -> Context:
    """The same, less what `prompt` holds."""
    # The user's own sections do not depend on the query, so only the recall is routed by it.
    asked = UserRead(**question.model_dump(include={"user_id", "purpose", "reveal"}))
    reading = read.begin_user_read(service, caller, asked)
    gathering, session_id = _Gathering(reading, question, prompt), question.session_id
    visibility, opener = reading.user_visibility, None
    if visibility:
        opener = Opener(reading)
        gathering.of_user(visibility)
        session = sessions.spoken(service, visibility.owner, session_id)
        gathering.of_conversation(visibility, opener, session)
        if session_id:
            gathering.of_task(visibility, opener, session_id, question.task)
        gathering.of_other_tasks()
    found = gathering.recalled()
    fitted = fitting.fit(gathering.material, question.budget)
    cited = dict.fromkeys(memory for citation in fitted.citations for memory in citation.ids)
    opened = [*gathering.records.values(), *(opener.records.values() if opener else ())]
    shown = [record for record in opened if record.id in cited]

    def work(commit: Commit) -> None:
        for kind, seen in gathering.seen.items():
            ids = {memory for one in fitted.citations if one.kind == kind for memory in one.ids}
            if ids and visibility:
                later = catalogue.changed_for_owner(commit.connection, visibility.owner.id, seen)
                if any(row.id in ids for rows in later for row in rows):
                    raise Stale
        reading.log(commit, Action.CONTEXT, shown, ids=list(cited))
        snapshots.keep_alive(commit, reading, gathering.states)

    service.record(work, reading.needs(shown))
    return Context(
        **vars(fitted), tokens=tokens.count(fitted.text), rule=found.rule, degraded=found.degraded
    )
