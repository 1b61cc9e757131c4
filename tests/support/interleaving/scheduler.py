"""Threads that run one at a time, and locks that tell the scheduler who waits for what.

A wait with a timeout ends early only when no thread can run, so no schedule depends on the
machine's speed. Outside a race the same locks serve the one thread that there is.
"""

import sys
import threading
from concurrent.futures import Executor, Future
from pathlib import Path

_MOST_STEPS = 20_000
# If every thread waits until a timeout this long runs out, users would see a stall.
_STALL_SECONDS = 1
# Only for a thread that blocks on something that the scheduler was never told of.
_WATCHDOG_SECONDS = 120
_current = threading.local()


class Stuck(BaseException):
    """A wait that nothing can end. It is no `Exception`, so the product cannot swallow it."""


class _Clock:
    """Time passes only when a thread sleeps or a wait times out."""

    now = 1000.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


CLOCK = _Clock()


class _Thread:
    def __init__(self, race, number):
        self.race, self.number = race, number
        self.turn = threading.Semaphore(0)
        self.is_ready = self.awaited = self.deadline = self.timeout = None


class Race:
    """Runs the first thread in its queue that can run. A thread that is preempted goes last.

    This is PCT (Burckhardt et al., ASPLOS 2010). `preempts(thread, label)` picks the points.
    """

    def __init__(self, preempts):
        self.steps = []
        self.failure = None
        self._preempts = preempts
        self._queue = []
        self._over = threading.Event()

    def run(self, works):
        self._queue = [_Thread(self, number) for number in range(len(works))]
        threads = [
            threading.Thread(target=self._work, args=pair, daemon=True)
            for pair in zip(self._queue, works, strict=True)
        ]
        for thread in threads:
            thread.start()
        self._queue[0].turn.release()
        if not self._over.wait(_WATCHDOG_SECONDS):
            raise RuntimeError(f"A thread is blocked outside the scheduler, at {self.steps[-3:]}")
        for thread in threads:
            thread.join()

    def _work(self, me, work):
        _current.thread = me
        me.turn.acquire()
        try:
            work()
        except Stuck:
            pass
        finally:
            self._queue.remove(me)
            if self._queue:
                self._next().turn.release()
            else:
                self._over.set()

    def point(self, me, label):
        if self.failure:
            return
        self.steps.append((me.number, label))
        if len(self.steps) > _MOST_STEPS:
            self.failure = "livelock: the threads go round without finishing"
            raise Stuck
        if self._preempts(me.number, label):
            self._queue.remove(me)
            self._queue.append(me)
        self._pass_on(me)

    def wait(self, me, is_ready, label, timeout):
        me.is_ready, me.awaited, me.timeout = is_ready, label, timeout
        me.deadline = None if timeout is None else CLOCK.now + timeout
        try:
            if not self.failure:
                self.steps.append((me.number, f"waits for {label}"))
                self._pass_on(me)
            if self.failure:
                raise Stuck
            return bool(is_ready())
        finally:
            me.is_ready = None

    def _pass_on(self, me):
        following = self._next()
        if following is not me:
            following.turn.release()
            me.turn.acquire()

    def _next(self):
        for thread in self._queue:
            if self.failure or thread.is_ready is None or thread.is_ready():
                return thread
        timed = [thread for thread in self._queue if thread.deadline is not None]
        first = min(timed, key=lambda thread: thread.deadline, default=None)
        if first and first.timeout < _STALL_SECONDS and len(self.steps) < _MOST_STEPS:
            CLOCK.now = max(CLOCK.now, first.deadline)
            return first
        waits = (f"thread {thread.number} waits for {thread.awaited}" for thread in self._queue)
        self.failure = f"deadlock: {', '.join(waits)}"
        return self._queue[0]


def point(label):
    """Another thread may run here."""
    if me := getattr(_current, "thread", None):
        me.race.point(me, label)


def wait(is_ready, label, timeout=None):
    """Let others run until `is_ready()`. False means that the wait timed out."""
    if is_ready():
        return True
    if timeout is not None and timeout <= 0:
        return False
    if me := getattr(_current, "thread", None):
        return me.race.wait(me, is_ready, label, timeout)
    if timeout is None:
        raise Stuck(f"nobody will ever release {label}")
    CLOCK.sleep(timeout)
    return False


def _maker():
    """Names a lock by the line that made it."""
    frame = sys._getframe(1)
    while frame.f_code.co_filename == __file__:
        frame = frame.f_back
    return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"


class Semaphore:
    def __init__(self, value=1):
        self._free = value
        self._label = f"lock {_maker()}"

    def acquire(self, blocking=True, timeout=None):
        point(self._label)
        timeout = None if timeout == -1 else timeout
        taken = wait(lambda: self._free > 0, self._label, timeout if blocking else 0)
        self._free -= taken
        return taken

    def release(self, n=1):
        self._free += n

    def __enter__(self):
        return self.acquire()

    def __exit__(self, *_):
        self.release()


class Lock(Semaphore):
    def locked(self):
        return self._free <= 0


class RLock(Lock):
    _owner, _depth = None, 0

    def acquire(self, blocking=True, timeout=None):
        if self._owner != threading.get_ident() and not super().acquire(blocking, timeout):
            return False
        self._owner, self._depth = threading.get_ident(), self._depth + 1
        return True

    def release(self):
        if self._owner != threading.get_ident():
            raise RuntimeError("cannot release un-acquired lock")
        self._depth -= 1
        if not self._depth:
            self._owner = None
            super().release()


class Condition:
    """A waiter wakes only when it is notified, so a lost wake-up shows as a deadlock."""

    def __init__(self, lock=None):
        self._lock = lock or RLock()
        self._label = f"condition {_maker()}"
        self._waiters = []
        self.acquire, self.release = self._lock.acquire, self._lock.release

    def __enter__(self):
        return self.acquire()

    def __exit__(self, kind, *_):
        if kind is not Stuck:  # which leaves `wait` without the lock
            self.release()

    def wait(self, timeout=None):
        me, depth = object(), getattr(self._lock, "_depth", 1)
        self._waiters.append(me)
        for _ in range(depth):
            self.release()
        notified = wait(lambda: me not in self._waiters, self._label, timeout)
        if not notified:
            self._waiters.remove(me)
        for _ in range(depth):
            self.acquire()
        return notified

    def wait_for(self, predicate, timeout=None):
        while not (result := predicate()):
            if not self.wait(timeout):
                return predicate()
        return result

    def notify(self, n=1):
        del self._waiters[:n]

    def notify_all(self):
        self._waiters.clear()


class Event:
    def __init__(self):
        self._is_set = False
        self._label = f"event {_maker()}"

    def is_set(self):
        return self._is_set

    def set(self):
        self._is_set = True

    def clear(self):
        self._is_set = False

    def wait(self, timeout=None):
        return wait(self.is_set, self._label, timeout)


class InlineExecutor(Executor):
    """Keeps a pool's work on the thread that asked for it, and so under the scheduler."""

    def __init__(self, *_, **__):
        pass

    def submit(self, work, /, *arguments, **options):
        future = Future()
        try:
            future.set_result(work(*arguments, **options))
        except Exception as error:  # noqa: BLE001 - raised again by `result`
            future.set_exception(error)
        return future
