"""Every operation, with its address and who may call it.

The HTTP server, the client and the service all read this table, so an operation cannot exist
without a policy.
"""

from collections.abc import Set
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from twincore.schemas import (
    admin,
    agent_checkpoints,
    audit,
    console,
    context,
    facts,
    finding,
    gateway,
    memories,
    papers,
    rules,
    scopes,
    state,
    subjects,
    tokens,
)
from twincore.schemas.fields import ById, Items, Nothing, Page, Request

Asked = TypeVar("Asked", bound=Request)
Given = TypeVar("Given")

Role = Literal[
    "agent", "curator", "officer", "auditor", "reviewer", "admin", "checkpointer", "operator"
]

# The routes that have an HTTP address.
ROUTES: list["Route[Any, Any]"] = []


@dataclass(frozen=True, eq=False)
class Route(Generic[Asked, Given]):
    name: str
    # Empty for the gateway's steps, and for the console's own reads, which spend no rate and are
    # not logged.
    address: str
    request: type[Asked]
    answer: type[Given]
    roles: Set[Role]  # the caller needs one of them
    status: int = 200
    reads_only: bool = False
    # It stores a user's words, so an erasure that comes after it must refuse it or remove it.
    stores: bool = False
    # It always runs the models, though it stores nothing.
    scans: bool = False
    # People's rights depend on it, so it has threads of its own.
    rights: bool = False
    # It acts on the whole deployment, so other tenants' admins may not call it.
    upkeep: bool = False
    # It carries on a request that has already spent the key's rate.
    follows: bool = False
    # It shows stored data, so it spends the key's rate though it has no address.
    discloses: bool = False

    def __post_init__(self) -> None:
        if self.address:
            ROUTES.append(self)

    @property
    def queued(self) -> bool:
        """Whether it waits in the models' queues from its arrival, and not only once it scans."""
        return self.stores or self.scans

    @property
    def method(self) -> str:
        return self.address.split()[0]

    @property
    def path(self) -> str:
        return self.address.split()[1]

    @property
    def has_body(self) -> bool:
        return self.method in ("POST", "PATCH")


def _read(
    name: str,
    address: str,
    request: type[Asked],
    answer: type[Given],
    roles: Set[Role],
    scans: bool = False,
) -> Route[Asked, Given]:
    return Route(name, address, request, answer, roles, reads_only=True, scans=scans)


def _any(*roles: Role) -> Set[Role]:
    """A set that keeps its order, for messages and the OpenAPI document."""
    return dict.fromkeys(roles).keys()


_AGENT, _OFFICER, _REVIEWER = _any("agent"), _any("officer"), _any("reviewer")
_ADMIN, _OPERATOR = _any("admin"), _any("operator")
_WRITERS = _any("agent", "curator")
_KEEPERS = _any(*_WRITERS, "officer")
_PROVERS = _any("officer", "auditor")
_VERIFIERS = _any(*_PROVERS, "admin")
CONSOLE_ROLES = _any(*_VERIFIERS, "reviewer")
_NONE = type(None)

# fmt: off
WRITE = Route("write", "POST /v1/memories", memories.Write, memories.Written, _WRITERS, 201, stores=True)
BATCH = Route("batch", "POST /v1/memories/batch", memories.Batch, Items[memories.Written], _WRITERS, 201, stores=True)
WRITE_MESSAGES = Route("messages", "POST /v1/memories/messages", scopes.Messages, Items[memories.Written], _AGENT, 201, stores=True)
LIST = _read("list", "POST /v1/memories/list", memories.Listing, Page[memories.Memory], _KEEPERS)
GET = _read("get", "GET /v1/memories/{id}", memories.Get, memories.Memory, _KEEPERS)
MEMORY_HISTORY = _read("history", "GET /v1/memories/{id}/history", scopes.HistoryQuestion, Page[scopes.MemoryVersion], _KEEPERS)
UPDATE = Route("update", "PATCH /v1/memories/{id}", memories.Update, memories.Written, _KEEPERS, stores=True)
DELETE = Route("delete", "DELETE /v1/memories/{id}", ById, _NONE, _KEEPERS, 204)
RECALL = _read("recall", "POST /v1/recall", memories.Recall, memories.Recalled, _WRITERS, scans=True)
ROUTE = _read("route", "POST /v1/route", memories.RouteQuestion, memories.Routed, _any(*_KEEPERS, "reviewer"), scans=True)

