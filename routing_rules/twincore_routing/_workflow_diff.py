"""How two tables' workflows differ. Each change comes with whether it lets a task do more."""

from collections.abc import Iterator, Mapping
from functools import partial

from twincore_routing._message import Message, either
from twincore_routing._phrases import counted
from twincore_routing._workflow import Workflow

_STRANDED = Message("can then be read and deleted, but not changed.")
_ABOUT = partial(Message, "Workflow %(id)s: %(text)s")
_REMOVED = partial(Message, "Workflow %(id)s is removed. Its running tasks %(stranded)s")
_ADDED = partial(
    Message, "Workflow %(id)s is added, with %(states)s and %(variables)s. It starts in %(start)s."
)
_STATE_REMOVED = partial(Message, "state %(state)s is removed. Tasks that are in it %(stranded)s")
_MOVES = partial(Message, "a task in %(name)s may %(now)s move to %(states)s.")
_GOES_BACK = partial(Message, "a task in %(name)s may %(now)s go back to %(states)s.")
_WRITTEN = partial(Message, "`%(name)s` may %(now)s be written in %(states)s.")


def changes(
    old: Mapping[str, Workflow], new: Mapping[str, Workflow]
) -> Iterator[tuple[Message, bool]]:
    for id in old:
        if id not in new:
            yield _REMOVED(id=id, stranded=_STRANDED), False
    for id, workflow in new.items():
        if id in old:
            for text, loosens in _within(old[id], workflow):
                yield _ABOUT(id=id, text=text), loosens
        else:
            states = counted(len(workflow.moves), "state")
            variables = counted(len(workflow.variables), "variable")
            yield _ADDED(id=id, states=states, variables=variables, start=workflow.start), False
            yield from ((_ABOUT(id=id, text=text), False) for text in _terms(workflow))


def _terms(workflow: Workflow) -> Iterator[Message]:
    """All that a new workflow allows, since a reviewer at a terminal has no drawing."""
    for state, moves in workflow.moves.items():
        may = Message("is at its end")
        if moves:
            may = Message("may move to %(states)s", states=either(moves))
        if ways := workflow.back[state]:
            may = Message("%(may)s, and may go back to %(states)s", may=may, states=either(ways))
        yield Message("a task in %(state)s %(may)s.", state=state, may=may)
    for name, states in workflow.variables.items():
        yield Message("`%(name)s` may be written in %(states)s.", name=name, states=either(states))
    yield Message("an idle task lasts %(time)s.", time=_idle(workflow))


def _idle(workflow: Workflow) -> Message:
    seconds = workflow.idle_seconds
    units = (86_400, "day"), (3600, "hour"), (60, "minute")
    whole = (counted(seconds // size, unit) for size, unit in units if seconds % size == 0)
    return next(whole, Message("%(seconds)s s", seconds=f"{seconds:,}"))


def _within(old: Workflow, new: Workflow) -> Iterator[tuple[Message, bool]]:
    if old.start != new.start:
        text = Message("tasks start in %(now)s instead of %(was)s.", now=new.start, was=old.start)
        yield text, True
    if old.idle_seconds != new.idle_seconds:
        idle = {"now": _idle(new), "was": _idle(old)}
        text = Message("an idle task lasts %(now)s instead of %(was)s.", **idle)
        yield text, new.idle_seconds > old.idle_seconds
    for state in {**old.moves, **new.moves}:
        if state not in new.moves:
            yield _STATE_REMOVED(state=state, stranded=_STRANDED), False
        elif state not in old.moves:
            yield Message("state %(state)s is added.", state=state), False
        elif old.spec.states[state].description != new.spec.states[state].description:
            yield Message("state %(state)s has a different description.", state=state), False
    for wording, before, after in (
        (_MOVES, old.moves, new.moves),
        (_GOES_BACK, old.back, new.back),
        (_WRITTEN, old.variables, new.variables),
    ):
        for name in {**before, **after}:
            was, now = before.get(name, ()), after.get(name, ())
            if gained := [state for state in now if state not in was]:
                yield wording(name=name, now=Message("now"), states=either(gained)), True
            if lost := [state for state in was if state not in now]:
                yield wording(name=name, now=Message("no longer"), states=either(lost)), False
    if old.spec.description != new.spec.description:
        yield Message("it has a different description."), False
