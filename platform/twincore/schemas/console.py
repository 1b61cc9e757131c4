"""What only the console asks, and is told."""

from dataclasses import dataclass
from datetime import UTC, datetime

from twincore.schemas.fields import Answer, ById, Request

# Looking at a user's page is a read like any other, and is logged with this purpose.
REVIEW_PURPOSE = "compliance_review"


class Viewer(Answer):
    name: str
    tenant: str
    sees_proposals: bool


class ClosedRequests(Request):
    before: str | None = None


class PurposeQuestion(Request):
    subject: str | None = None


class UserCookie(ById):
    """A user id, in clear or sealed, for the subject `id` and one session."""

    session: str
    value: str


class Verification(Request):
    again: bool = False


@dataclass(frozen=True)
class Check:
    """The last result of verifying the ledger, and how far a check under way has come."""

    verdict: str | None = None  # sound, broken or unknown
    checked: float = 0
    entries: int = 0
    reason: str | None = None
    beat: float | None = None
    percent: int = 0

    @property
    def checked_at(self) -> datetime:
        return datetime.fromtimestamp(self.checked, UTC)


class Publication(Answer):
    time: datetime
    size: int
