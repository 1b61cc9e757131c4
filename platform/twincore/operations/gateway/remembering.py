"""Remember a turn and its reply, once however often the request is sent."""

from contextlib import suppress

from twincore.engine import filling
from twincore.engine.service import Service
from twincore.errors import Conflict
from twincore.operations.gateway import conversation
from twincore.operations.handlers import handles
from twincore.operations.memory import scope, write
from twincore.schemas import routes
from twincore.schemas.fields import MAX_TEXT_BYTES
from twincore.schemas.gateway import Exchange, Sending
from twincore.schemas.memories import Batch, Write
from twincore.storage.caller import Caller, Refusal
from twincore.storage.owner import Owner


def key_of(service: Service, owner: Owner, request: Sending, identity: str) -> str:
    """The same words on another day are another turn."""
    today = service.clock().date().isoformat()
    return owner.hash("turn", today, request.session_id or "", request.purpose or "", identity)


def turn_of(
    service: Service, owner: Owner, request: Sending, said: conversation.Items
) -> list[Write]:
    """A typed token is defused, or it would reach the model in a later context."""
    return [
        _message(
            request,
            "user",
            filling.defused(text, service.rules.guard.types),
            key_of(service, owner, request, identity),
        )
        for text, identity in conversation.new_messages(said)
    ]


@handles(routes.GATEWAY_REMEMBER)
def remember(service: Service, caller: Caller, exchange: Exchange) -> None:
    """Store the turn, and the reply with its tokens bound. The caller is bound to the user.

    Raises what `write.write_batch` does.
    """
    owner, reply = scope.writer(service, caller, None), []
    if text := exchange.reply.replace("\0", "").strip():
        key = owner.hash("reply", exchange.key, text)
        reply = [_message(exchange, "assistant", text, key)]
    try:
        _store(service, caller, [*exchange.turn, *reply])
    except Refusal:
        # The table may refuse what the model said, and still take what the user did.
        _store(service, caller, exchange.turn)
        raise


def _store(service: Service, caller: Caller, writes: list[Write]) -> None:
    # The key of a turn that has been deleted is spent, and a retry must not bring it back.
    with suppress(Conflict):
        if writes:
            write.write_batch(service, caller, Batch(items=writes))


def _message(request: Sending | Exchange, speaker: str, text: str, key: str) -> Write:
    return Write(
        text=text.encode(errors="replace")[:MAX_TEXT_BYTES].decode(errors="ignore"),
        speaker=speaker,
        session_id=request.session_id,
        purpose=request.purpose,
        idempotency_key=key,
        bind_tokens=speaker == "assistant",
    )
