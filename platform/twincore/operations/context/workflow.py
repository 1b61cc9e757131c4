"""What a workflow lets a task do. This decides, and does no I/O.

A refusal names states and variables in the table's own words, and never in the caller's.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from twincore.errors import Conflict
from twincore.schemas.kinds import StateBody
from twincore.schemas.state import StateChange
from twincore_routing import Table, Workflow


@dataclass(frozen=True)
class Position:
    """A state of a workflow that the table in force declares."""

    workflow: Workflow
    state: str

    def __str__(self) -> str:
        return f"state {self.state} of workflow {self.workflow.id}"

    @property
    def options(self) -> dict[str, list[str]]:
        return {
            "moves": list(self.workflow.moves[self.state]),
            "back": list(self.workflow.back[self.state]),
            "writable": self.workflow.writable(self.state),
        }

    def writes(self, held: Mapping[str, Any], sent: Mapping[str, Any]) -> dict[str, Any]:
        """Those of `sent` to write. Any variable may be sent back as it was shown."""
        allowed = {}
        for name, value in sent.items():
            states = self.workflow.variables.get(name)
            if states and self.state in states:
                allowed[name] = value
            elif _json(value) == _json(held.get(name)):
                continue
            elif states:
                message = f"`{name}` is frozen in {self}. It may be written in: {_listed(states)}."
                raise Conflict(f"variables: {message}", code="variable_frozen")
            else:
                known = _listed(self.workflow.variables)
                message = f"one is not declared by workflow {self.workflow.id}, which has: {known}."
                raise Conflict(f"variables: {message}", code="variable_undeclared")
        return allowed

    def require_move(self, to: str) -> None:
        self._require("to", "move", to, self.workflow.moves[self.state])

    def require_way_back(self, to: str) -> None:
        self._require("back_to", "way back", to, self.workflow.back[self.state])

    def _require(self, field: str, what: str, to: str, declared: tuple[str, ...]) -> None:
        if to not in declared:
            target = to if to in self.workflow.moves else "an undeclared state"
            message = f"{field}: {self} has no {what} to {target}. Open: {_listed(declared)}."
            raise Conflict(message, code="transition_undeclared")


def _json(value: object) -> str:
    """Unlike `==`, this tells `true` from `1`."""
    return json.dumps(value, sort_keys=True)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names) or "none"


def position_of(table: Table, body: StateBody) -> Position | None:
    """None for a task with no workflow, or whose workflow or state the table has dropped."""
    workflow = table.workflows.get(body.workflow or "")
    if workflow and body.state and body.state in workflow.moves:
        return Position(workflow, body.state)
    return None


def position_before(table: Table, body: StateBody | None, change: StateChange) -> Position | None:
    """Where the task is as `change` arrives, or None if it runs under no workflow."""
    if body and change.workflow not in (None, body.workflow):
        message = f"workflow: this task began under {body.workflow or 'none'}. Use another `task`."
        raise Conflict(message, code="workflow_differs")
    if body and body.workflow:
        if position := position_of(table, body):
            return position
        raise Conflict(
            f"The table no longer declares state {body.state} of workflow {body.workflow}. "
            "Delete this task's state, or use another `task`.",
            code="workflow_changed",
        )
    if change.workflow:
        if workflow := table.workflows.get(change.workflow):
            return Position(workflow, workflow.start)
        message = f"workflow: is not in the table, which declares: {_listed(table.workflows)}."
        raise Conflict(message, code="workflow_undeclared")
    if change.to or isinstance(change.back_to, str):
        message = "This task runs under no workflow. It never began one, or its state has expired."
        raise Conflict(message, code="no_workflow")
    return None


def standing(body: StateBody) -> str:
    return f"{body.workflow} is in state {body.state}"


def in_words(table: Table, body: StateBody) -> str:
    """For a context: the state of a task that has a workflow, and what is open to it."""
    now = standing(body)
    if (position := position_of(table, body)) is None:
        return f"{now}, which is no longer declared. Nothing may change."
    about = position.workflow.spec.states[position.state].description
    moves, back, writable = map(_listed, position.options.values())
    way_back = f" May go back to: {back}." if position.options["back"] else ""
    note = f" Note: {about}" if about else ""
    return f"{now}. May move to: {moves}.{way_back} May set: {writable}.{note}"
