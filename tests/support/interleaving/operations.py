"""The operations that are raced and failed. A new feature adds its own to the tables below."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from support.deployment import Deployment
from support.interleaving import internals, storage
from support.interleaving.internals import routes
from support.interleaving.model import History
from support.tables import ERRAND, table_with, user_rule

REVEALED = {"reveal": True, "purpose": "test"}
_WRITE_REFUSALS = ("erased", "restricted", "contended")
_FIRST = "<EMAIL_ADDRESS_1>"
# Only the operations on tiers move the clock, and by enough for this.
_TIERS = user_rule(cold_after_days=0.5)


@dataclass
class Actor:
    """One operation's part in a run. All of a run's actors concern the same user."""

    name: str
    site: Deployment
    history: History
    user: str
    folder: Path
    # The id of the memory that a known user starts with.
    memory: str | None = None
    # Whatever the operation's `prepare` returned.
    prepared: object = None

    def text(self, slot):
        """With a value of its own and one that it shares, so that vault rows are contended."""
        return f"Mail {slot}.{self.name}@example.com or desk@example.com"


def remember(actor, slot, text=None):
    text = text or actor.text(slot)
    with actor.history.call("write", {slot: text}, _WRITE_REFUSALS) as call:
        call.answer = actor.site.memory.remember(text, user_id=actor.user)
        call.entry = call.answer.audit[0]
    return call.answer and call.answer.id


def write(actor):
    remember(actor, actor.name)


def retried_write(actor):
    remember(actor, f"{actor.name}.again")


def batch(actor, refusals=(), **fields):
    texts = {slot: actor.text(slot) for slot in (f"{actor.name}.a", f"{actor.name}.b")}
    items = [{"text": text, "user_id": actor.user, **fields} for text in texts.values()]
    with actor.history.call("write", texts, (*_WRITE_REFUSALS, *refusals)) as call:
        call.entry = actor.site.memory.remember_many(items)[0].audit[0]
    return call


def failed_write(actor):
    if batch(actor, ["path_taken"], path=["one"]).outcome == "done":
        actor.history.report("wrong", "two memories were stored on one path")


def interrupted_write(actor):
    """Leaves rows in the key store that the ledger never heard of."""
    before, actor.history.storage_fails = actor.history.storage_fails, True
    outage = storage.Outage(lambda _, step: step.label == "ledger INSERT entries", lasting=True)
    with outage.armed():
        remember(actor, f"{actor.name}.cut")
    actor.history.storage_fails = before


def set_state(actor):
    text = actor.text("state")
    with actor.history.call("write", {f"state.{actor.name}": text}, _WRITE_REFUSALS):
        actor.site.memory.set_state({actor.name: text}, user_id=actor.user, session_id="one")


def set_up(site):
    """Every run has tiers on, and a workflow."""
    site.activate(table_with(_TIERS, workflows=[ERRAND]))


def move(actor):
    """All race for one move. A loser's text must not be stored, nor replace the winner's."""
    text, refusals = actor.text("move"), (*_WRITE_REFUSALS, "transition_undeclared")
    here = {"user_id": actor.user, "session_id": "one", "task": "errand", "workflow": "errand"}
    with actor.history.call("write", {f"state.errand.{actor.name}": text}, refusals):
        actor.site.memory.set_state({"note": text}, to="done", **here)


def set_block(actor):
    text = actor.text("block")
    with actor.history.call("write", {"block": text}, _WRITE_REFUSALS):
        actor.site.memory.set_block("notes", text, user_id=actor.user)


def mask(actor):
    """Its record reveals as a value a line, which is this text."""
    text = f"mask.{actor.name}@example.com\ndesk@example.com"
    with actor.history.call("write", {f"record:mask.{actor.name}": text}, _WRITE_REFUSALS):
        actor.site.memory.mask(text, user_id=actor.user)


def bind(actor):
    """Whether or not the first memory's value is still there, none may be bound and then lost."""
    text, bound = actor.text("bound"), {"metadata": {"cc": _FIRST}, "bind_tokens": True}
    with actor.history.call("write", {f"bound.{actor.name}": text}, _WRITE_REFUSALS):
        actor.site.memory.remember(text, user_id=actor.user, **bound)


