"""What only the console asks, and is told."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from twincore.schemas.fields import Answer, ById, Note, Request

# Looking at a user's page is a read like any other, and is logged with this purpose.
REVIEW_PURPOSE = "compliance_review"


class Viewer(Answer):
    name: str
    tenant: str
    sees_proposals: bool
    governs: bool
    has_written: bool  # whether the tenant ever has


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
    unproven: int | None = None  # an entry whose proof has just failed


class NoteQuestion(Request):
    note: Note


@dataclass(frozen=True)
class Check:
    """The last result of verifying the ledger, and how far a check under way has come."""

    verdict: str | None = None  # sound, broken or unknown
    checked: float = 0
    entries: int = 0
    reason: str | None = None
    beat: float | None = None
    percent: int = 0
    run: str | None = None
    index: int | None = None  # of the entry at fault
    # What a request or a job has met since, and whether a clean result of this run answers it.
    sign: str | None = None
    noticed: float = 0
    clears: bool = False

    def without_assurance(self) -> "Check":
        return self if self.verdict == "broken" else replace(self, verdict=None)

    @property
    def noticed_at(self) -> datetime:
        return datetime.fromtimestamp(self.noticed, UTC)

    @property
    def checked_at(self) -> datetime:
        return datetime.fromtimestamp(self.checked, UTC)


class TierSize(Answer):
    users: int = 0
    memories: int = 0


class Tiers(Answer):
    """Hot is what this process has open, and is counted among warm or cold too."""

    hot: TierSize
    warm: TierSize
    cold: TierSize
    counted_at: datetime | None


class Publication(Answer):
    time: datetime
    size: int
