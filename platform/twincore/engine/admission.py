"""Admission control: how much work may wait for the models, and in which order it runs.

Work is counted in bytes to scan. Short and long requests have a queue each, bounded for each key
and in all. Within a queue the earliest deadline runs first, and long work also pauses for short.
"""

import heapq
import itertools
import math
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

import twincore_encoders
from twincore.errors import RateLimited
from twincore.storage import connections

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
LONGEST_SHORT = 8 * 2**10
# Each waiting request holds a thread, so none counts for less than this.
_LEAST_COST = 2 * 2**10
# Roughly what a core scans and embeds. It only orders requests and sizes `Retry-After`.
_BYTES_A_SECOND = 10_000
_LONGEST_RETRY_SECONDS = 15
# Requests past their wait, in all and for one key.
_RUNNING, _RUNNING_FOR_A_KEY = 32, 24
# Long work looks up this often, and then pauses for at most this many times as long as it ran.
_SLICE_SECONDS = 0.004
_PAUSE_RATIO = 4
# An older request may be waiting for a lock that the long work holds.
_FAVOURED_SECONDS = 1
# A client that has just been answered is likely to ask again at once.
_LINGER_SECONDS = 0.02
_POLL_SECONDS = 0.2


class Abandoned(BaseException):
    """Nobody waits for this work any more. Like a cancellation, it passes `except Exception`."""


class Erased(Abandoned):
    """The user whose text this is has been erased since it came."""


@dataclass
class Client:
    """The connection behind a request. A request with none waits, and is never refused."""

    may_wait: bool = False
    gone: bool = False
    # The place that a large body was given while it was read.
    ticket: "Ticket | None" = None
    # Set once an erasure need not wait for this request. See `Admission.arriving`.
    arrived: threading.Event = field(default_factory=threading.Event)
    # Called once the request has a place in a queue.
    on_queued: Callable[[], None] = lambda: None


CLIENT: ContextVar[Client | None] = ContextVar("client", default=None)
_TICKET: ContextVar["Ticket | None"] = ContextVar("ticket", default=None)


