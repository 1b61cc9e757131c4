"""Which function carries out each route. The table is complete once `dispatch` is imported."""

from collections.abc import Callable
from typing import Any

from twincore.engine.service import Service
from twincore.schemas.routes import Asked, Given, Route
from twincore.storage.caller import Caller

Handler = Callable[[Service, Caller, Asked], Given]
HANDLERS: dict[Route[Any, Any], Handler[Any, Any]] = {}


def handles(route: Route[Asked, Given]) -> Callable[[Handler[Asked, Given]], Handler[Asked, Given]]:
    """Register a handler. mypy checks that it takes the route's request and gives its answer."""
    assert route not in HANDLERS, f"{route.name} has two handlers"
    return lambda handler: HANDLERS.setdefault(route, handler)
