"""The shape of a table. `table.schema.json` is generated from these models."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from twincore_routing._vocabulary import ANY, CATEGORIES, RECOGNIZERS

MAX_RULES = 200
MAX_LIST = 500
MAX_WORKFLOWS = 50
MAX_STATES = 40

SLUG = r"^[a-z][a-z0-9_.-]{0,63}$"
TYPE_NAME = r"^[A-Z]([A-Z0-9_]{0,38}[A-Z])?$"  # a final digit would read as a token's number
TYPE_OR_ANY = rf"^({ANY}|{TYPE_NAME[1:-1]})$"
CATEGORY = rf"^({'|'.join(CATEGORIES)})$"
CATEGORY_OR_ANY = rf"^({'|'.join((ANY, *CATEGORIES))})$"
ONE_LINE = r"^[^\r\n]*$"
VARIABLE = r"^[^\s<>`]{1,64}$"
TOOL = r"^[A-Za-z0-9_.-]{1,128}$"
TOOL_FIELD = r"^[^.*\s]{1,64}(\.[^.*\s]{1,64}){0,7}$"
# The slash ends the host, so that no other host begins the same way.
URL_START = r"^https?://[A-Za-z0-9.-]{1,253}(:[0-9]{1,5})?/[A-Za-z0-9._~%/?#&=+@:,;-]{0,200}$"

Slug = Annotated[str, StringConstraints(pattern=SLUG)]
TypeName = Annotated[str, StringConstraints(pattern=TYPE_NAME)]
TypeOrAny = Annotated[str, StringConstraints(pattern=TYPE_OR_ANY)]
Category = Annotated[str, StringConstraints(pattern=CATEGORY)]
CategoryOrAny = Annotated[str, StringConstraints(pattern=CATEGORY_OR_ANY)]
Phrase = Annotated[str, StringConstraints(min_length=1, max_length=200, pattern=ONE_LINE)]
Keyword = Annotated[str, StringConstraints(min_length=1, max_length=64, pattern=ONE_LINE)]
Prose = Annotated[str, StringConstraints(min_length=1, max_length=1000)]
Variable = Annotated[str, StringConstraints(pattern=VARIABLE)]
Tool = Annotated[str, StringConstraints(pattern=TOOL)]
ToolField = Annotated[str, StringConstraints(pattern=TOOL_FIELD)]
UrlStart = Annotated[str, StringConstraints(pattern=URL_START)]
# Lint checks the name, so that it can suggest one. An editor gets the list.
Recognizer = Annotated[
    str, StringConstraints(max_length=64), Field(json_schema_extra={"enum": [*RECOGNIZERS]})
]
Operation = Literal["write", "recall"]
Core = Literal["user", "system", "both"]
Action = Literal["keep", "partial", "token", "redact", "refuse"]
LegalBasis = Literal[  # GDPR Article 6(1), (a) to (f)
    "consent",
    "contract",
    "legal_obligation",
    "vital_interests",
    "public_task",
    "legitimate_interests",
]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _or_one_item(schema: dict[str, Any]) -> None:
    as_list = {key: schema.pop(key) for key in ("type", "items", "minItems", "maxItems")}
    schema["anyOf"] = [as_list["items"], as_list]


_Item = TypeVar("_Item")
OneOrMore = Annotated[
    list[_Item],
    Field(min_length=1, max_length=MAX_LIST, json_schema_extra=_or_one_item),
    BeforeValidator(_listed),
]
NoneOrMore = Annotated[
    list[_Item],
    Field(min_length=0, max_length=MAX_LIST, json_schema_extra=_or_one_item),
    BeforeValidator(_listed),
]


class _Part(BaseModel):
    model_config = ConfigDict(
        strict=True, extra="forbid", frozen=True, use_attribute_docstrings=True
    )


class When(_Part):
    """Every condition given must hold. Within a list, any one value is enough."""

    operation: Operation | None = None
    """Listing and getting memories count as recall."""
    user: bool | None = None
    """Whether the request is about a user."""
    kind: OneOrMore[Slug] = []
    """The kind of memory."""
    intent: OneOrMore[Slug] = []
    """The intent that the caller states."""
    role: OneOrMore[Slug] = []
    """A role of the caller's key."""
    purpose: OneOrMore[Slug] = []
    """The purpose that the caller states."""
    pii: OneOrMore[TypeOrAny] = []
    """A type that the guard found, or `any`."""
    category: OneOrMore[CategoryOrAny] = []
    """A special category that the guard flagged, or `any`."""
    keywords: OneOrMore[Keyword] = []
    """Words or phrases in the masked text."""


class JoinSpec(_Part):
    """The value of one metadata field in the user's memories selects system memories."""

    field: Annotated[str, StringConstraints(min_length=1, max_length=64, pattern=ONE_LINE)]
    """The metadata key, the same in both cores."""
    kind: Slug
    """The kind of system memory to select from."""


