"""What lint checks in a table's workflows."""

from collections.abc import Iterable, Iterator

from twincore_routing._message import Message, sentences
from twincore_routing._problems import Problem, duplicate_ids
from twincore_routing._schema import WorkflowSpec
from twincore_routing._shape import suggestion
from twincore_routing._workflow import Edges, Workflow
from twincore_routing._yaml import Location, Source


def check(specs: list[WorkflowSpec], source: Source) -> Iterator[Problem]:
    yield from duplicate_ids(
        (spec.id, source.line_of("workflows", n, "id")) for n, spec in enumerate(specs)
    )
    for n, spec in enumerate(specs):
        part = source.parts["workflows"].parts[n]
        # A misspelt state also cuts off those behind it, which would only be noise.
        yield from list(_unknown_states(spec, part)) or _paths(Workflow.of(spec), part)


def _unknown_states(spec: WorkflowSpec, source: Source) -> Iterator[Problem]:
    lists: dict[Location, list[str]] = {("start",): [spec.start]}
    for name, state in spec.states.items():
        lists |= {("states", name, "to"): state.to, ("states", name, "back"): state.back}
    lists |= {("variables", name): states for name, states in spec.variables.items()}
    for location, names in lists.items():
        for n, name in enumerate(names):
            if name not in spec.states:
                message = sentences(
                    Message("workflow %(id)s has no state %(name)s.", id=spec.id, name=name),
                    suggestion(name, spec.states),
                )
                yield Problem(source.line_of(*location, n), message)


def _paths(workflow: Workflow, source: Source) -> Iterator[Problem]:
    moves, back = workflow.moves, workflow.back
    # Going back leads only to where a task has been, so it makes no state reachable.
    reachable = {workflow.start} | _after(moves[workflow.start], moves)
    finals = set(filter(workflow.is_final, moves))
    either_way = {state: moves[state] + back[state] for state in moves}
    for state in moves:
        line, subject = (
            source.line_of("states", state),
            Message("state %(state)s of workflow %(id)s", state=state, id=workflow.id),
        )
        if state not in reachable:
            yield Problem(
                line,
                Message(
                    "%(subject)s is unreachable: no moves lead there from the start",
                    subject=subject,
                ),
            )
            continue
        if finals and finals.isdisjoint(_after([state], either_way)):
            yield Problem(
                line,
                Message("%(subject)s is a trap: it leads to no final state", subject=subject),
                "warning",
            )
        for earlier in back[state]:
            if state not in _after([earlier], moves):
                message = Message(
                    "%(subject)s cannot go back to %(earlier)s, which never comes before it",
                    subject=subject,
                    earlier=earlier,
                )
                yield Problem(source.line_of("states", state, "back"), message)


def _after(states: Iterable[str], edges: Edges) -> set[str]:
    """These states, and all that they lead to."""
    seen = set(waiting := list(states))
    while waiting:
        fresh = set(edges[waiting.pop()]) - seen
        seen |= fresh
        waiting += fresh
    return seen
