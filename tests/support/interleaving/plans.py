"""Which runs to make. A plan's `repr` is all that is needed to make its run again."""

import itertools
import random
from dataclasses import dataclass

from support.interleaving import storage
from support.interleaving.operations import OPERATIONS

# No transaction spans the guard, the key store and the ledger, so what a request saw before one
# of these points may no longer hold after it.
BOUNDARIES = ("scan", "keys.write")
_MAJOR_POINTS = ("scan", "write", "commit", "committed")


@dataclass(frozen=True)
class Interleaving:
    """With `pause`, the first operation stops at that point and count. Otherwise `seed` decides."""

    operations: tuple[str, ...]
    known: bool
    seed: int = 0
    pause: tuple[str, int] | None = None

    @property
    def processes(self):
        """In server mode, the service that each operation goes to."""
        return [0, 1 if self.seed % 4 < 3 else 0, self.seed // 4 % 2][: len(self.operations)]

    def strategy(self):
        if self.pause:
            point, count = self.pause
            reached = itertools.count(1)
            return lambda thread, label: (thread, label) == (0, point) and next(reached) == count
        chance = random.Random(self.seed)
        # Operations have from ten points to hundreds, so no one rate suits them all.
        rate = chance.choice((0.01, 0.02, 0.04, 0.08))
        return lambda _, label: chance.random() < rate * (4 if label.endswith(_MAJOR_POINTS) else 1)


@dataclass(frozen=True)
class Fault:
    """Fails the storage step with this number. With None it only counts the steps."""

    operations: tuple[str]
    known: bool
    step: int | None = None
    after: bool = False
    crash: bool = False
    processes = (0,)

    def outage(self):
        return storage.Outage(lambda n, _: n == self.step, after=self.after, lasting=self.crash)


def _for_user(known):
    other = "new" if known else "known"
    return [name for name, operation in OPERATIONS.items() if operation.user != other]


def _is_known(name):
    return OPERATIONS[name].user != "new"


def at_random(seed):
    """Pairs and triples without end, each preempted at a few random points."""
    chance = random.Random(seed)
    while True:
        known = chance.random() < 0.6
        names = _for_user(known)
        weights = [OPERATIONS[name].weight for name in names]
        chosen = chance.choices(names, weights, k=chance.choice((2, 3)))
        yield Interleaving(tuple(chosen), known, chance.getrandbits(32))


def one_for_each(seed, names):
    """For each of these operations, the first random plan not yet taken that includes it."""
    drawn = at_random(seed)
    return [next(plan for plan in drawn if name in plan.operations) for name in names]


def at_boundaries(bench, seed, leaders, points=BOUNDARIES, partners=None):
    """Stop each leader at each of `points` in turn, while others run from start to end.

    Every partner that suits the user comes once at each stop, two at a time.
    """
    chance = random.Random(seed)
    for leader in leaders:
        known = _is_known(leader)
        alone = bench.race(Interleaving((leader,), known))
        assert not alone.problems, str(alone)
        reached = [label for _, label in alone.steps]
        for point in points:
            for count in range(1, reached.count(point) + 1):
                names = [name for name in _for_user(known) if name in (partners or OPERATIONS)]
                chance.shuffle(names)
                for start in range(0, len(names), 2):
                    chosen = (leader, *names[start : start + 2])
                    yield Interleaving(chosen, known, chance.getrandbits(8), (point, count))


def faults(bench, name):
    """Every way to fail each storage step of an operation, with the step that it fails."""
    known = _is_known(name)
    counted = bench.fail(Fault((name,), known))
    assert not counted.problems, str(counted)
    return [
        (Fault((name,), known, number, after, crash), step)
        for number, step in enumerate(counted.steps)
        for after in (False, True)
        for crash in (False, True)
    ]
