"""Remember a turn and its reply, once however often the request is sent."""

from contextlib import suppress
from typing import NamedTuple

from twincore.engine import filling
from twincore.engine.service import Service
from twincore.errors import Conflict
from twincore.operations.gateway import conversation
from twincore.operations.handlers import handles
from twincore.operations.memory import scope, screening, write
from twincore.operations.tokens.masking import MaskedItems
from twincore.schemas import routes
from twincore.schemas.fields import MAX_TEXT_BYTES
from twincore.schemas.gateway import Exchange, Sending
from twincore.schemas.memories import Batch, Write
from twincore.storage.caller import Caller, Refusal
from twincore.storage.owner import Owner
from twincore_guard import tokens


class Message(NamedTuple):
    text: str
    is_masked: bool


# The user's latest messages, by their places in the conversation.
Turn = dict[int, Message]


def key_of(service: Service, owner: Owner, request: Sending, identity: str) -> str:
    """The same words on another day are another turn."""
    today = service.clock().date().isoformat()
    return owner.hash("turn", today, request.session_id or "", request.purpose or "", identity)


def latest(
    service: Service, done: MaskedItems, said: conversation.Items, masked: conversation.Items
) -> Turn:
    """The turn as it may be searched for and stored. Either masks it again, with no history.

    No vault knows a redacted value. So a message that repeats one, such as a password, is taken as
    it was masked among the rest. A typed token is defused, or a later context would hold it.
    """
    has_redactions = any(one.action in ("redact", "partial") for one in done.masked.findings)

    def message(at: int) -> Message:
        text = filling.defused(conversation.text_of(said[at]), service.rules.guard.types)
        sent = conversation.text_of(masked[at])
        if has_redactions and _words(sent) != _words(text):
            alone = screening.mask_note(service, _cut(text), done.owner)
            if _words(sent) != _words(alone):
                return Message(sent, is_masked=True)
        return Message(text, is_masked=False)

    return {at: message(at) for at in conversation.latest_turn(said)}


def _words(text: str) -> list[str]:
    return tokens.ANY.sub(" ", text).split()


def turn_of(
    service: Service, owner: Owner, request: Sending, said: conversation.Items, turn: Turn
) -> list[Write]:
    return [
        _message(request, "user", turn[at], key_of(service, owner, request, identity))
        for at, identity in conversation.new_messages(said)
    ]


@handles(routes.GATEWAY_REMEMBER)
def remember(service: Service, caller: Caller, exchange: Exchange) -> None:
    """Store the turn, and the reply with its tokens bound. The caller is bound to the user.

    Raises what `write.write_batch` does.
    """
    owner, reply = scope.writer(service, caller, None), []
    if text := exchange.reply.replace("\0", "").strip():
        key = owner.hash("reply", exchange.key, text)
        reply = [_message(exchange, "assistant", Message(text, is_masked=True), key)]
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


def _message(request: Sending | Exchange, speaker: str, message: Message, key: str) -> Write:
    return Write(
        text=_cut(message.text),
        speaker=speaker,
        session_id=request.session_id,
        purpose=request.purpose,
        idempotency_key=key,
        bind_tokens=message.is_masked,
    )


def _cut(text: str) -> str:
    return text.encode(errors="replace")[:MAX_TEXT_BYTES].decode(errors="ignore")
