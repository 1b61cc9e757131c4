"""Every operation, with its address and who may call it.

The HTTP server, the client and the service all read this table, so an operation cannot exist
without a policy.
"""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from twincore.wire import admin, audit, checkpoints, context, layers, memories, rules, subjects
from twincore.wire.fields import ById, Items, Nothing, Page, Request

Asked = TypeVar("Asked", bound=Request)
Given = TypeVar("Given")

ROUTES: list["Route[Any, Any]"] = []


@dataclass(frozen=True, eq=False)
class Route(Generic[Asked, Given]):
    name: str
    address: str
    request: type[Asked]
    answer: type[Given]
    roles: str
    status: int = 200
    reads_only: bool = False

    def __post_init__(self) -> None:
        ROUTES.append(self)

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
    name: str, address: str, request: type[Asked], answer: type[Given], roles: str
) -> Route[Asked, Given]:
    return Route(name, address, request, answer, roles, reads_only=True)


_WRITERS = "agent curator"
_KEEPERS = "agent curator officer"
_PROVERS = "officer auditor"
_NONE = type(None)

# fmt: off
WRITE = Route("write", "POST /v1/memories", memories.Write, memories.Written, _WRITERS, 201)
BATCH = Route("batch", "POST /v1/memories/batch", memories.Batch, Items[memories.Written], _WRITERS, 201)
LIST = _read("list", "POST /v1/memories/list", memories.Listing, Page[memories.Memory], _KEEPERS)
GET = _read("get", "GET /v1/memories/{id}", memories.Get, memories.Memory, _KEEPERS)
UPDATE = Route("update", "PATCH /v1/memories/{id}", memories.Update, memories.Written, _KEEPERS)
DELETE = Route("delete", "DELETE /v1/memories/{id}", ById, _NONE, _KEEPERS, 204)
RECALL = _read("recall", "POST /v1/recall", memories.Recall, memories.Recalled, _WRITERS)
ROUTE = _read("route", "POST /v1/route", memories.RouteQuestion, memories.Routed, f"{_KEEPERS} reviewer")

_ONLOOKERS = "agent officer"
ADD_FACT = Route("facts.add", "POST /v1/facts", layers.NewFact, layers.Fact, "agent", 201)
FACTS = _read("facts.list", "POST /v1/facts/list", layers.FactQuestion, Page[layers.Fact], _ONLOOKERS)
SCENES = _read("scenes.list", "POST /v1/scenes/list", layers.SceneListing, Page[layers.Scene], _ONLOOKERS)
PROFILE = _read("profile", "POST /v1/profile", layers.Look, layers.Profile, _ONLOOKERS)

SET_BLOCK = Route("blocks.set", "POST /v1/blocks", context.BlockEdit, context.Block, "agent")
BLOCKS = _read("blocks.list", "POST /v1/blocks/list", layers.Look, Page[context.Block], _ONLOOKERS)
SET_STATE = Route("state.set", "POST /v1/state", context.StateChange, context.Snapshot, "agent")
STATE = _read("state.list", "POST /v1/state/list", context.StateListing, Page[context.Snapshot], _ONLOOKERS)
OFFLOAD = Route("steps.add", "POST /v1/steps", context.NewStep, context.Step, "agent", 201)
STEPS = _read("steps.list", "POST /v1/steps/list", context.StepListing, context.Steps, _ONLOOKERS)
CONTEXT = _read("context", "POST /v1/context", context.ContextQuestion, context.Context, "agent")

# Checkpoints are not masked, so an agent's key needs this role as well.
_CHECKPOINTERS = "checkpointer operator"
PUT_CHECKPOINTS = Route("checkpoints.put", "POST /v1/checkpoints", checkpoints.NewCheckpoints, _NONE, _CHECKPOINTERS, 204)
CHECKPOINTS = _read("checkpoints.list", "POST /v1/checkpoints/list", checkpoints.CheckpointListing, Page[checkpoints.Checkpoint], _CHECKPOINTERS)
DROP_CHECKPOINTS = Route("checkpoints.delete", "POST /v1/checkpoints/delete", checkpoints.CheckpointRemoval, _NONE, _CHECKPOINTERS, 204)

SEARCH = _read("audit.search", "POST /v1/audit/search", audit.Search, Page[audit.Entry], _PROVERS)
BUNDLE = _read("audit.export", "POST /v1/audit/export", audit.BundleSelection, dict[str, Any], _PROVERS)
REPORT = _read("audit.report", "POST /v1/audit/report", audit.Period, audit.Report, "officer")
CHECKPOINT = _read("audit.checkpoint", "GET /v1/audit/checkpoint", Nothing, str, f"{_PROVERS} admin")
VERIFIER_KEY = _read("audit.key", "GET /v1/audit/key", Nothing, str, f"{_PROVERS} admin")
VERIFIER_KEYS = _read("audit.keys", "GET /v1/audit/keys", Nothing, str, f"{_PROVERS} admin")
LEAVES = _read("audit.leaves", "GET /v1/audit/leaves", audit.LeafRange, Page[audit.Leaf], "auditor")
INCLUSION = _read("audit.inclusion", "GET /v1/audit/inclusion", audit.InclusionQuestion, audit.Inclusion, _PROVERS)
CONSISTENCY = _read("audit.consistency", "GET /v1/audit/consistency", audit.ConsistencyQuestion, audit.Consistency, _PROVERS)

