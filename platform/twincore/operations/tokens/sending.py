"""Ask the table whether a conversation may be sent to the gateway's model."""

from dataclasses import replace

from twincore.engine import filling
from twincore.engine.service import Service
from twincore.errors import Forbidden
from twincore.operations.memory import read, screening
from twincore.operations.memory.read import Reading
from twincore.operations.tokens.masking import MaskedItems
from twincore.schemas.facts import UserRead
from twincore.schemas.tokens import UserMask
from twincore.storage.caller import Caller, Refusal
from twincore.storage.versions import stored_traits
from twincore_guard import Guard


def begin(
    service: Service, caller: Caller, request: UserMask, done: MaskedItems, context_text: str = ""
) -> Reading:
    """Route a sending as a recall, by all that it holds. The caller logs it before it leaves.

    Raises `Refusal` if the table forbids it.
    """
    asked = UserRead(user_id=request.user_id, purpose=request.purpose)
    traits = screening.read_traits(caller, done.masked, asked, user=True)
    traits = replace(
        traits,
        categories=traits.categories | Guard.categories_in(context_text),
        text="\n".join([*filling.strings_in(done.items), context_text]),
    )
    reading = read.routed(service, caller, asked, done.owner, done.masked, traits)
    if not reading.decision.upstream:
        rule = reading.decision.rule
        error = Forbidden(f"Rule {rule} does not let this go upstream.", code="upstream_refused")
        raise Refusal(error, done.owner, rule=rule, facts=stored_traits(traits))
    return reading
