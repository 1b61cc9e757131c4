"""Memory blocks: named, size-limited notes that an agent edits, and that every context holds."""

from collections import defaultdict, deque
from functools import partial

from twincore.engine.service import Service
from twincore.errors import Conflict, Invalid
from twincore.operations.handlers import handles
from twincore.operations.memory import edits, read, records, scope
from twincore.operations.memory.pipeline import Draft
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.context import Block, BlockEdit
from twincore.schemas.facts import UserRead
from twincore.schemas.fields import Page
from twincore.schemas.kinds import BlockBody
from twincore.schemas.memories import Memory
from twincore.storage.caller import Caller
from twincore.storage.records import Record
from twincore.storage.tables import catalogue
from twincore_guard import Content, Masked, tokens

DEFAULT_LIMIT = 2000
MAX_BLOCKS = 32

# Each token of an edited text, in order, with its vault value if the guard wrote it.
_Carried = list[tuple[str, int | None]]


@handles(routes.SET_BLOCK)
def set_block(service: Service, caller: Caller, edit: BlockEdit) -> Block:
    """Make or rewrite a block, add a line to it, or replace some of its text.

    Raises what `pipeline.store` does, `Invalid` if it would be too long, and `Conflict` if the user
    has too many or `replace` does not match once.
    """
    owner, kind = scope.record_writer(service, caller, edit), BlockBody.kind
    # All of a user's blocks share a queue, since they share a limit.
    with edits.queued(service, owner.id, "blocks"):
        previous = records.editable(service, caller, owner, BlockBody, [edit.name])
        if previous is None:
            everywhere = owner.id, kind, "", service.clock().timestamp()
            if len(service.store.ledger.query(catalogue.in_slot, *everywhere)) >= MAX_BLOCKS:
                raise Conflict(f"A user has at most {MAX_BLOCKS} blocks.", code="too_many_blocks")
        elif edit.append or edit.replace:
            records.reread(service, caller, edit, Action.BLOCKS, previous)
        limit = edit.limit or (previous.body.limit if previous else DEFAULT_LIMIT)
        text, carried = _edited(previous.masked if previous else Masked.empty(), edit)
        body = BlockBody(name=edit.name, limit=limit, slot=owner.slot(kind, [edit.name]))
        finish = partial(_finish, carried, limit)
        draft = Draft(edit, owner, Content(text), body, previous, finish=finish)
        record = records.store(service, caller, draft)
    return _block_of(record, record.shown())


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
    slots, shift = before.slots("text"), len(text) - len(old)
    values = {slot.start: slot.value for slot in slots if slot.end <= start}
    values |= {slot.start + shift: slot.value for slot in slots if slot.start >= end}
    # A token that is written in place of itself keeps its value.
    replaced = defaultdict[str, deque[int]](deque)
    for slot in slots:
        if start <= slot.start and slot.end <= end:
            replaced[old[slot.start : slot.end].strip('"')].append(slot.value)
    for token in tokens.NUMBERED.finditer(new):
        if held := replaced[token[0]]:
            values[start + token.start()] = held.popleft() if len(held) > 1 else held[0]
    return text, [(token[0], values.get(token.start())) for token in tokens.NUMBERED.finditer(text)]


def _finish(carried: _Carried, limit: int, masked: Masked) -> Masked:
    if len(masked.text) > limit:
        raise Invalid(
            f"text: the block would have {len(masked.text):,} characters, and holds {limit:,}",
            code="block_full",
        )
    waiting: defaultdict[str, deque[int | None]] = defaultdict(deque)
    for token, value in carried:
        waiting[token].append(value)
    return masked.bound(lambda token: waiting[token].popleft() if waiting[token] else None)


def _block_of(record: Record[BlockBody], shown: Memory) -> Block:
    return Block.model_validate({**vars(record.body), **vars(shown)})


@handles(routes.BLOCKS)
def list_blocks(service: Service, caller: Caller, request: UserRead) -> Page[Block]:
    """A user's blocks, oldest first."""
    reading = read.begin_user_read(service, caller, request)
    found = records.shown(reading, BlockBody)
    items = list(map(_block_of, found, reading.shown(found)))
    reading.record(Action.BLOCKS, found)
    return Page[Block](items=items)