def unmask(actor):
    with actor.history.call("search") as call:
        text = actor.site.memory.unmask(f"Mail {_FIRST}", user_id=actor.user, purpose="test").text
        # After an erasure, the token may be that of a later write.
        is_first = text == "Mail first@example.com"
        # A memory that was bound to the value keeps it after the first one has gone.
        is_bound = any(slot.startswith("bound") for c in actor.history.calls for slot in c.texts)
        call.answer = [text] if is_first and not is_bound else []


def update(actor):
    text = actor.text("first")
    with actor.history.call("update", {"first": text}, ("not_found", "erased")):
        actor.site.memory.update(actor.memory, text)


def delete(actor, slot="first", memory=None):
    with actor.history.call("delete", {slot: None}, ("not_found", "held", "erased")):
        actor.site.memory.delete(memory or actor.memory)


def write_and_delete(actor):
    slot = f"{actor.name}.gone"
    if memory := remember(actor, slot):
        delete(actor, slot, memory)


def chat(actor):
    slot = f"{actor.name}.chat"
    said = [{"role": "user", "content": actor.text(slot)}]
    with actor.history.call("write", {slot: actor.text(slot)}, _WRITE_REFUSALS) as call:
        written = actor.site.memory.remember_messages(said, user_id=actor.user, session_id=slot)
        call.entry = written[0].audit[0]


def delete_chat(actor):
    slot = f"{actor.name}.chat"
    with actor.history.call("delete", {slot: None}, ("held", "restricted")) as call:
        # After an erasure there is nothing to delete, and so no hold to stand in the way.
        if not actor.site.memory.delete_many(user_id=actor.user, session_id=slot).deleted:
            call.kind = "delete of nothing"


def visit(actor):
    visitor = f"{actor.user}.{actor.name}"
    actor.site.memory.remember(actor.text("visit"), user_id=visitor)
    return visitor


def merge(actor):
    """Like a correction, it goes through under a restriction."""
    texts = {f"{actor.name}.visit": actor.text("visit")}
    with actor.history.call("update", texts, ["request_open"]):
        actor.site.memory.merge(actor.prepared, actor.user)


def retried_merge(actor):
    """It is the same request, so whichever of the two took effect, the text is there once."""
    for call in actor.history.of("update"):
        call.texts.pop(f"{actor.name}.visit", None)
    merge(actor)


def history(actor):
    with actor.history.call("search", refusals=["not_found"]) as call:
        call.answer = [actor.site.memory.history(actor.memory, **REVEALED)[-1].text]


def read(actor):
    with actor.history.call("read") as call:
        call.answer = actor.site.texts(actor.user, **REVEALED)


def recall(actor):
    with actor.history.call("search") as call:
        hits = actor.site.memory.recall("mail", user_id=actor.user, **REVEALED)
        call.answer = [hit.text for hit in hits]
        # It lacks nothing, unless it says so or the user is restricted.
        if not (hits.degraded or actor.history.of("restrict", "hold")):
            call.kind = "read"


def fall_idle(actor):
    actor.site.clock.advance(days=1)


def go_cold(actor):
    fall_idle(actor)
    internals.run_job(actor.site, "tiers")


def wake(actor):
    with actor.history.call("wake"):
        actor.site.memory.wake(actor.user)


def export(actor):
    with actor.history.call("read") as call:
        document = actor.site.memory.export(actor.user) or {"memories": []}
        call.answer = [memory["text"] for memory in document["memories"]]


def hold(actor):
    with actor.history.call("hold", refusals=["unknown_user"]) as call:
        call.answer = actor.site.call(routes.HOLD, user_id=actor.user, reason="a dispute")
    return call.answer and call.answer.id


def hold_and_erase(actor):
    held = hold(actor)
    erase(actor)
    return held


def release(actor):
    with actor.history.call("release") as call:
        call.answer = actor.prepared
        actor.site.call(routes.RELEASE, id=actor.prepared)


def restrict(actor):
    with actor.history.call("restrict") as call:
        call.answer = actor.site.request("restriction", actor.user)
        call.entry = actor.site.size()


def withdraw(actor):
    with actor.history.call("withdraw", refusals=["erased"]):
        actor.site.request("withdrawal", actor.user, purpose="marketing")


