"""Operations race under a scheduler that switches threads at each commit and lock.

To make a failing run again, give the plan that it prints to `Bench.race`.
"""

from functools import partial
from uuid import uuid4

import pytest
from support.interleaving import plans, scheduler
from support.interleaving.operations import OPERATIONS, REVEALED
from support.interleaving.plans import Interleaving
from support.interleaving.runs import Bench

from twincore import TwincoreError

SEED = 0
COMMON = [name for name, operation in OPERATIONS.items() if operation.weight >= 1]
# benchmarks/interleavings.py stops every operation.
STOPPED = ("write", "first write", "failed write", "failed first write", "sweep")
THEIRS, OWN, LATE = (f"Mail {who}@example.com" for who in ("visitor", "account", "late"))
RIVALS = {
    "write": lambda site, users, _: site.memory.remember(LATE, user_id=users[0]),
    "delete": lambda site, _, memory: site.memory.delete(memory),
    "erase": lambda site, users, _: site.request("erasure", users[0]).status,
    "merge back": lambda site, users, _: site.memory.merge(users[1], users[0]),
    "merge elsewhere": lambda site, users, _: site.memory.merge(users[0], users[2]),
}


@pytest.fixture(scope="module", params=["embedded", "server"])
def bench(request, tmp_path_factory):
    cluster = request.getfixturevalue("cluster") if request.param == "server" else None
    with Bench(tmp_path_factory.mktemp("races"), cluster, restore_every=4) as opened:
        yield opened


def assert_clean(bench, chosen):
    failed = [str(run) for run in map(bench.race, chosen) if run.problems]
    assert not failed, "\n".join(failed)


def test_the_model_holds_when_an_operation_stops_between_two_stores(bench):
    if bench.is_server:  # where a run costs several times as much
        leaders, partners = ("write", "failed first write"), ("read", "erase", "hold", "sweep")
        chosen = plans.at_boundaries(bench, SEED, leaders, partners=partners)
    else:
        chosen = plans.at_boundaries(bench, SEED, STOPPED, partners=COMMON)
    assert_clean(bench, chosen)


def test_the_model_holds_under_random_preemptions(bench):
    names = [name for name in OPERATIONS if name not in COMMON or not bench.is_server]
    assert_clean(bench, plans.one_for_each(SEED, names))


def test_one_of_two_rival_moves_is_made(bench):
    assert_clean(bench, (Interleaving(("move", "move"), seed == 0, seed) for seed in range(2)))


@pytest.mark.parametrize("rival", RIVALS)
@pytest.mark.parametrize("bench", ["embedded"], indirect=True)
def test_what_is_asked_of_a_merges_source_meanwhile_loses_and_doubles_nothing(bench, rival):
    """The model follows one user, who is the target."""
    site, users, answers = bench.site, [uuid4().hex for _ in range(3)], {}
    items = [{"text": THEIRS, "user_id": users[0]}, {"text": OWN, "user_id": users[1]}]
    memory = site.memory.remember_many(items)[0].id
    calls = {
        "merge": partial(site.memory.merge, *users[:2]),
        "rival": partial(RIVALS[rival], site, users, memory),
    }

    def make(name):
        try:
            answers[name] = calls[name]()
        except TwincoreError as error:
            answers[name] = error.code

    race = scheduler.Race(Interleaving((), True, pause=("keys.write", 1)).strategy())
    race.run([partial(make, name) for name in calls])
    assert not race.failure and (0, "keys.write") in race.steps

    answer, expected = answers["rival"], {THEIRS, OWN}
    if rival == "write" and answer != "merged":
        expected.add(LATE)
    if rival == "delete" or answer == "completed":
        expected.remove(THEIRS)
    found = [text for user in users for text in site.texts(user, **REVEALED)]
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize("bench", ["embedded"], indirect=True)
def test_a_seed_gives_one_schedule(bench):
    first, second, other = (
        bench.race(Interleaving(("write", "restrict", "read"), True, seed)).steps
        for seed in (1, 1, 2)
    )
    assert first == second != other


def test_a_deadlock_is_reported_with_who_waits():
    one, other = scheduler.Lock(), scheduler.Lock()

    def take(first, second):
        with first:
            scheduler.point("between")
            with second:
                pass

    race = scheduler.Race(lambda _, label: label == "between")
    race.run([lambda: take(one, other), lambda: take(other, one)])
    assert race.failure.startswith("deadlock: thread 0 waits for lock")
