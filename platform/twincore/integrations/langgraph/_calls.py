"""Reaching the service behind a library object."""

from collections.abc import Iterator
from functools import partial
from typing import Any, TypeVar

from twincore.interfaces.client.transport import Call
from twincore.interfaces.client.twincore import AsyncTwincore, Twincore
from twincore.schemas.agents import Agent
from twincore.schemas.fields import Page, every
from twincore.schemas.routes import Route

T = TypeVar("T")


def calls_of(memory: Twincore | AsyncTwincore) -> Call:
    transport = (memory._plain if isinstance(memory, AsyncTwincore) else memory)._transport
    return partial(transport.call, agent=Agent(framework=True))


def each(call: Call, route: Route[Any, Page[T]], asked: dict[str, Any]) -> Iterator[T]:
    """Every item of a list. A page is fetched, and so logged, only when it is reached."""
    return every(lambda cursor: call(route, {**asked, "cursor": cursor}))
