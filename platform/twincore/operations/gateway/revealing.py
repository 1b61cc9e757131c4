"""Fill one token of a reply from the user's memory."""

from twincore.engine import filling
from twincore.engine.service import Service
from twincore.operations.handlers import handles
from twincore.operations.tokens import unmasking
from twincore.schemas import routes
from twincore.schemas.gateway import TokenPlace
from twincore.storage.caller import Caller

# A reveal needs a purpose. This is the one of a request that names none.
_PURPOSE = "gateway"


@handles(routes.GATEWAY_FILL)
def value_at(service: Service, caller: Caller, place: TokenPlace) -> str | None:
    """The token's value, if it may go there. The caller is bound to the user.

    Raises what `unmasking.begin` does.
    """
    reading = unmasking.begin(service, caller, None, place.purpose or _PURPOSE)
    if place.tool is not None and not reading.decision.may_fill(place.tool, place.path):
        return None
    backed = unmasking.fillable(reading, [place.token])
    spellings = {token: one.spelling for token, one in backed.items()}
    value = filling.Values(spellings, reading.decision.fill_urls)(place.token, place.url)
    if value is not None:
        unmasking.log(reading, backed.values())
    return value
