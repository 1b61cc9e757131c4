"""What a call asks of the service once its request has left: values, and to be remembered."""

import logging
from dataclasses import replace
from typing import Any

from twincore.engine import filling
from twincore.engine.admission import CLIENT
from twincore.engine.service import Service
from twincore.errors import TwincoreError
from twincore.operations import dispatch
from twincore.schemas import routes
from twincore.schemas.gateway import Cleared, Exchange, Sending, TokenPlace
from twincore.schemas.routes import Given, Route
from twincore.storage.caller import Caller
from twincore_guard import tokens

_log = logging.getLogger(__name__)
# Each lookup reads the store, and a model can be made to count through tokens.
_LOOKUPS = 500
_NOT_FOR_A_TOOL = (
    "A tool was given a token. A value from memory needs the key's reveal grant, and a rule whose "
    "`fill_tools` lists the tool and the field."
)


class Call:
    """Its methods block, so they run on a thread."""

    def __init__(self, service: Service, caller: Caller, sending: Sending) -> None:
        self._service, self.sending = service, sending
        self.cleared: Cleared = dispatch.call(service, caller, routes.GATEWAY_SEND, sending)
        # By subject and not by user id, which after an erasure would make a new subject.
        self._caller = replace(caller, subject=self.cleared.subject)
        self._looked_up: dict[TokenPlace, str | None] = {}
        self._may_look_up = caller.reveal
        self._has_warned = False

    def value_at(
        self, tool: str | None, path: tuple[str, ...], token: str, url: str | None
    ) -> str | None:
        """A token whose value cannot be had stays a token, and the reply goes on."""
        if token in (sent := self.cleared.values if tool is None else self.cleared.for_tools):
            return filling.Values(sent, self.cleared.fill_urls)(token, url)
        # A lookup is routed with no text, so it would pass a rule that matched the sending's text.
        types = self.cleared.reveal
        may_look_up = self._may_look_up and (types is None or tokens.parse(token)[0] in types)
        place = TokenPlace.model_construct(
            purpose=self.sending.purpose, token=token, tool=tool, path=path, url=url
        )
        if may_look_up and place not in self._looked_up and len(self._looked_up) < _LOOKUPS:
            try:
                self._looked_up[place] = self._follow(routes.GATEWAY_FILL, place)
            except TwincoreError as error:
                _log.warning("A reply was not filled from memory: %s", error.code)
                self._may_look_up = False
        value = self._looked_up.get(place)
        if value is None and tool is not None and not self._has_warned:
            self._has_warned = True
            _log.warning(_NOT_FOR_A_TOOL)
        return value

    def remember(self, reply: str) -> bool:
        """Whether it is stored. The reply has been paid for, so a failure does not withhold it."""
        exchange = Exchange.model_construct(
            purpose=self.sending.purpose,
            session_id=self.sending.session_id,
            turn=self.cleared.turn,
            reply=reply.encode(errors="replace").decode(),
            key=self.cleared.key,
        )
        try:
            self._follow(routes.GATEWAY_REMEMBER, exchange)
        except TwincoreError as error:
            _log.warning("A turn was not remembered: %s", error.code)
            return False
        return True

    def _follow(self, route: Route[Any, Given], request: object) -> Given:
        """With no client, it waits out an overload, and is not dropped if the client has gone."""
        token = CLIENT.set(None)
        try:
            return dispatch.call(self._service, self._caller, route, request)
        finally:
            CLIENT.reset(token)