def erase(actor):
    with actor.history.call("erase") as call:
        call.answer = actor.site.request("erasure", actor.user)


def job(name):
    def run(actor):
        with actor.history.call("job"):
            internals.run_job(actor.site, name)

    return run


def propose(actor):
    site = actor.site
    rule = f"{{id: added-{site.size()}, when: {{purpose: unused}}, refuse: Not this.}}"
    table = table_with(rule, _TIERS, workflows=[ERRAND])
    proposal = site.call(routes.PROPOSE, table=table, reason="a test")
    site.call(routes.APPROVE, site.key("reviewer", name=f"reviewer-{site.size()}"), id=proposal.id)
    return proposal.id


def activate(actor):
    with actor.history.call("activate", refusals=["proposal_outdated"]):
        actor.site.call(routes.ACTIVATE, id=actor.prepared)


def back_up(actor):
    with actor.history.call("backup") as call:
        call.answer = data, keys = [actor.folder / f"{actor.name}-{n}" for n in ("data", "keys")]
        actor.site.call(routes.BACKUP, data=str(data), keys=str(keys))


@dataclass(frozen=True)
class Operation:
    act: Callable[[Actor], object]
    # Whether it needs a user who is "known", with one memory, or one who is "new".
    user: str | None = None
    # Runs alone, before any operation acts.
    prepare: Callable[[Actor], object] | None = None
    # What the caller does next if the operation failed. It runs alone, after the jobs.
    retry: Callable[[Actor], object] | None = None
    # How often it is drawn. The slow ones have less.
    weight: float = 1


OPERATIONS = {
    "write": Operation(write, "known", retry=retried_write),
    "first write": Operation(write, "new", retry=retried_write),
    "batch": Operation(batch, retry=retried_write, weight=0.5),
    "failed write": Operation(failed_write, "known"),
    "failed first write": Operation(failed_write, "new", retry=retried_write),
    "state": Operation(set_state),
    "move": Operation(move, weight=0.5),
    "block": Operation(set_block, weight=0.5),
    "mask": Operation(mask, weight=0.5),
    "bind": Operation(bind, "known", weight=0.5),
    "unmask": Operation(unmask, "known", weight=0.5),
    "update": Operation(update, "known"),
    "delete": Operation(delete, "known"),
    "messages": Operation(chat, weight=0.5),
    "delete a conversation": Operation(delete_chat, "known", prepare=chat, weight=0.5),
    "merge": Operation(merge, prepare=visit, retry=retried_merge, weight=0.5),
    "history": Operation(history, "known", weight=0.5),
    "read": Operation(read),
    "recall": Operation(recall),
    "export": Operation(export),
    "hold": Operation(hold),
    "release": Operation(release, "known", prepare=hold, weight=0.5),
    "release that erases": Operation(release, "known", prepare=hold_and_erase, weight=0.5),
    "restrict": Operation(restrict),
    "withdraw": Operation(withdraw, weight=0.5),
    "erase": Operation(erase, retry=erase, weight=2),
    "sweep": Operation(job("orphans"), prepare=interrupted_write),
    "purge": Operation(job("purge"), "known", prepare=write_and_delete),
    "cool": Operation(job("tiers"), "known", prepare=fall_idle),
    "recall of a cold user": Operation(recall, "known", prepare=go_cold),
    "wake": Operation(wake, "known", prepare=go_cold, weight=0.5),
    "index": Operation(job("segments"), "known", weight=0.5),
    "activate": Operation(activate, prepare=propose, weight=0.1),
    "backup": Operation(back_up, weight=0.2),
}

# Those whose storage operations are failed in turn.
FAULTED = ("write", "first write", "erase", "purge")
# The long run fails these as well.
ALSO_FAULTED = (
    "batch",
    "failed first write",
    "update",
    "delete",
    "state",
    "hold",
    "sweep",
    "mask",
    "merge",
    "cool",
    "recall of a cold user",
    "index",
)

# The texts in an exported record of each kind. The name of its slot begins with that kind, and
# any other slot is a memory's.
RECORDS = {
    "state": lambda record: record["metadata"].values(),
    "block": lambda record: [record["text"]],
    "record:mask": lambda record: [record["text"]],
    "fact": lambda record: [],  # derived from a memory, and `fsck` checks that it goes with that
}