class _Turns:
    """A semaphore that serves the earliest deadline first."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._lock = threading.Lock()
        self._order = itertools.count()
        self._waiting: list[tuple[float, int, threading.Event]] = []

    def take(self, ticket: "Ticket") -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            place = (ticket.deadline, next(self._order), threading.Event())
            heapq.heappush(self._waiting, place)
        try:
            while not place[2].wait(_POLL_SECONDS):
                ticket.require_wanted()
        except BaseException:
            with self._lock:
                if not (granted := place[2].is_set()):
                    self._waiting.remove(place)
                    heapq.heapify(self._waiting)
            if granted:
                self.give_back()
            raise
        # An erasure in another process does not show in this one's count.
        ticket.erasures_seen = None

    def give_back(self) -> None:
        with self._lock:
            if self._waiting:
                heapq.heappop(self._waiting)[2].set()
            else:
                self._free += 1

    def has_earlier(self, ticket: "Ticket") -> bool:
        with self._lock:
            return bool(self._waiting) and self._waiting[0][0] < ticket.deadline


@dataclass
class _Queue:
    most_for_a_key: int
    most_in_all: int
    models: _Turns
    running: _Turns = field(default_factory=lambda: _Turns(_RUNNING))
    running_by_key: WeakValueDictionary[str | None, _Turns] = field(
        default_factory=WeakValueDictionary
    )
    by_key: Counter[str | None] = field(default_factory=Counter)


class Admission:
    """The queues of one process."""

    def __init__(self) -> None:
        self.short = _Queue(2**20, 2 * 2**20, _Turns(2 * max(2, CORES)))
        self.long = _Queue(2 * 2**20, 8 * 2**20, _Turns(CORES))
        self.stopping = False
        # When this changes, each write under way looks whether its user has been erased.
        self.erasures = 0
        self._arriving: set[threading.Event] = set()
        self._changed = threading.Condition()
        self._under_way = 0
        self._favoured: dict[Ticket, float] = {}
        self._last_answered = -math.inf

    @contextmanager
    def request(self, key: str | None) -> Iterator["Ticket"]:
        """The span of a request in this thread. Its model work can raise `Abandoned`."""
        client = CLIENT.get()
        if client is None:
            connections.insist()
        ticket = (client and client.ticket) or Ticket(self, key)
        with self._changed:
            self._under_way += 1
            if ticket.queue is not self.long:
                self._favoured[ticket] = time.monotonic()
        token = _TICKET.set(ticket)
        try:
            with twincore_encoders.pausing(ticket.pause):
                yield ticket
        finally:
            _TICKET.reset(token)
            ticket.close()
            with self._changed:
                self._under_way -= 1
                # A refusal holds nothing up, or a flood of them would starve admitted work.
                if self._favoured.pop(ticket, None) and not ticket.was_refused:
                    self._last_answered = time.monotonic()
                self._changed.notify_all()

    @contextmanager
    def background(self) -> Iterator[None]:
        """The span of a job. Its model work counts as long."""
        with self.request(None) as ticket:
            ticket.charge(LONGEST_SHORT + 1)
            yield

    @contextmanager
    def arriving(self) -> Iterator[threading.Event]:
        """The span of a client's write. Erasures wait for it until the event is set."""
        arrived = (CLIENT.get() or Client()).arrived
        with self._changed:
            self._arriving.add(arrived)
        try:
            yield arrived
        finally:
            arrived.set()
            with self._changed:
                self._arriving.discard(arrived)

    @contextmanager
    def erasing(self) -> Iterator[None]:
        """The span of a request that may erase. Earlier writes are first bound to their users."""
        with self._changed:
            earlier = list(self._arriving)
        for arrived in earlier:
            arrived.wait()
        try:
            yield
        finally:
            with self._changed:
                self.erasures += 1

    def stop(self) -> None:
        """Abandon long work that has not committed. Short requests still finish."""
        self.stopping = True

    def drain(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._under_way)

    def turns_to_run(self, queue: _Queue, key: str | None) -> tuple[_Turns, _Turns]:
        with self._changed:
            return queue.running_by_key.setdefault(key, _Turns(_RUNNING_FOR_A_KEY)), queue.running

    def is_busy(self) -> bool:
        """Whether long work should pause."""
        now = time.monotonic()
        with self._changed:
            newest = next(reversed(self._favoured.values()), -math.inf)
        return now - newest < _FAVOURED_SECONDS or now - self._last_answered < _LINGER_SECONDS

    def move(self, ticket: "Ticket", queue: _Queue | None, cost: int) -> int:
        """Change a ticket's place and cost. Returns how much its key now has in that queue."""
        with self._changed:
            if queue and cost > (had := ticket.cost if queue is ticket.queue else 0):
                self._require_room(ticket, queue, cost - had)
            if ticket.queue:
                ticket.queue.by_key -= Counter({ticket.key: ticket.cost})
            ticket.queue, ticket.cost = queue, cost
            if queue is None:
                return 0
            if queue is self.long:
                self._favoured.pop(ticket, None)
            queue.by_key[ticket.key] += cost
            return queue.by_key[ticket.key]

    def _require_room(self, ticket: "Ticket", queue: _Queue, more: int) -> None:
        over_for_key = queue.by_key[ticket.key] + more - queue.most_for_a_key
        excess = max(over_for_key, queue.by_key.total() + more - queue.most_in_all)
        if excess > 0 and ticket.client and not ticket.client.may_wait:
            ticket.was_refused = True
            raise RateLimited(
                f"{'This key' if over_for_key > 0 else 'The server'} has too much text waiting to "
                "be scanned. Nothing was stored. Try again shortly.",
                code="overloaded",
                retry_after=min(_LONGEST_RETRY_SECONDS, math.ceil(excess / _BYTES_A_SECOND)),
            )


