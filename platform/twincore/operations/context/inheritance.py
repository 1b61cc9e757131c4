"""Which earlier conversation's state a new one takes up."""

from itertools import islice

from twincore.engine import ranking
from twincore.engine.service import Service
from twincore.operations.context.snapshots import State
from twincore.operations.memory import read, records
from twincore.schemas.actions import Action
from twincore.schemas.facts import UserRead
from twincore.schemas.kinds import StateBody
from twincore.schemas.state import StateChange
from twincore.storage.caller import Caller
from twincore_guard import Masked

_CONVERSATIONS = 3
_SIMILAR = 0.4


def source(service: Service, caller: Caller, change: StateChange) -> State | None:
    """The task's state in the latest of three conversations, if this one opens on its subject."""
    asked = UserRead(user_id=change.user_id, purpose=change.purpose)
    reading = read.begin_user_read(service, caller, asked)
    if (visibility := reading.user_visibility) is None:
        return None
    this, states = visibility.owner.session(change.session_id), records.shown(reading, StateBody)
    with service.views.current(visibility.owner) as view:
        opening = [info.id for info in view.conversation(visibility, this)[:1]]
        conversations = view.index.conversations().items()
        latest = {s: view.index.info(turns[-1]).order for s, turns in conversations if s}
    for state in states:
        session = state.body.session or ""
        latest[session] = max(latest.get(session, 0), state.row.entry)
    others = (one for one in sorted(latest, key=latest.__getitem__, reverse=True) if one != this)
    # A copy of a workflow's task could make each of its moves a second time.
    free = (state for state in reversed(states) if state.body.workflow is None)
    # Where a merge left a task with two states, the older is the one in use.
    of_task = {state.body.session: state for state in free if state.body.task == change.task}
    candidates = [of_task[one] for one in islice(others, _CONVERSATIONS) if one in of_task]
    for first in reading.open(opening).values():
        for state in candidates:
            if _bears_on(service, first.masked, state.masked):
                reading.record(Action.STATE, [state])
                return state
    return None


def _bears_on(service: Service, message: Masked, state: Masked) -> bool:
    encoder, now = service.index.encoder, service.clock()
    if not state.metadata:
        return False
    asked, held = (ranking.ask(encoder, one, now) for one in (message, state.metadata_in_words()))
    shared = any(len(term) > 1 for term in set(asked.terms) & set(held.terms))
    return shared or asked.closeness(held) >= _SIMILAR
