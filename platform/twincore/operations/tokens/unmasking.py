"""Put a user's values back in place of tokens. It is a read that reveals."""

from collections.abc import Collection, Iterable

from twincore.engine import filling
from twincore.engine.service import Service
from twincore.operations.handlers import handles
from twincore.operations.memory import backing, read
from twincore.operations.memory.backing import Backed
from twincore.operations.memory.read import Reading
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.facts import UserRead
from twincore.schemas.tokens import Unmask, UnmaskResult
from twincore.storage.caller import Caller


@handles(routes.UNMASK)
def unmask(service: Service, caller: Caller, request: Unmask) -> UnmaskResult:
    """Fill the tokens that the caller may see, in a text or in JSON.

    Raises what `read.begin_user_read` does.
    """
    reading = begin(service, caller, request.user_id, request.purpose)
    given = getattr(request, request.field)
    backed = fillable(reading, filling.tokens_in(given))
    spellings = {token: one.spelling for token, one in backed.items()}
    values = filling.Values(spellings, reading.decision.fill_urls)
    filled = filling.fill_value(given, values)
    log(reading, [backed[token] for token in values.filled])
    return UnmaskResult(**{request.field: filled}, unfilled=list(values.unfilled))


def begin(service: Service, caller: Caller, user_id: str | None, purpose: str | None) -> Reading:
    asked = UserRead(user_id=user_id, purpose=purpose, reveal=True)
    return read.begin_user_read(service, caller, asked)


def fillable(reading: Reading, tokens: Collection[str]) -> dict[str, Backed]:
    """Those of `tokens` that this read may fill. Call `log` before a value leaves."""
    visibility = reading.user_visibility
    backed = backing.find(reading.service, visibility, tokens) if visibility else {}
    return {t: one for t, one in backed.items() if reading.decision.may_reveal(one.value.type)}


def log(reading: Reading, backed: Iterable[Backed]) -> None:
    """Raises `Stale` if what entitled the caller has changed."""
    backed = list(backed)
    reading.revealed.update(one.value.type for one in backed)
    reading.record(Action.UNMASK, {one.record.id: one.record for one in backed}.values())