class Ticket:
    """One request's place in the queues."""

    def __init__(self, admission: Admission, key: str | None) -> None:
        self.key = key
        self.client = CLIENT.get()
        self.queue: _Queue | None = None
        self.cost = 0
        self.deadline = 0.0
        self.was_refused = False
        self.committed = False
        self.is_erased: Callable[[], bool] = lambda: False
        self.erasures_seen: int | None = admission.erasures
        self._admission = admission
        self._running = ExitStack()
        self._thread = threading.local()

    def charge(self, cost: int) -> None:
        """Count this request as `cost` bytes to scan. Raises `RateLimited` if there is no room."""
        admission, before = self._admission, self.queue
        is_long = cost > LONGEST_SHORT or before is admission.long
        queue = admission.long if is_long else admission.short
        # Capped, so that any one request fits in an empty queue and leaves room for other keys.
        counted = min(max(cost, _LEAST_COST), queue.most_for_a_key)
        backlog = admission.move(self, queue, counted) - counted + cost
        if queue is not before:
            self.deadline = time.monotonic() + backlog / _BYTES_A_SECOND
            # It may hold a record's lock by now, so it must not wait to run a second time.
            self.step_aside()

    def step_aside(self) -> None:
        self._running.close()

    def wait_to_run(self) -> None:
        if self.queue:
            if self.client:
                self.client.on_queued()
            for turns in self._admission.turns_to_run(self.queue, self.key):
                turns.take(self)
                self._running.callback(turns.give_back)
            self.require_wanted()

    def close(self) -> None:
        self._running.close()
        self._admission.move(self, None, 0)

    def require_wanted(self) -> None:
        if self._admission.stopping and self.queue is self._admission.long:
            raise Abandoned
        if self.committed:
            return
        if self.client and self.client.gone:
            raise Abandoned
        if self.erasures_seen != (erasures := self._admission.erasures):
            if self.is_erased():
                raise Erased
            self.erasures_seen = erasures

    @contextmanager
    def turn(self, turns: _Turns) -> Iterator[None]:
        self._take(turns)
        try:
            self.require_wanted()
            yield
        finally:
            self._give_back()

    def _take(self, turns: _Turns) -> None:
        turns.take(self)
        self._thread.turns, self._thread.since = turns, time.monotonic()

    def _give_back(self) -> None:
        if turns := vars(self._thread).pop("turns", None):
            turns.give_back()

    def pause(self) -> None:
        """Called between the steps of model work, on any of the request's threads."""
        self.require_wanted()
        state, now = vars(self._thread), time.monotonic()
        if (ran := now - state.setdefault("since", now)) < _SLICE_SECONDS:
            return
        if (turns := state.get("turns")) and turns.has_earlier(self):
            self._give_back()
            self._take(turns)
        if self.queue is self._admission.long:
            until = time.monotonic() + _PAUSE_RATIO * min(ran, 0.05)
            while self._admission.is_busy() and time.monotonic() < until:
                time.sleep(_SLICE_SECONDS)
        state["since"] = time.monotonic()


def charge(cost: int) -> None:
    """Count the current request as `cost` bytes to scan, now that its content is known."""
    # A reason or a filter is too short to queue for, and so a hold is never refused as overload.
    if (ticket := _TICKET.get()) and (ticket.queue or cost > LONGEST_SHORT):
        ticket.charge(cost)
        if ticket.client:
            ticket.client.on_queued()


@contextmanager
def model_turn() -> Iterator[None]:
    """Wait until this thread may run the models. The block must take no lock."""
    ticket = _TICKET.get()
    with ticket.turn(ticket.queue.models) if ticket and ticket.queue else ExitStack():
        yield


def step_aside() -> None:
    """Let another request run, as this one is about to wait for a lock."""
    if ticket := _TICKET.get():
        ticket.step_aside()


def committing() -> None:
    """The last moment at which a write is dropped as unwanted."""
    if ticket := _TICKET.get():
        ticket.require_wanted()
        ticket.committed = True