NEW_REQUEST = Route("requests.create", "POST /v1/requests", subjects.NewRequest, subjects.SubjectRequest, "officer", 201)
REQUESTS = _read("requests.list", "POST /v1/requests/list", subjects.RequestSearch, Page[subjects.SubjectRequest], "officer")
REQUEST = _read("requests.get", "GET /v1/requests/{id}", ById, subjects.SubjectRequest, "officer")
COMPLETE = Route("requests.complete", "POST /v1/requests/{id}/complete", ById, subjects.SubjectRequest, "officer")
EXTEND = Route("requests.extend", "POST /v1/requests/{id}/extend", subjects.Reasoned, subjects.SubjectRequest, "officer")
REFUSE = Route("requests.refuse", "POST /v1/requests/{id}/refuse", subjects.Reasoned, subjects.SubjectRequest, "officer")
SUBJECT = _read("subjects.find", "POST /v1/subjects/find", subjects.User, subjects.SubjectSummary, "officer")
HOLD = Route("holds.place", "POST /v1/holds", subjects.NewHold, subjects.Hold, "officer", 201)
RELEASE = Route("holds.release", "DELETE /v1/holds/{id}", ById, _NONE, "officer", 204)

_RULE_READERS = "reviewer officer auditor"
RULES = _read("rules.active", "GET /v1/rules", Nothing, rules.Rules, _RULE_READERS)
HISTORY = _read("rules.history", "GET /v1/rules/history", Nothing, Page[rules.Rules], _RULE_READERS)
PROPOSE = Route("rules.propose", "POST /v1/rules/proposals", rules.NewProposal, rules.Proposal, "reviewer", 201)
ROLLBACK = Route("rules.rollback", "POST /v1/rules/rollback", rules.Rollback, rules.Proposal, "reviewer", 201)
PROPOSALS = _read("rules.proposals", "GET /v1/rules/proposals", Nothing, Page[rules.Proposal], "reviewer officer")
PROPOSAL = _read("rules.proposal", "GET /v1/rules/proposals/{id}", ById, rules.Proposal, "reviewer officer")
APPROVE = Route("rules.approve", "POST /v1/rules/proposals/{id}/approve", rules.Approval, rules.Proposal, "reviewer")
REJECT = Route("rules.reject", "POST /v1/rules/proposals/{id}/reject", rules.Rejection, rules.Proposal, "reviewer")
ACTIVATE = Route("rules.activate", "POST /v1/rules/proposals/{id}/activate", ById, rules.Rules, "reviewer")

NEW_KEY = Route("keys.create", "POST /v1/keys", admin.NewKey, admin.Key, "admin", 201)
KEYS = _read("keys.list", "GET /v1/keys", Nothing, Page[admin.Key], "admin officer")
REVOKE = Route("keys.revoke", "DELETE /v1/keys/{id}", ById, _NONE, "admin", 204)
ROTATE = Route("keys.rotate", "POST /v1/keys/{id}/rotate", ById, admin.Key, "admin", 201)
REINSTATE = Route("keys.restore", "POST /v1/keys/{id}/restore", ById, admin.Key, "officer")

FSCK = Route("upkeep.fsck", "POST /v1/upkeep/fsck", admin.Fsck, admin.Checked, "admin")
VACUUM = Route("upkeep.vacuum", "POST /v1/upkeep/vacuum", admin.Vacuum, admin.Done, "admin")
PUBLISH = Route("upkeep.publish", "POST /v1/upkeep/publish", Nothing, admin.Done, "admin")
ROTATE_SIGNER = Route("upkeep.rotate-signing-key", "POST /v1/upkeep/rotate-signing-key", Nothing, admin.Done, "admin")
# These name files on the server, so no API key reaches them.
ROTATE_MASTER = Route("upkeep.rotate-master-key", "POST /v1/upkeep/rotate-master-key", Nothing, admin.Done, "operator")
BACKUP = Route("upkeep.backup", "POST /v1/upkeep/backup", admin.Backup, admin.Done, "operator")
REINDEX = Route("upkeep.reindex", "POST /v1/upkeep/reindex", admin.Reindex, admin.Done, "operator")
# fmt: on

# These store a user's words, so an erasure that comes after one must refuse it or remove it.
STORING = frozenset(
    (WRITE, BATCH, UPDATE, ADD_FACT, SET_BLOCK, SET_STATE, OFFLOAD, PUT_CHECKPOINTS)
)
# These wait in the models' queues from their arrival. Any other joins them if it comes to scan.
QUEUED = STORING | {RECALL, CONTEXT, ROUTE}
# What people's rights depend on. These have threads of their own.
RIGHTS = frozenset((NEW_REQUEST, COMPLETE, HOLD, RELEASE, REVOKE))
