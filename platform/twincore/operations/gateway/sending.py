"""Clear a request to leave for the upstream."""

import json

from twincore.engine import filling
from twincore.engine.service import Service
from twincore.operations.context import assemble
from twincore.operations.gateway import conversation, remembering, vetting
from twincore.operations.gateway.conversation import Items
from twincore.operations.gateway.wording import Wording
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
    done = masking.mask_all(service, caller, request, [p.item for p in pieces], trusted=trusted)
    wording.replace(done.items, lambda value: done.owner.hash("upstream", value)[:32])

    # 3. Route the sending, and add as much of the user's context as the table lets leave.
    reading = sending.begin(service, caller, request, done)
    context = _context(service, caller, request, said, body[field])
    if context.text:
        reading, context = _allowed(reading, request, done, context)
    placeholders = tokens.ANY.findall(context.text) + filling.tokens_in(done.items)
    added = [conversation.ABOUT_TOKENS] * bool(placeholders) + [context.text] * bool(context.text)
    if added:
        inline = service.settings.gateway_inline
        conversation.add_memory(body[field], "\n\n".join(added), inline=inline)

    # 4. Log it, before it leaves.
    _log(reading, request, done, context)
    by_others = [one for p, one in zip(pieces, done.items, strict=True) if p.role != "assistant"]
    # Only a caller with the grant can have been given a value from memory.
    recalled = done.values.keys() - filling.tokens_in(by_others) if caller.reveal else set()
    return Cleared(
        body=body,
        subject=done.owner.id,
        values=done.values,
        recalled=frozenset(recalled),
        fill_urls=tuple(reading.decision.fill_urls),
        turn=remembering.turn_of(service, done.owner, request, said),
        key=remembering.key_of(service, done.owner, request, conversation.identity(said)),
    )


def _context(
    service: Service, caller: Caller, request: Sending, said: Items, masked: Items
) -> Context:
    query = "\n".join(conversation.text_of(said[at]) for at in conversation.latest_turn(said))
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
        frozenset(map(conversation.text_of, masked)), conversation.has_history(said)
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
        lambda commit: reading.log(commit, Action.SEND, [], ids=list(cited), more=more)
    )


def _types_in(text: str, reading: Reading) -> set[str]:
    named = {tokens.parse(token)[0] for token in tokens.ANY.findall(text)}
    return named.intersection(reading.service.rules.guard.types)
