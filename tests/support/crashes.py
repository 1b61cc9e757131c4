"""Kill a busy owner process, or fill its disk, and check what it had acknowledged."""

import multiprocessing
import os
import random
import resource
import signal
import threading
from collections import Counter
from contextlib import closing, suppress

from support.deployment import Deployment
from support.workload import Expectation, work

from twincore.engine.service import system_clock
from twincore.schemas import routes

WORKERS = 4
_PROCESSES = multiprocessing.get_context("forkserver")
# Importing takes longer than all the rest of a round.
_PROCESSES.set_forkserver_preload(
    [
        "twincore.interfaces.web.app",
        "twincore.operations.runtime",
        "twincore.storage.cores.qdrant",
        "presidio_analyzer",
        "pytest",
    ]
)


def _own(folder, name, pipe, steps, largest_file):
    site = Deployment(folder, system_clock)
    site.runtime.warm()
    site.runtime.start_jobs()
    lock = threading.Lock()

    def report(event):
        with lock:
            pipe.send(event)

    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    workers = [
        threading.Thread(target=work, args=(site.memory, f"{name}.{number}", report, steps))
        for number in range(WORKERS)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    os._exit(0)


def run_owner(folder, name, *, kill_after=None, steps=10**9, largest_file=None):
    """`kill_after` counts reports. A short random pause then puts the kill inside a request."""
    expected = Expectation()
    heard, pipe = _PROCESSES.Pipe(duplex=False)
    owner = _PROCESSES.Process(target=_own, args=(folder, name, pipe, steps, largest_file))
    owner.start()
    pipe.close()
    killer = threading.Timer(random.Random(name).uniform(0, 0.08), owner.kill)
    with heard, suppress(EOFError, OSError):
        while True:
            expected.hear(heard.recv())
            if expected.counts.total() == kill_after:
                killer.start()
    owner.join()
    assert kill_after is None or owner.exitcode == -signal.SIGKILL, owner.exitcode
    return expected


def check(folder, *expectations):
    with closing(Deployment(folder, system_clock)) as site:
        site.runtime.warm()
        for expected in expectations:
            expected.check(site.memory)
        site.run_jobs()
        assert site.call(routes.REQUESTS, status="pending").items == []
        site.assert_sound()


def kill_repeatedly(folder, kills, seed=0):
    """Kills come in pairs, so that the second one meets the first one's recovery."""
    chance, counts, unchecked = random.Random(seed), Counter(), []
    for number in range(kills):
        expected = run_owner(folder, f"{seed}.{number}", kill_after=chance.randint(1, 120))
        assert not expected.counts["failed"]
        counts += expected.counts
        unchecked.append(expected)
        if number % 2 or number == kills - 1:
            check(folder, *unchecked[-2:])
    check(folder, *unchecked)
    return counts
