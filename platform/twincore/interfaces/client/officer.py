"""The library's methods for an officer: the register of requests, holds, and the papers."""

from typing import Unpack

from twincore.interfaces.client.transport import Transport
from twincore.schemas import routes
from twincore.schemas.fields import Page
from twincore.schemas.subjects import (
    AmendOptions,
    Hold,
    RegisterOptions,
    RequestOptions,
    RequestType,
    SubjectRequest,
    SubjectSummary,
)


class OfficerCalls:
    _transport: Transport

    def create_request(
        self, type: RequestType, **options: Unpack[RequestOptions]
    ) -> SubjectRequest:
        """Register a request and carry it out. With `defer`, or only a `contact`, it waits."""
        return self._transport.call(routes.NEW_REQUEST, {"type": type, **options})

    def requests(self, **options: Unpack[RegisterOptions]) -> Page[SubjectRequest]:
        """Search the register, oldest first."""
        return self._transport.call(routes.REQUESTS, options)

    def get_request(self, id: str) -> SubjectRequest:
        """One request, with its receipt or a fresh export."""
        return self._transport.call(routes.REQUEST, {"id": id})

    def amend_request(self, id: str, **options: Unpack[AmendOptions]) -> SubjectRequest:
        """Say whose request it is, set its reference or contact, or add a note."""
        return self._transport.call(routes.AMEND, {"id": id, **options})

    def complete_request(self, id: str) -> SubjectRequest:
        """Carry out a request that waits."""
        return self._transport.call(routes.COMPLETE, {"id": id})

    def extend_request(self, id: str, reason: str) -> SubjectRequest:
        """Take two more months."""
        return self._transport.call(routes.EXTEND, {"id": id, "reason": reason})

    def refuse_request(self, id: str, reason: str) -> SubjectRequest:
        """Close a request without carrying it out."""
        return self._transport.call(routes.REFUSE, {"id": id, "reason": reason})

    def subject(self, user_id: str) -> SubjectSummary:
        """Where a user stands: their memories, choices, holds and open requests."""
        return self._transport.call(routes.SUBJECT, {"user_id": user_id})

    def place_hold(self, user_id: str, reason: str) -> Hold:
        """Keep a user's data, whatever erasure or expiry is due."""
        return self._transport.call(routes.HOLD, {"user_id": user_id, "reason": reason})

    def release_hold(self, id: str) -> None:
        """Release a hold. An erasure that waited only for it is carried out."""
        self._transport.call(routes.RELEASE, {"id": id})