_ONLOOKERS = _any("agent", "officer")
DELETE_MANY = Route("delete-many", "POST /v1/memories/delete", scopes.Deletion, scopes.Deleted, _ONLOOKERS)
MERGE = Route("users.merge", "POST /v1/users/merge", scopes.Merge, scopes.Merged, _ONLOOKERS)
WAKE = _read("users.wake", "POST /v1/users/wake", scopes.Wake, scopes.Woken, _AGENT)
ADD_FACT = Route("facts.add", "POST /v1/facts", facts.NewFact, facts.Fact, _AGENT, 201, stores=True)
FACTS = _read("facts.list", "POST /v1/facts/list", facts.FactQuestion, Page[facts.Fact], _ONLOOKERS)
SCENES = _read("scenes.list", "POST /v1/scenes/list", facts.SceneListing, Page[facts.Scene], _ONLOOKERS)
PROFILE = _read("profile", "POST /v1/profile", facts.UserRead, facts.Profile, _ONLOOKERS)

SET_BLOCK = Route("blocks.set", "POST /v1/blocks", context.BlockEdit, context.Block, _AGENT, stores=True)
BLOCKS = _read("blocks.list", "POST /v1/blocks/list", facts.UserRead, Page[context.Block], _ONLOOKERS)
SET_STATE = Route("state.set", "POST /v1/state", state.StateChange, state.Snapshot, _AGENT, stores=True)
STATE = _read("state.list", "POST /v1/state/list", state.StateListing, Page[state.Snapshot], _ONLOOKERS)
TASKS = _read("state.tasks", "POST /v1/state/tasks", state.TaskListing, Page[state.Task], _ONLOOKERS)
OFFLOAD = Route("steps.add", "POST /v1/steps", context.NewStep, context.Step, _AGENT, 201, stores=True)
STEPS = _read("steps.list", "POST /v1/steps/list", context.StepListing, context.Steps, _ONLOOKERS)
CONTEXT = _read("context", "POST /v1/context", context.ContextQuestion, context.Context, _AGENT, scans=True)

MASK = Route("mask", "POST /v1/mask", tokens.Mask, tokens.MaskResult, _AGENT, stores=True)
UNMASK = _read("unmask", "POST /v1/unmask", tokens.Unmask, tokens.UnmaskResult, _ONLOOKERS)

GATEWAY_SEND = Route("gateway.send", "", gateway.Sending, gateway.Cleared, _AGENT, stores=True)
GATEWAY_FILL: Route[gateway.TokenPlace, str | None] = Route("gateway.fill", "", gateway.TokenPlace, str, _AGENT, follows=True)
GATEWAY_REMEMBER = Route("gateway.remember", "", gateway.Exchange, _NONE, _AGENT, stores=True, follows=True)

# Checkpoints are not masked, so an agent's key needs this role as well.
_CHECKPOINTERS = _any("checkpointer", "operator")
PUT_AGENT_CHECKPOINTS = Route("checkpoints.put", "POST /v1/checkpoints", agent_checkpoints.NewCheckpoints, _NONE, _CHECKPOINTERS, 204, stores=True)
AGENT_CHECKPOINTS = _read("checkpoints.list", "POST /v1/checkpoints/list", agent_checkpoints.CheckpointListing, Page[agent_checkpoints.Checkpoint], _CHECKPOINTERS)
DROP_AGENT_CHECKPOINTS = Route("checkpoints.delete", "POST /v1/checkpoints/delete", agent_checkpoints.CheckpointRemoval, _NONE, _CHECKPOINTERS, 204)

