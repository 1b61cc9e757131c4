"""Blocks: named, size-limited notes that an agent edits, and that every context holds."""

from collections import defaultdict, deque
from collections.abc import Mapping
from functools import partial
from typing import Any

import sqlalchemy as sa

from twincore.access.caller import Caller
from twincore.errors import Conflict, Invalid
from twincore.memory import edits, excerpts, read, records
from twincore.memory.catalogue import Record
from twincore.service import Service
from twincore.storage.owner import Owner
from twincore.wire.context import Block, BlockEdit
from twincore.wire.fields import Page
from twincore.wire.layers import Look
from twincore_guard import Content, Masked

DEFAULT_LIMIT = 2000
MAX_BLOCKS = 32

# Each token of an edited text, in order, with its vault value if the guard wrote it.
_Carried = list[tuple[str, int | None]]


def set_block(service: Service, caller: Caller, edit: BlockEdit) -> Block:
    """Make or rewrite a block, add a line to it, or replace some of its text."""
    owner = records.writer(service, caller, edit)
    # All of a user's blocks share a queue, since they share a limit.
    with edits.queued(service, owner.id, "blocks"):
        return _set_block(service, caller, owner, edit)


def _count(service: Service, owner: Owner) -> int:
    live = records.under(owner, "block", []).where(records.unexpired(service.clock()))
    with service.store.ledger.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(live.subquery())) or 0


def _set_block(service: Service, caller: Caller, owner: Owner, edit: BlockEdit) -> Block:
    previous = records.editable(service, caller, owner, "block", [edit.name])
    if previous is None and _count(service, owner) >= MAX_BLOCKS:
        raise Conflict(f"A user has at most {MAX_BLOCKS} blocks.", code="too_many_blocks")
    if previous and (edit.append or edit.replace):
        records.reread(service, caller, edit, "blocks", previous)
    limit = edit.limit or (previous.body["limit"] if previous else DEFAULT_LIMIT)
    text, carried = _edited(previous.masked if previous else excerpts.plain(), edit)
    draft = records.Draft(
        "block",
        Content(text),
        {"name": edit.name, "limit": limit},
        names=[edit.name],
        alone=True,
        previous=previous,
        finish=partial(_finish, carried, limit),
    )
    record = records.store(service, caller, owner, edit, draft)
    return block_of(record, record.fields())


def _edited(before: Masked, edit: BlockEdit) -> tuple[str, _Carried]:
    """The edit is made to the masked text, so that it can neither probe nor expose a value."""
    old, new = before.text, edit.text
    start, end = 0, len(old)
    if edit.append:
        start, new = end, f"\n{new}" if old else new
    elif edit.replace:
        if (count := old.count(edit.replace)) != 1:
            message = (
                f"replace: must be in the block's masked text once, and is there {count} times"
            )
            raise Conflict(message, code="no_single_match")
        start = old.index(edit.replace)
        end = start + len(edit.replace)
    text = old[:start] + new + old[end:]
    spans, shift = before.stored()["spans"], len(text) - len(old)
    values = {span["start"]: span["value"] for span in spans if span["end"] <= start}
    values |= {span["start"] + shift: span["value"] for span in spans if span["start"] >= end}
    return text, [(token[0], values.get(token.start())) for token in excerpts.TOKEN.finditer(text)]


def _finish(carried: _Carried, limit: int, masked: Masked) -> Masked:
    if len(masked.text) > limit:
        raise Invalid(
            f"text: the block would have {len(masked.text):,} characters, and holds {limit:,}",
            code="block_full",
        )
    waiting: defaultdict[str, deque[int | None]] = defaultdict(deque)
    for token, value in carried:
        waiting[token].append(value)
    kept = [
        {**place, "value": value}
        for token, place in excerpts.unclaimed(masked, masked.text, "text")
        if waiting[token] and (value := waiting[token].popleft())
    ]
    return excerpts.with_spans(masked, kept)


def block_of(record: Record, fields: Mapping[str, Any]) -> Block:
    kept = {name: record.body[name] for name in ("name", "limit", "version")}
    return Block(id=record.row.id, text=fields["text"], expires_at=fields["expires_at"], **kept)


def list_blocks(service: Service, caller: Caller, look: Look) -> Page[Block]:
    """A user's blocks, oldest first."""
    reading = read.begin_look(service, caller, look)
    found = records.shown(reading, "block")
    items = list(map(block_of, found, reading.shown(found)))
    service.record(lambda commit: reading.log(commit, "blocks", found))
    return Page[Block](items=items)
