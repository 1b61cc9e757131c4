"""Offloading: a tool's output is stored as a step, and a short summary stands in for it."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property

from twincore.engine import tokens
from twincore.engine.service import Service
from twincore.engine.visibility import Visibility
from twincore.errors import Invalid
from twincore.operations.context import task_map
from twincore.operations.handlers import handles
from twincore.operations.memory import edits, lookup, read, records, scope, sessions
from twincore.operations.memory.opening import Opener
from twincore.operations.memory.pipeline import Draft
from twincore.operations.memory.read import Reading
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.context import NewStep, Step, StepListing, Steps
from twincore.schemas.fields import cut_page_at
from twincore.schemas.kinds import Body, StepBody
from twincore.schemas.memories import Memory
from twincore.storage.caller import Caller
from twincore.storage.records import Record
from twincore_guard import Content, Masked

_RESULT_TOKENS = 60


@handles(routes.OFFLOAD)
def offload(service: Service, caller: Caller, new: NewStep) -> Step:
    """Store a tool's output, and get the summary to keep in its place.

    Raises what `pipeline.store` does, and `Invalid` if `replaces` is no step of this task.
    """
    owner, previous = scope.record_writer(service, caller, new), None
    slot, session = (
        sessions.slot(service, owner, StepBody.kind, [new.session_id, new.task]),
        owner.session(new.session_id),
    )
    with edits.queued(service, owner.hash("step", new.replaces)) if new.replaces else nullcontext():
        if new.replaces:
            previous = lookup.find(service, caller, new.replaces).of_kind(StepBody)
            if previous is None or previous.row.slot != slot:
                raise Invalid("replaces: must be the id of a step of this session and task")
        content = Content(new.output, metadata={"action": new.action, "result": new.result})
        body = StepBody(task=new.task, status=new.status, slot=slot, session=session)
        before = previous.masked if previous else Masked.empty()
        draft = Draft(
            new, owner, content, body, previous, new.ttl_seconds, finish=lambda m: m.keeping(before)
        )
        record = records.store(service, caller, draft)
    return _step_of(record, record.shown())


def _step_of(record: Record[Body], shown: Memory) -> Step:
    assert isinstance(record.body, StepBody)
    action, result = shown.metadata.values()
    result, status = result or _gist(shown.text), record.body.status
    summary = f"[step {record.id}, {status}] {tokens.clip(action, _RESULT_TOKENS)}: "
    summary += tokens.clip(result, _RESULT_TOKENS)
    return Step(id=record.id, action=action, status=status, result=result, summary=summary)


def _gist(output: str) -> str:
    """Tools tend to end with their verdict."""
    output = output.strip()
    count, last = output.count("\n") + 1, output.rpartition("\n")[2].strip(" =-\t")
    last = tokens.clip(last, _RESULT_TOKENS - 10)
    return f"{count:,} lines, ending: {last}" if count > 1 else last or "no output"


@dataclass
class Unopened:
    """A step in a map. Its body is opened only if it gets a node of its own."""

    id: str
    status: str
    opener: Opener

    @cached_property
    def _step(self) -> Step:
        shown = self.opener.shown(self.id)
        return _step_of(self.opener.records[self.id], shown)

    @property
    def action(self) -> str:
        return self._step.action

    @property
    def result(self) -> str:
        return self._step.result


def of_task(
    reading: Reading, visibility: Visibility, opener: Opener, session_id: str, task: str
) -> tuple[list[Unopened], int]:
    """The steps that `visibility` shows, oldest first, and the entry that they are current to."""
    slot = sessions.slot(reading.service, visibility.owner, StepBody.kind, [session_id, task])
    with reading.service.views.task(visibility.owner, slot) as known:
        infos, seen = list(filter(visibility.shows, known.steps.values())), known.seen
    steps = [Unopened(info.id, info.status, opener) for info in infos]
    opener.expect([steps[n].id for n in task_map.by_priority(steps)])
    return steps, seen


@handles(routes.STEPS)
def list_steps(service: Service, caller: Caller, listing: StepListing) -> Steps:
    """A task's steps, oldest first, with their Mermaid map."""
    reading, cursor = read.begin_user_read(service, caller, listing), None
    ids: list[str] = []
    if visibility := reading.user_visibility:
        names = [listing.session_id, listing.task]
        slot = sessions.slot(service, visibility.owner, StepBody.kind, names)
        with service.views.task(visibility.owner, slot) as known:
            shown = (info.id for info in known.steps.values() if visibility.shows(info))
            ids, cursor = cut_page_at(shown, listing.cursor, listing.limit)
    found = reading.open(ids).values()
    page = list(map(_step_of, found, reading.shown(found)))
    reading.record(Action.STEPS, found)
    return Steps(items=page, next=cursor, map=task_map.whole(page, int(listing.cursor or 0) + 1))