SEARCH = _read("audit.search", "POST /v1/audit/search", audit.Search, Page[audit.Entry], _PROVERS)
BUNDLE = _read("audit.export", "POST /v1/audit/export", audit.BundleSelection, dict[str, Any], _PROVERS)
REPORT = _read("audit.report", "POST /v1/audit/report", audit.Period, audit.Report, _OFFICER)
EXPOSURE = _read("audit.exposure", "POST /v1/audit/exposure", finding.ExposureQuestion, finding.Exposure, _OFFICER)
LEDGER_CHECKPOINT = _read("audit.checkpoint", "GET /v1/audit/checkpoint", Nothing, str, _VERIFIERS)
VERIFIER_KEY = _read("audit.key", "GET /v1/audit/key", Nothing, str, _VERIFIERS)
VERIFIER_KEYS = _read("audit.keys", "GET /v1/audit/keys", Nothing, str, _VERIFIERS)
LEAVES = _read("audit.leaves", "GET /v1/audit/leaves", audit.LeafRange, Page[audit.Leaf], _any("auditor"))
INCLUSION = _read("audit.inclusion", "GET /v1/audit/inclusion", audit.InclusionQuestion, audit.Inclusion, _PROVERS)
CONSISTENCY = _read("audit.consistency", "GET /v1/audit/consistency", audit.ConsistencyQuestion, audit.Consistency, _PROVERS)

NEW_REQUEST = Route("requests.create", "POST /v1/requests", subjects.NewRequest, subjects.SubjectRequest, _OFFICER, 201, rights=True)
REQUESTS = _read("requests.list", "POST /v1/requests/list", subjects.RequestSearch, Page[subjects.SubjectRequest], _OFFICER)
REQUEST = _read("requests.get", "GET /v1/requests/{id}", ById, subjects.SubjectRequest, _OFFICER)
COMPLETE = Route("requests.complete", "POST /v1/requests/{id}/complete", ById, subjects.SubjectRequest, _OFFICER, rights=True)
AMEND = Route("requests.amend", "POST /v1/requests/{id}/amend", subjects.Amendment, subjects.SubjectRequest, _OFFICER)
EXTEND = Route("requests.extend", "POST /v1/requests/{id}/extend", subjects.Reasoned, subjects.SubjectRequest, _OFFICER)
REFUSE = Route("requests.refuse", "POST /v1/requests/{id}/refuse", subjects.Reasoned, subjects.SubjectRequest, _OFFICER)
SUBJECT = _read("subjects.find", "POST /v1/subjects/find", subjects.User, subjects.SubjectSummary, _OFFICER)
FIND_PERSON = _read("subjects.search", "POST /v1/subjects/search", finding.ValueSearch, finding.Holders, _OFFICER)
ELSEWHERE = _read("subjects.elsewhere", "POST /v1/subjects/elsewhere", finding.ElsewhereQuestion, Page[finding.SharedValue], _OFFICER)
ERASE_VALUE = Route("subjects.erase-value", "POST /v1/subjects/erase-value", finding.ValueErasure, subjects.SubjectRequest, _OFFICER, 201, rights=True)
HOLD = Route("holds.place", "POST /v1/holds", subjects.NewHold, subjects.Hold, _OFFICER, 201, rights=True)
RELEASE = Route("holds.release", "DELETE /v1/holds/{id}", ById, _NONE, _OFFICER, 204, rights=True)

CONTROLLER = _read("controller.get", "GET /v1/controller", Nothing, papers.Controller, _OFFICER)
SET_CONTROLLER = Route("controller.set", "POST /v1/controller", papers.NewController, papers.Controller, _OFFICER)
PACKAGE = Route("requests.package", "POST /v1/requests/{id}/package", papers.PackageQuestion, papers.Paper, _OFFICER)
LETTER = _read("requests.letter", "POST /v1/requests/{id}/letter", papers.LetterQuestion, papers.Paper, _OFFICER)
RECORD = _read("audit.record", "POST /v1/audit/record", papers.RecordQuestion, papers.Paper, _OFFICER)

