"""Remembering a chat's `messages` as they are sent to a model."""

import hashlib
import json
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from twincore.engine.service import Service
from twincore.errors import Invalid
from twincore.operations.handlers import handles
from twincore.operations.memory import scope, write
from twincore.schemas import routes
from twincore.schemas.fields import MAX_BATCH_ITEMS, Items, parse
from twincore.schemas.memories import Batch, Written
from twincore.schemas.scopes import Messages
from twincore.storage import merges
from twincore.storage.caller import Caller
from twincore.storage.tables import idempotency


@handles(routes.WRITE_MESSAGES)
def write_messages(service: Service, caller: Caller, asked: Messages) -> Items[Written]:
    """Store what the user and the assistant said, all or none. The answer has what was new.

    Raises what `write.write_batch` does, and `Invalid` if too many are new.
    """
    scope.require_user(caller, asked.user_id)
    owner = scope.writer(service, caller, asked.user_id)
    with service.store.ledger.snapshot() as connection:
        family = merges.family(connection, service.store, owner)

        def is_new(message: dict[str, Any]) -> bool:
            """Not once it has been deleted, which sending the history again must not undo."""
            key = message["idempotency_key"]
            return key is None or not any(
                idempotency.find(connection, one.id, one.hash("idempotency", key)) for one in family
            )

        # All that precedes a known message came with it, even what the table dropped as chatter.
        fresh = list(takewhile(is_new, reversed(list(_writes(asked)))))[::-1]
    if len(fresh) > MAX_BATCH_ITEMS:
        raise Invalid(
            f"messages: {len(fresh):,} are new, and a call stores at most {MAX_BATCH_ITEMS}. "
            "Send the start of the list first."
        )
    if not fresh:
        return Items[Written](items=[])
    return write.write_batch(service, caller, parse(Batch, {"items": fresh}))


def _writes(asked: Messages) -> Iterator[dict[str, Any]]:
    """In a named conversation, a message is known by its words and by all that came before it.

    That reaches back to the user's last `id`, so a list with ids may be cut off at its start.
    """
    shared = asked.model_dump(exclude={"messages", "bind_tokens"}, exclude_unset=True)
    so_far = hashlib.sha256(json.dumps(asked.session_id).encode())
    for message in asked.messages:
        if text := message.content:
            if message.speaker == "user" and message.id not in (None, ""):
                so_far = hashlib.sha256(json.dumps([asked.session_id, message.id]).encode())
            so_far.update(json.dumps([message.speaker, text]).encode())
            yield {
                **shared,
                "text": text,
                "occurred_at": message.occurred_at or asked.occurred_at,
                "speaker": message.speaker,
                "idempotency_key": asked.session_id and f"message {so_far.hexdigest()}",
                # A token that an end user types must never come to stand for a value.
                "bind_tokens": asked.bind_tokens and message.speaker == "assistant",
            }
