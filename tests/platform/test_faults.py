"""Each storage step of an operation fails in turn, and the service crashes or carries on.

To make a failing run again, give the plan that it prints to `Bench.fail`.
"""

import random
from collections import defaultdict

import pytest
from support.interleaving import plans
from support.interleaving.operations import FAULTED
from support.interleaving.runs import Bench

SEED = 0


@pytest.fixture(scope="module", params=["embedded", "server"])
def bench(request, tmp_path_factory):
    cluster = request.getfixturevalue("cluster") if request.param == "server" else None
    with Bench(tmp_path_factory.mktemp("faults"), cluster) as opened:
        yield opened


@pytest.mark.parametrize("operation", FAULTED)
def test_the_model_holds_whichever_step_fails(bench, operation):
    chance, ways = random.Random(SEED), defaultdict(list)
    for plan, step in plans.faults(bench, operation):
        ways[step.durable, plan.step].append(plan)
    # Each step fails in one of its four ways. benchmarks/interleavings.py tries the others.
    drawn = {place: chance.choice(some) for place, some in ways.items()}
    durable = [plan for (is_durable, _), plan in drawn.items() if is_durable]
    others = [plan for plan in drawn.values() if plan not in durable]
    if bench.is_server:  # where a run costs several times as much
        chosen = chance.sample(durable, 3) + chance.sample(others, 1)
    else:
        chosen = durable + chance.sample(others, 3)
    runs = [bench.fail(plan) for plan in chosen]
    failed = [str(run) for run in runs if run.problems]
    assert not failed, "\n".join(failed)
    assert any(run.struck for run in runs)
