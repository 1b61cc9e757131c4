"""The library's methods for an officer: the register of requests, holds, and the papers."""

from collections.abc import Sequence
from typing import Unpack

from twincore.interfaces.client.transport import Transport
from twincore.schemas import routes
from twincore.schemas.fields import Page
from twincore.schemas.finding import (
    Exposure,
    Holders,
    PeriodOptions,
    SharedValue,
    ValueErasureOptions,
    ValueSearchOptions,
)
from twincore.schemas.papers import Controller, ControllerOptions, Language, Paper, RecordOptions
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

    def access_package(self, id: str, *, language: Language = "en") -> Paper:
        """An access request's export as a person can read it. It answers an open request."""
        return self._transport.call(routes.PACKAGE, {"id": id, "language": language})

    def letter(self, id: str, *, to: str | None = None, language: Language = "en") -> Paper:
        """The letter that tells the person where their request stands."""
        return self._transport.call(routes.LETTER, {"id": id, "to": to, "language": language})

    def processing_record(self, **options: Unpack[RecordOptions]) -> Paper:
        """The record of processing activities, by GDPR Article 30."""
        return self._transport.call(routes.RECORD, options)

    def controller(self) -> Controller:
        """Who sends the papers."""
        return self._transport.call(routes.CONTROLLER, {})

    def set_controller(self, name: str, **options: Unpack[ControllerOptions]) -> Controller:
        """Replace the controller's details."""
        return self._transport.call(routes.SET_CONTROLLER, {"name": name, **options})

    def subject(self, user_id: str) -> SubjectSummary:
        """Where a user stands: their memories, choices, holds and open requests."""
        return self._transport.call(routes.SUBJECT, {"user_id": user_id})

    def search_subjects(self, value: str, **options: Unpack[ValueSearchOptions]) -> Holders:
        """The users whose memories hold an email, phone or name, and the documents that keep it."""
        return self._transport.call(routes.FIND_PERSON, {"value": value, **options})

    def erase_value(
        self, value: str, subjects: Sequence[str], **options: Unpack[ValueErasureOptions]
    ) -> SubjectRequest:
        """Destroy a value in these subjects' vaults. Only the status `completed` means done."""
        asked = {"value": value, "subjects": subjects, **options}
        return self._transport.call(routes.ERASE_VALUE, asked)

    def elsewhere(self, user_id: str, *, reveal: bool = False) -> Page[SharedValue]:
        """Those of a user's values that erasing them would leave somewhere else."""
        return self._transport.call(routes.ELSEWHERE, {"user_id": user_id, "reveal": reveal})

    def exposure(self, actor: str, **options: Unpack[PeriodOptions]) -> Exposure:
        """Whose data the key with this name read, how much, and whether in clear."""
        return self._transport.call(routes.EXPOSURE, {"actor": actor, **options})

    def place_hold(self, user_id: str, reason: str) -> Hold:
        """Keep a user's data, whatever erasure or expiry is due."""
        return self._transport.call(routes.HOLD, {"user_id": user_id, "reason": reason})

    def release_hold(self, id: str) -> None:
        """Release a hold. An erasure that waited only for it is carried out."""
        self._transport.call(routes.RELEASE, {"id": id})
