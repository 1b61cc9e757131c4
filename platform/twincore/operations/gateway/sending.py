"""Clear a request to leave for the upstream."""

import json

from twincore.engine import filling
from twincore.engine.service import Service
from twincore.operations.context import assemble
from twincore.operations.gateway import conversation, labels, remembering, vetting
from twincore.operations.gateway.conversation import Items
from twincore.operations.gateway.wording import Piece, Wording
from twincore.operations.handlers import handles
from twincore.operations.memory.read import Reading
from twincore.operations.tokens import masking, sending
from twincore.operations.tokens.masking import MaskedItems
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.context import Context, ContextQuestion
from twincore.schemas.gateway import Cleared, Sending
from twincore.storage.caller import Caller, Refusal
from twincore_guard import tokens

# Of a longer turn, this much of each end is searched for. A question stands at one or the other.
_QUERY_END = 500


@handles(routes.GATEWAY_SEND)
def clear(service: Service, caller: Caller, request: Sending) -> Cleared:
    """Mask a request, add the user's context, and log that it is sent.

    Raises what `masking.mask_all`, `sending.begin` and `assemble.context` do, and `Invalid` for
    what cannot be masked.
    """
    # 1. Refuse what is not text, and what the upstream would keep.
    field, given = vetting.CONVERSATION[request.api], json.dumps(request.body)
    body = vetting.vetted(request.api, json.loads(given))
    said: Items = json.loads(json.dumps(body[field]))  # stays in clear, while `body` is masked

    # 2. Mask all of its wording together.
    wording = Wording(body, field)
    pieces = wording.pieces
    trusted = {number for number, piece in enumerate(pieces) if piece.is_trusted}
    items, exchanges = [piece.item for piece in pieces], conversation.exchanges(said)
    done = masking.mask_all(service, caller, request, items, trusted=trusted, exchanges=exchanges)
    known = service.vaults.values(done.owner).values()
    labels.require_impersonal(wording.names, service.rules.guard, known)
    wording.replace(done.items, lambda value: done.owner.hash("upstream", value)[:32])
    turn = remembering.latest(service, done, said, body[field])

    # 3. Route the sending, and add as much of the user's context as the table lets leave.
    reading = sending.begin(service, caller, request, done)
    context = _context(service, caller, request, turn, body[field])
    if context.text:
        reading, context = _allowed(reading, request, done, context)
    placeholders = tokens.ANY.findall(context.text) + filling.tokens_in(done.items)
    added = [conversation.ABOUT_TOKENS] * bool(placeholders) + [context.text] * bool(context.text)
    if added:
        inline = service.settings.gateway_inline
        conversation.add_memory(body[field], "\n\n".join(added), inline=inline)

    # 4. Log it, before it leaves.
    _log(reading, request, done, context)
    values = {token: spellings[0] for token, spellings in done.spellings.items()}
    return Cleared(
        body=body,
        subject=done.owner.id,
        values=values,
        # Only a caller with the grant can have been given a value from memory.
        for_tools=_outside_replies(pieces, done) if caller.reveal else values,
        fill_urls=tuple(reading.decision.fill_urls),
        reveal=reading.decision.reveal,
        turn=remembering.turn_of(service, done.owner, request, said, turn),
        key=remembering.key_of(service, done.owner, request, conversation.identity(said)),
    )


def _outside_replies(pieces: list[Piece], done: MaskedItems) -> dict[str, str]:
    """The values that someone other than the model wrote, as they spelt them."""
    writings: dict[str, list[str]] = {}
    for piece, masked in zip(pieces, done.items, strict=True):
        if piece.role != "assistant" and masked != piece.item:
            written = "\n".join(filling.strings_in(piece.item))
            typed = filling.tokens_in(written) if piece.is_trusted else []
            for token in done.spellings.keys() & filling.tokens_in(masked):
                if token not in typed or any(one in written for one in done.spellings[token]):
                    writings.setdefault(token, []).append(written)

    def spelt(token: str) -> str:
        """A spelling that was written with escapes is not found, so the shortest stands in."""
        *fuller, shortest = done.spellings[token]
        found = (one for one in fuller if any(one in text for text in writings[token]))
        return next(found, shortest)

    return {token: spelt(token) for token in writings}


def _context(
    service: Service, caller: Caller, request: Sending, turn: remembering.Turn, masked: Items
) -> Context:
    query = "\n".join(message.text for message in turn.values())
    if len(query) > 2 * _QUERY_END:
        query = f"{query[:_QUERY_END]}\n{query[-_QUERY_END:]}"
    question = ContextQuestion(
        user_id=request.user_id,
        purpose=request.purpose,
        session_id=request.session_id,
        query=filling.defused(query, service.rules.guard.types) if query.strip() else "…",
        budget=service.settings.gateway_budget,
    )
    prompt = assemble.Prompt(
        frozenset(map(conversation.text_of, masked)), conversation.has_history(masked)
    )
    return assemble.for_prompt(service, caller, question, prompt)


def _allowed(
    without: Reading, request: Sending, done: MaskedItems, context: Context
) -> tuple[Reading, Context]:
    """Leave out the lines that the table keeps in, or one memory would end every conversation."""

    def route(text: str) -> Reading | None:
        try:
            return sending.begin(without.service, without.caller, request, done, text)
        except Refusal:
            return None

    if reading := route(context.text):
        return reading, context
    lines = [line for line in context.text.split("\n") if route(line)]
    labels = {line[1:].partition("]")[0] for line in lines if line.startswith("[")}
    cited = [citation for citation in context.citations if citation.label in labels]
    if cited and (reading := route(text := "\n".join(lines))):
        return reading, context.model_copy(update={"text": text, "citations": cited})
    return without, context.model_copy(update={"text": "", "citations": []})


def _log(reading: Reading, request: Sending, done: MaskedItems, context: Context) -> None:
    findings = done.masked.findings
    types = {found.type for found in findings} | _types_in(context.text, reading)
    more = {
        "upstream": request.upstream,
        "types": sorted(types),
        "kept_types": sorted({found.type for found in findings if found.action == "keep"}),
    }
    cited = dict.fromkeys(memory for citation in context.citations for memory in citation.ids)
    reading.service.record(
        lambda commit: reading.log(commit, Action.SEND, [], ids=list(cited), more=more),
        reading.needs([]),
    )


def _types_in(text: str, reading: Reading) -> set[str]:
    named = {tokens.parse(token)[0] for token in tokens.ANY.findall(text)}
    return named.intersection(reading.service.rules.guard.types)
