"""Offloading: a tool's output is stored as a step, and a short summary stands in for it."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from twincore.access.caller import Caller
from twincore.context import task_map, tokens
from twincore.errors import Invalid
from twincore.memory import edits, lookup, read, records
from twincore.memory.catalogue import Record
from twincore.memory.opening import Opener
from twincore.memory.read import Reading
from twincore.memory.views import Lens
from twincore.service import Service
from twincore.storage.owner import Owner
from twincore.wire.context import NewStep, Step, StepListing, Steps
from twincore_guard import Content

_RESULT_TOKENS = 60


def offload(service: Service, caller: Caller, new: NewStep) -> Step:
    """Store a tool's output, and get the summary to keep in its place."""
    owner = records.writer(service, caller, new)
    with edits.queued(service, owner.id, new.replaces) if new.replaces else nullcontext():
        return _offload(service, caller, owner, new)


def _offload(service: Service, caller: Caller, owner: Owner, new: NewStep) -> Step:
    names = [new.session_id, new.task]
    previous = lookup.find(service, caller, new.replaces) if new.replaces else None
    if previous and previous.row.slot != records.slot_of(owner, "step", names):
        raise Invalid("replaces: must be the id of a step of this session and task")
    draft = records.Draft(
        "step",
        Content(new.output, metadata={"action": new.action, "result": new.result}),
        {"task": new.task, "status": new.status},
        names=names,
        session_id=new.session_id,
        previous=previous,
        ttl_seconds=new.ttl_seconds,
    )
    record = records.store(service, caller, owner, new, draft)
    return step_of(record, record.fields())


def step_of(record: Record, fields: Mapping[str, Any]) -> Step:
    action, result = fields["metadata"].values()
    result, status = result or _gist(fields["text"]), record.body["status"]
    summary = f"[step {record.row.id}, {status}] {tokens.clip(action, _RESULT_TOKENS)}: "
    summary += tokens.clip(result, _RESULT_TOKENS)
    return Step(id=record.row.id, action=action, status=status, result=result, summary=summary)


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
        fields = self.opener.fields(self.id)
        return step_of(self.opener.records[self.id], fields)

    @property
    def action(self) -> str:
        return self._step.action

    @property
    def result(self) -> str:
        return self._step.result


def of_task(
    reading: Reading, lens: Lens, opener: Opener, session_id: str, task: str
) -> tuple[list[Unopened], int]:
    """The steps that `lens` shows, oldest first, and the entry that they are current to."""
    slot = records.slot_of(lens.owner, "step", [session_id, task])
    with reading.service.views.task(lens.owner, slot) as known:
        cards, seen = list(filter(lens.shows, known.steps.values())), known.seen
    steps = [Unopened(card.id, card.status, opener) for card in cards]
    opener.expect([steps[n].id for n in task_map.by_priority(steps)])
    return steps, seen


def list_steps(service: Service, caller: Caller, listing: StepListing) -> Steps:
    """A task's steps, oldest first, with their Mermaid map."""
    reading, start = read.begin_look(service, caller, listing), int(listing.cursor or 0)
    end, ids = start + listing.limit, []
    if lens := reading.user_lens:
        slot = records.slot_of(lens.owner, "step", [listing.session_id, listing.task])
        with service.views.task(lens.owner, slot) as known:
            ids = [
                card.id for card in islice(filter(lens.shows, known.steps.values()), start, end + 1)
            ]
    found = list(read.visible(reading, ids[: listing.limit], [lens.owner] if lens else []).values())
    page = list(map(step_of, found, reading.shown(found)))
    service.record(lambda commit: reading.log(commit, "steps", found))
    cursor = str(end) if len(ids) > listing.limit else None
    return Steps(items=page, next=cursor, map=task_map.whole(page, start + 1))
