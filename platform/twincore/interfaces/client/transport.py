"""What the library and the CLI need of a service, near or far."""

from typing import Protocol

from twincore.schemas.agents import Agent
from twincore.schemas.routes import Asked, Given, Route


class Call(Protocol):
    def __call__(self, route: Route[Asked, Given], payload: object) -> Given: ...


class Transport(Protocol):
    def call(
        self, route: Route[Asked, Given], payload: object, agent: Agent | None = None
    ) -> Given:
        """Carry out a request, or raise a `TwincoreError`, as `dispatch.call` does."""

    def close(self) -> None: ...
