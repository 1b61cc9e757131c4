"""How two tables' workflows differ. Each change comes with whether it lets a task do more."""

from collections.abc import Iterator, Mapping

from twincore_routing._phrases import counted, either
from twincore_routing._workflow import Workflow

_STRANDED = "can then be read and deleted, but not changed."


def changes(old: Mapping[str, Workflow], new: Mapping[str, Workflow]) -> Iterator[tuple[str, bool]]:
    for id in old:
        if id not in new:
            yield f"Workflow {id} is removed. Its running tasks {_STRANDED}", False
    for id, workflow in new.items():
        if id in old:
            for text, loosens in _within(old[id], workflow):
                yield f"Workflow {id}: {text}", loosens
        else:
            states, variables = len(workflow.moves), len(workflow.variables)
            size = f"{counted(states, 'state')} and {counted(variables, 'variable')}"
            yield f"Workflow {id} is added, with {size}. It starts in {workflow.start}.", False
            yield from ((f"Workflow {id}: {text}", False) for text in _terms(workflow))


def _terms(workflow: Workflow) -> Iterator[str]:
    """All that a new workflow allows, since a reviewer at a terminal has no drawing."""
    for state, moves in workflow.moves.items():
        onward = f"may move to {either(moves)}" if moves else "is at its end"
        back = f", and may go back to {either(ways)}" if (ways := workflow.back[state]) else ""
        yield f"a task in {state} {onward}{back}."
    for name, states in workflow.variables.items():
        yield f"`{name}` may be written in {either(states)}."
    yield f"an idle task lasts {_idle(workflow)}."


def _idle(workflow: Workflow) -> str:
    seconds = workflow.idle_seconds
    units = (86_400, "day"), (3600, "hour"), (60, "minute")
    whole = (counted(seconds // size, unit) for size, unit in units if seconds % size == 0)
    return next(whole, f"{seconds:,} s")


def _within(old: Workflow, new: Workflow) -> Iterator[tuple[str, bool]]:
    if old.start != new.start:
        yield f"tasks start in {new.start} instead of {old.start}.", True
    if old.idle_seconds != new.idle_seconds:
        longer = new.idle_seconds > old.idle_seconds
        yield f"an idle task lasts {_idle(new)} instead of {_idle(old)}.", longer
    for state in {**old.moves, **new.moves}:
        if state not in new.moves:
            yield f"state {state} is removed. Tasks that are in it {_STRANDED}", False
        elif state not in old.moves:
            yield f"state {state} is added.", False
        elif old.spec.states[state].description != new.spec.states[state].description:
            yield f"state {state} has a different description.", False
    for wording, before, after in (
        ("a task in {} may {} move to {}.", old.moves, new.moves),
        ("a task in {} may {} go back to {}.", old.back, new.back),
        ("`{}` may {} be written in {}.", old.variables, new.variables),
    ):
        for name in {**before, **after}:
            was, now = before.get(name, ()), after.get(name, ())
            if gained := [state for state in now if state not in was]:
                yield wording.format(name, "now", either(gained)), True
            if lost := [state for state in was if state not in now]:
                yield wording.format(name, "no longer", either(lost)), False
    if old.spec.description != new.spec.description:
        yield "it has a different description.", False
