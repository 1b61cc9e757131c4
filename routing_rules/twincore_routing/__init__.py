"""The routing table: parse it, lint it, compare two, and decide where a request goes."""

from importlib import resources

from twincore_routing._decision import Decay, Decision, Join, Traits
from twincore_routing._diff import Change, diff
from twincore_routing._edit import EditError, add_item, put
from twincore_routing._lint import lint, parse
from twincore_routing._merge import carry_over
from twincore_routing._message import Message, Series, Term
from twincore_routing._policy import allowed_actions
from twincore_routing._problems import Problem, TableError
from twincore_routing._replay import Impact, Move, replay
from twincore_routing._shape import json_schema
from twincore_routing._table import GuardPolicy, Table
from twincore_routing._vocabulary import CATEGORIES, TYPES
from twincore_routing._workflow import IDLE_SECONDS, Workflow
from twincore_routing._yaml import MAX_TABLE_BYTES

__all__ = [
    "CATEGORIES",
    "IDLE_SECONDS",
    "MAX_TABLE_BYTES",
    "TYPES",
    "Change",
    "Decay",
    "Decision",
    "EditError",
    "GuardPolicy",
    "Impact",
    "Join",
    "Message",
    "Move",
    "Problem",
    "Series",
    "Table",
    "TableError",
    "Term",
    "Traits",
    "Workflow",
    "add_item",
    "allowed_actions",
    "carry_over",
    "default_table",
    "diff",
    "json_schema",
    "lint",
    "parse",
    "put",
    "replay",
]


def default_table() -> str:
    """The text of the table that a new deployment starts with."""
    return resources.files(__name__).joinpath("default.yaml").read_text(encoding="utf-8")