_RULE_READERS = _any("reviewer", "officer", "auditor")
RULES = _read("rules.active", "GET /v1/rules", Nothing, rules.Rules, _RULE_READERS)
HISTORY = _read("rules.history", "GET /v1/rules/history", Nothing, Page[rules.Rules], _RULE_READERS)
PROPOSE = Route("rules.propose", "POST /v1/rules/proposals", rules.NewProposal, rules.Proposal, _REVIEWER, 201)
ROLLBACK = Route("rules.rollback", "POST /v1/rules/rollback", rules.Rollback, rules.Proposal, _REVIEWER, 201)
PROPOSALS = _read("rules.proposals", "GET /v1/rules/proposals", Nothing, Page[rules.Proposal], _RULE_READERS)
PROPOSAL = _read("rules.proposal", "GET /v1/rules/proposals/{id}", ById, rules.Proposal, _RULE_READERS)
APPROVE = Route("rules.approve", "POST /v1/rules/proposals/{id}/approve", rules.Approval, rules.Proposal, _REVIEWER)
REJECT = Route("rules.reject", "POST /v1/rules/proposals/{id}/reject", rules.Rejection, rules.Proposal, _REVIEWER)
ACTIVATE = Route("rules.activate", "POST /v1/rules/proposals/{id}/activate", ById, rules.Rules, _REVIEWER)

NEW_KEY = Route("keys.create", "POST /v1/keys", admin.NewKey, admin.Key, _ADMIN, 201)
KEYS = _read("keys.list", "GET /v1/keys", Nothing, Page[admin.Key], _any("admin", "officer"))
REVOKE = Route("keys.revoke", "DELETE /v1/keys/{id}", ById, _NONE, _ADMIN, 204, rights=True)
ROTATE = Route("keys.rotate", "POST /v1/keys/{id}/rotate", ById, admin.Key, _ADMIN, 201)
REINSTATE = Route("keys.restore", "POST /v1/keys/{id}/restore", ById, admin.Key, _OFFICER)

FSCK = Route("upkeep.fsck", "POST /v1/upkeep/fsck", admin.Fsck, admin.Checked, _ADMIN, upkeep=True)
VACUUM = Route("upkeep.vacuum", "POST /v1/upkeep/vacuum", admin.Vacuum, admin.Done, _ADMIN, upkeep=True)
PUBLISH = Route("upkeep.publish", "POST /v1/upkeep/publish", Nothing, admin.Done, _ADMIN, upkeep=True)
ROTATE_SIGNER = Route("upkeep.rotate-signing-key", "POST /v1/upkeep/rotate-signing-key", Nothing, admin.Done, _ADMIN, upkeep=True)
# These name files on the server, so no API key reaches them.
ROTATE_MASTER = Route("upkeep.rotate-master-key", "POST /v1/upkeep/rotate-master-key", Nothing, admin.Done, _OPERATOR, upkeep=True)
BACKUP = Route("upkeep.backup", "POST /v1/upkeep/backup", admin.Backup, admin.Done, _OPERATOR, upkeep=True)
REINDEX = Route("upkeep.reindex", "POST /v1/upkeep/reindex", admin.Reindex, admin.Done, _OPERATOR, upkeep=True)

VIEWER = _read("console.viewer", "", Nothing, console.Viewer, CONSOLE_ROLES)
VIEW_REQUEST = _read("console.request", "", ById, subjects.SubjectRequest, _OFFICER)
CLOSED_REQUESTS = _read("console.closed", "", console.ClosedRequests, Page[subjects.SubjectRequest], _OFFICER)
VIEW_SUBJECT: Route[ById, subjects.SubjectSummary | None] = _read("console.subject", "", ById, subjects.SubjectSummary, _OFFICER)
PURPOSES = _read("console.purposes", "", console.PurposeQuestion, list[str], _OFFICER)
SEAL_USER = _read("console.seal", "", console.UserCookie, str, _OFFICER)
OPEN_USER = _read("console.open", "", console.UserCookie, str, _OFFICER)
SEARCH_WHOLE = Route("console.trail", "", audit.Selection, list[audit.Entry], _PROVERS, reads_only=True, discloses=True)
ROLES_HELD = _read("console.roles", "", Nothing, set[str], _RULE_READERS)
MASKED_NOTE = _read("console.note", "", console.NoteQuestion, str, _REVIEWER)
VERIFICATION = _read("console.verification", "", console.Verification, console.Check, _VERIFIERS)
TIERS = _read("console.tiers", "", Nothing, console.Tiers, _VERIFIERS)
PUBLICATION: Route[Nothing, console.Publication | None] = _read("console.publication", "", Nothing, console.Publication, _VERIFIERS)
# fmt: on
