"""The library's methods for a reviewer: the routing table, and how it changes."""

from typing import Unpack

from twincore.interfaces.client.transport import Transport
from twincore.schemas import routes
from twincore.schemas.rules import ApprovalOptions, Proposal, ProposalOptions, Rules


class ReviewerCalls:
    _transport: Transport

    def rules(self) -> Rules:
        """The routing table in force."""
        return self._transport.call(routes.RULES, {})

    def propose(self, table: str, reason: str, **options: Unpack[ProposalOptions]) -> Proposal:
        """Propose a table. With `apply_to_stored`, its retention also reaches what is stored."""
        return self._transport.call(routes.PROPOSE, {"table": table, "reason": reason, **options})

    def proposal(self, id: str) -> Proposal:
        """One proposal, with its diff, its impact and its reviews."""
        return self._transport.call(routes.PROPOSAL, {"id": id})

    def approve(self, id: str, **options: Unpack[ApprovalOptions]) -> Proposal:
        """Approve someone else's proposal."""
        return self._transport.call(routes.APPROVE, {"id": id, **options})

    def reject(self, id: str, comment: str) -> Proposal:
        """Reject a proposal, for good."""
        return self._transport.call(routes.REJECT, {"id": id, "comment": comment})

    def activate(self, id: str) -> Rules:
        """Put an approved proposal in force."""
        return self._transport.call(routes.ACTIVATE, {"id": id})