class DecaySpec(_Part):
    """Memories fade while they go unused."""

    half_life_days: Annotated[float, Field(gt=0, le=36_500)]
    """Days without use after which a memory has half its strength."""
    forget_below: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The strength below which a memory is forgotten."""


class TiersSpec(_Part):
    """Where this rule's memories are kept while their owner is idle. It reaches stored ones too."""

    hot_minutes: Annotated[float, Field(gt=0, le=525_600)] | None = None
    """Idle minutes after which a process closes them."""
    cold_after_days: Annotated[float, Field(gt=0, le=36_500)] | None = None
    """Idle days after which a user's vectors are sealed, and leave the core."""
    warm_importance: Annotated[float, Field(gt=0, le=1)] | None = None
    """A memory of at least this importance never goes cold."""


class RuleSpec(_Part):
    """A rule has either `core` or `refuse`."""

    id: Slug
    """The name that the ledger records."""
    description: Prose | None = None
    """Why the rule exists."""
    when: When = When()
    core: Core | None = None
    """Where the request goes. `both` is for recall."""
    refuse: Prose | None = None
    """The reason that the caller is given."""
    retention_days: Annotated[int, Field(ge=1, le=36_500)] | None = None
    """Days from the write until the memory expires."""
    legal_basis: LegalBasis | None = None
    """Recorded in the compliance log."""
    readers: OneOrMore[Slug] = []
    """The only roles that may read what this rule stores."""
    join: JoinSpec | None = None
    decay: DecaySpec | None = None
    tiers: TiersSpec | None = None
    skip_chatter: bool = False
    """Do not store empty chatter such as "ok"."""
    keep: OneOrMore[TypeName] = []
    """Types that stay in clear in a write with no user. Never a secret or a card."""
    reveal: NoneOrMore[TypeName] | None = None
    """The only types that a recall may reveal or unmask. `[]` allows none."""
    fill_urls: OneOrMore[UrlStart] = []
    """The beginnings of the URLs in which a token may be filled."""
    fill_tools: Annotated[dict[Tool, OneOrMore[ToolField]], Field(max_length=MAX_LIST)] = {}
    """For each tool, the arguments that the gateway may fill with a value from memory."""
    upstream: bool = True
    """`false` refuses to send the request to the gateway's model."""


class PatternSpec(_Part):
    """A custom identifier."""

    type: TypeName
    """A new type, or a built-in one to extend."""
    regex: Annotated[str, StringConstraints(min_length=1, max_length=500, pattern=ONE_LINE)]
    """In the syntax of Python's `regex` module."""


class GuardSpec(_Part):
    """What the guard does with what it finds."""

    actions: dict[TypeName, Action] = {}
    """The action for each type that differs from its default."""
    allow: Annotated[list[Phrase], Field(max_length=MAX_LIST)] = []
    """Values and phrases that are never masked, in any layout."""
    patterns: Annotated[list[PatternSpec], Field(max_length=50)] = []
    recognizers: Annotated[list[Recognizer], Field(max_length=MAX_LIST)] = []
    """Presidio's country recognizers to turn on, each named by the type that it finds."""


class RequestSpec(_Part):
    """A request's routing facts."""

    operation: Operation
    user: bool
    kind: Slug | None = None
    intent: Slug | None = None
    role: OneOrMore[Slug] = []
    purpose: Slug | None = None
    pii: OneOrMore[TypeName] = []
    category: OneOrMore[Category] = []
    text: Annotated[str, StringConstraints(max_length=1000)] = ""
    """As it is after masking."""


class ExampleSpec(_Part):
    """A request and the rule that must decide it."""

    name: Phrase | None = None
    request: RequestSpec
    rule: Slug | None
    """`null` when no rule may match."""


class StateSpec(_Part):
    """A state of a workflow. One with no `to` is final."""

    description: Phrase | None = None
    """What the state means. An agent is shown it in its context."""
    to: NoneOrMore[Slug] = []
    """The states that a task may move to."""
    back: NoneOrMore[Slug] = []
    """The states that a task may go back to, which restores all its variables."""


class WorkflowSpec(_Part):
    """A state machine that a conversation's task can run under."""

    id: Slug
    """The name that an agent gives to start a task."""
    description: Prose | None = None
    """What the workflow is for."""
    start: Slug
    """The state in which a task begins."""
    idle_seconds: Annotated[int, Field(ge=1, le=36_500 * 86_400)] | None = None
    """How long a task lasts while no agent uses it, unless a call says otherwise."""
    states: Annotated[dict[Slug, StateSpec], Field(min_length=1, max_length=MAX_STATES)]
    variables: Annotated[dict[Variable, OneOrMore[Slug]], Field(max_length=MAX_LIST)] = {}
    """For each variable, the states in which it may be written. A task has no others."""


class Document(_Part):
    """The first rule that matches decides. A request that matches no rule is refused."""

    model_config = ConfigDict(title="Twincore routing table")

    format: Annotated[int, Field(alias="schema", ge=1, le=1)]
    """The version of this format."""
    approvers: Annotated[int, Field(ge=1, le=10)] = 1
    """How many people other than its author must approve the next table."""
    guard: GuardSpec = GuardSpec()
    rules: Annotated[list[RuleSpec], Field(min_length=1, max_length=MAX_RULES)]
    workflows: Annotated[list[WorkflowSpec], Field(max_length=MAX_WORKFLOWS)] = []
    examples: Annotated[list[ExampleSpec], Field(max_length=MAX_LIST)] = []
