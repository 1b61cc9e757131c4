"""What may be true of one user after some calls, given only when each began and how it ended.

Calls that overlap may have taken effect in either order. One that ended before another began
took effect first.
"""

import itertools
import math
import traceback
from collections import Counter, defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from support.interleaving import internals

from twincore import TwincoreError

# Each refusal, and the kinds of call of which one must have begun to explain it.
_CAUSES = {
    "erased": {"erase"},
    # A first write whose subject was swept cannot tell whom an erasure beside it was for.
    "contended": {"erase"},
    "held": {"hold"},
    "restricted": {"restrict", "erase"},
    "not_found": {"delete", "erase", "restrict"},
}
_FAULTS = ("storage_failed", "core_failed")


def describe(error):
    frames = traceback.extract_tb(error.__traceback__)
    path = " > ".join(f"{frame.name}:{frame.lineno}" for frame in frames)
    return f"{type(error).__name__}: {error} (in {path})"


class Problem(NamedTuple):
    """`kind` is lost, revived, unclean (verify, fsck or a restore), or wrong."""

    kind: str
    what: str


@dataclass
class Call:
    kind: str
    start: int
    # What a write stores, by slot. A slot holds one text at a time. A delete's text is None.
    texts: dict[str, str | None] = field(default_factory=dict)
    # When it reached the guard.
    arrived: float = math.inf
    end: float = math.inf
    # "done", "refused", or "unknown" if the storage failed under it.
    outcome: str = "unknown"
    code: str | None = None
    answer: Any = None
    # For a restriction, the ledger's size as it was acknowledged. For a write, its entry.
    entry: int | None = None

    def __str__(self):
        status = self.code or getattr(self.answer, "status", self.outcome)
        return f"{' '.join([self.kind, *self.texts])} [{self.start}-{self.end}] {status}"


class Erasure(NamedTuple):
    start: float
    end: float
    # None if it found no data.
    subject: str | None


class History:
    def __init__(self, tolerated=()):
        self.calls, self.erasures, self.problems = [], [], []
        self.storage_fails = False
        self._tolerated = tolerated
        self._ticks = itertools.count()

    @contextmanager
    def call(self, kind, texts=None, refusals=()):
        """Record the call that the block makes. An error ends the block and goes no further."""
        call = Call(kind, next(self._ticks), texts or {})
        self.calls.append(call)

        def on_scan():
            call.arrived = min(call.arrived, next(self._ticks))

        internals.listener.on_scan = on_scan
        try:
            yield call
            call.outcome = "done"
        except TwincoreError as error:
            call.code = error.code
            if not (self.storage_fails and error.code in _FAULTS):
                call.outcome = "refused"
                causes = self.of(*_CAUSES.get(error.code, [kind]))
                if error.code not in self._tolerated and not (error.code in refusals and causes):
                    self.report("wrong", f"{kind} was refused as {error.code}: {error}")
        except Exception as error:  # noqa: BLE001 - reported with its schedule
            self.report("wrong", f"{kind} raised {describe(error)}")
        finally:
            on_scan()
            call.end = next(self._ticks)
            del internals.listener.on_scan

    def report(self, kind, what):
        self.problems.append(Problem(kind, what))

    def of(self, *kinds, outcome=None):
        return [c for c in self.calls if c.kind in kinds and outcome in (None, c.outcome)]

    def check_view(self, where, texts, start=math.inf, end=math.inf, *, whole=lambda slot: True):
        """`texts` were seen between `start` and `end`. `whole` says which slots all show."""
        slots = defaultdict(list)
        for call in self.of("write", "update", "delete"):
            for slot in call.texts:
                slots[slot].append(call)
        unexplained = Counter(texts)
        for slot, calls in slots.items():
            shown = [call for call in calls if call.texts[slot] in texts]
            unexplained -= Counter(call.texts[slot] for call in shown[:1])
            for call in shown:
                if reason := self._why_gone(call, calls, start):
                    self.report("revived", f"{where} has `{call}`, {reason}")
            if not shown and whole(slot) and (call := self._surviving(calls, start, end)):
                self.report("lost", f"{where} lacks `{call}`")
        for text in unexplained:
            self.report("wrong", f"{where} has a text that is repeated or was never sent: {text}")

    def _why_gone(self, write, calls, start):
        if write.outcome == "refused":
            return "which was refused"
        if any(write.arrived < e.start and e.end < start for e in self.erasures):
            return "which arrived before an erasure"
        for other in calls:
            later = other.kind == "delete" or write.end < other.start
            if other.outcome == "done" and other.end < start and later:
                return f"in spite of `{other}`"
        return None

    def _surviving(self, calls, start, end):
        """An acknowledged write that nothing can have removed."""
        if any(c.kind == "delete" and c.outcome != "refused" and c.start < end for c in calls):
            return None
        for call in calls:
            erased = any(e.subject and call.start < e.end and e.start < end for e in self.erasures)
            if call.outcome == "done" and call.end < start and not erased:
                return call
        return None

    def check_batches(self, texts):
        for call in self.of("write"):
            if len({text in texts for text in call.texts.values()}) > 1:
                self.report("lost", f"only part of `{call}` is stored")

    def check_holds(self, summary):
        """`summary` is where the user stands at the end, or None if they have no subject."""
        for hold in self.of("hold", outcome="done"):
            releases = [call for call in self.of("release") if call.answer == hold.answer.id]
            until = min((call.start for call in releases), default=math.inf)
            destroying = [*self.of("delete", outcome="done"), *self.erasures]
            for one in destroying:
                if hold.end < one.start and one.end < until:
                    self.report("lost", f"`{one}` went through under `{hold}`")
            stands = summary is not None and hold.answer.id in [one.id for one in summary.holds]
            if not releases and not stands:
                self.report("lost", f"the user has escaped `{hold}`")
            if stands and any(call.outcome == "done" for call in releases):
                self.report("wrong", f"`{hold}` outlasted its release")

    def check_restrictions(self, summary):
        erased = {erasure.subject for erasure in self.erasures}
        for call in self.of("restrict", outcome="done"):
            if call.answer.status != "completed" or call.answer.subject in erased:
                continue
            if not (summary and summary.restricted):
                self.report("lost", f"the user has escaped `{call}`")
            # An officer may still correct a memory, so updates are left out.
            for write in self.of("write", outcome="done"):
                if call.end < write.start or (write.entry or -1) >= call.entry:
                    self.report("wrong", f"`{write}` was stored after `{call}`")

    def check_refusals(self):
        for call in self.calls:
            overlaps = (e.start < call.end and call.start < e.end for e in self.erasures)
            if call.code == "erased" and not any(overlaps):
                self.report("wrong", f"`{call}` met no erasure")
