"""A service in this process."""

import threading

from twincore.errors import Unavailable
from twincore.operations import dispatch, keys
from twincore.operations.runtime import Runtime
from twincore.schemas.agents import Agent
from twincore.schemas.routes import Asked, Given, Route
from twincore.storage.caller import Caller


class Local:
    """Acts as the operator in `tenant`, or with a `key` as that key."""

    def __init__(self, runtime: Runtime, tenant: str | None = None, key: str | None = None) -> None:
        self.runtime = runtime
        self._key, self._tenant = key, tenant
        self._calls = 0
        self._closed = False
        self._idle = threading.Condition()
        try:
            self._operator = runtime.service.operator(tenant)
        except BaseException:
            runtime.close()
            raise

    def caller(self) -> Caller:
        if self._key:
            return keys.authenticate(self.runtime.service, self._key, self._tenant)
        return self._operator

    def call(
        self, route: Route[Asked, Given], payload: object, agent: Agent | None = None
    ) -> Given:
        with self._idle:
            if self._closed:
                raise Unavailable("This Twincore has been closed.", code="closed")
            self._calls += 1
        try:
            return dispatch.call(self.runtime.service, self.caller(), route, payload, agent)
        finally:
            with self._idle:
                self._calls -= 1
                self._idle.notify_all()

    def close(self) -> None:
        with self._idle:
            self._closed = True
            self._idle.wait_for(lambda: not self._calls)
        self.runtime.close()
