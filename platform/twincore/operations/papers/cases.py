"""One person's wish to be removed from others' memories is a request for each of their values."""

from collections.abc import Iterable

from twincore.schemas.subjects import SubjectRequest


def others(request: SubjectRequest, found: Iterable[SubjectRequest]) -> list[SubjectRequest]:
    """The other erasures of its case. They have no user, and share its reference and its date."""

    def case(one: SubjectRequest) -> object:
        return one.type, one.subject, one.user_id, one.reference, one.received_at.date()

    if request.type != "erasure" or request.subject or not request.reference:
        return []
    return [one for one in found if one.id != request.id and case(one) == case(request)]
