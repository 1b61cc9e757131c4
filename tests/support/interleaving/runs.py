"""Carries out one race or one fault on a real deployment, and checks it against the model."""

import itertools
import math
import shutil
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from support.deployment import Deployment
from support.interleaving import internals, scheduler, storage
from support.interleaving.internals import routes
from support.interleaving.model import Erasure, History, describe
from support.interleaving.operations import OPERATIONS, RECORDS, REVEALED, Actor, remember, set_up

from twincore import NotFound, TwincoreError


@dataclass
class Run:
    plan: object
    history: History
    # A race's (thread, point) pairs, or the storage steps up to a fault.
    steps: list = field(default_factory=list)
    # False if the operation took fewer steps this time, and never reached the fault.
    struck: bool = False

    @property
    def problems(self):
        return self.history.problems

    def __str__(self):
        lines = [repr(self.plan), *(f"  {kind}: {what}" for kind, what in self.problems)]
        lines.append(f"  calls: {'; '.join(map(str, self.history.calls))}")
        if self.steps and isinstance(self.steps[0], storage.Step):
            lines.append(f"  last steps: {', '.join(step.label for step in self.steps[-6:])}")
            return "\n".join(lines)
        for thread, steps in itertools.groupby(self.steps, key=lambda step: step[0]):
            *earlier, last = (label for _, label in steps)
            major = [label for label in earlier if label.endswith(("scan", "committed"))]
            lines.append(f"  {self.plan.operations[thread]}: {', '.join([*major, last])}")
        return "\n".join(lines)


class Bench:
    """A deployment for many runs, each with a user of its own. With a cluster, it is two services.

    verify and fsck read the whole ledger, so the deployment is replaced every `lifetime` runs.
    They follow every `check_every` runs. One backup in `restore_every` is restored.
    """

    def __init__(self, folder, cluster=None, *, lifetime=None, check_every=1, restore_every=1):
        self.sites = []
        self.is_server = cluster is not None
        self._folder, self._cluster = folder, cluster
        self._lifetime = lifetime or (24 if cluster else 12)
        self.check_every, self._restore_every = check_every, restore_every
        self._runs = self._backups = 0
        self._unchecked = []

    def __enter__(self):
        self._stack = ExitStack()
        self._stack.enter_context(internals.instrumented())
        self._stack.callback(self._discard)
        return self

    def __exit__(self, *_):
        self._stack.close()

    @property
    def site(self):
        """For a race that the model cannot judge."""
        if not self.sites:
            self._open()
        return self.sites[0]

    def race(self, plan):
        with self._run(plan) as (run, actors):
            race = scheduler.Race(plan.strategy())
            acts = (OPERATIONS[name].act for name in plan.operations)
            race.run([partial(act, actor) for act, actor in zip(acts, actors, strict=True)])
            run.steps = race.steps
            if race.failure:
                run.history.report("wrong", race.failure)
        return run

    def fail(self, plan):
        with self._run(plan) as (run, (actor,)):
            outage = plan.outage()
            run.history.storage_fails = True
            with outage.armed():
                OPERATIONS[plan.operations[0]].act(actor)
                if plan.crash and outage.struck:
                    # The storage is still out, so closing saves nothing that a crash would lose.
                    with suppress(TwincoreError):
                        actor.site.close()
            run.steps, run.struck = outage.steps, outage.struck is not None
            run.history.storage_fails = False
            if plan.crash and outage.struck:
                actor.site.start()
                internals.warm(actor.site)
        return run

    @contextmanager
    def _run(self, plan):
        if not self.sites:
            self._open()
        self._runs += 1
        run = Run(plan, History(tolerated=["contended"] if self._cluster else []))
        history, user = run.history, f"user-{self._runs}"
        folder = self._folder / "live" / user
        actors = [
            Actor(f"t{n}", self.sites[process % len(self.sites)], history, user, folder)
            for n, process in enumerate(plan.processes)
        ]
        operations = [OPERATIONS[name] for name in plan.operations]
        if plan.known:
            memory = remember(actors[0], "first", "Mail first@example.com")
            for actor in actors:
                actor.memory = memory
        for operation, actor in zip(operations, actors, strict=True):
            actor.prepared = operation.prepare and operation.prepare(actor)
        before, prepared = _summary(self.sites[0], user), len(history.calls)
        with _reporting(history, "unclean"):
            yield run, actors
            if not history.problems:
                site = self.sites[-1]
                site.run_jobs()
                _check(site, history, user, before)
                self._restore_backups(site, history, user, folder)
                _retry(site, history, operations, actors, history.calls[prepared:], before)
        self._unchecked.append(run)
        worn = self._runs % self._lifetime == 0
        if run.problems or worn or len(self._unchecked) >= self.check_every:
            self._check_soundness()
        if run.problems or worn:
            self._discard()

    def _check_soundness(self):
        """A fault is reported on the newest run, with the others that may have caused it."""
        (*earlier, run), self._unchecked = self._unchecked, []
        suspects = "".join(f"\n  or after {one.plan!r}" for one in earlier)
        with _reporting(run.history, "unclean", suspects):
            self.sites[0].assert_sound()

    def _restore_backups(self, site, history, user, folder):
        for backup in history.of("backup", outcome="done"):
            self._backups += 1
            if (self._backups - 1) % self._restore_every:
                continue
            target = folder / f"restored-{self._backups}"
            internals.restore_backup(site, *backup.answer, target)
            with closing(Deployment(target, site.clock)) as restored:
                texts = restored.texts(user, **REVEALED)
                history.check_view("the restore", texts, backup.start, whole=_is_memory)
                _check_remains(restored, history)
                restored.assert_sound()

    def _open(self):
        live, template = self._folder / "live", self._folder / "template"
        if self._cluster:
            server = self._cluster.new_server()
            self.sites.append(Deployment(live, server=server))
            self.sites.append(Deployment(live, self.sites[0].clock, server=server))
            set_up(self.sites[0])
        else:
            if not template.exists():
                with closing(Deployment(template)) as site:
                    set_up(site)
            self.sites.append(Deployment(shutil.copytree(template, live)))
        for site in self.sites:
            internals.warm(site)

    def _discard(self):
        while self.sites:
            # After a deadlock some locks are never released.
            with suppress(scheduler.Stuck):
                self.sites.pop().close()
        shutil.rmtree(self._folder / "live", ignore_errors=True)


@contextmanager
def _reporting(history, kind, note=""):
    try:
        yield
    except (Exception, scheduler.Stuck) as error:  # noqa: BLE001 - reported with its schedule
        history.report(kind, describe(error) + note)


def _is_memory(slot):
    return slot.partition(".")[0] not in RECORDS


def _summary(site, user):
    with suppress(NotFound):
        return site.call(routes.SUBJECT, user_id=user)


def _retry(site, history, operations, actors, calls, before):
    """A caller whose request failed sends it again, and that must work."""
    if any(call.outcome == "unknown" or call.code == "path_taken" for call in calls):
        retries = [(o.retry, actor) for o, actor in zip(operations, actors, strict=True) if o.retry]
        for retry, actor in retries[:1]:
            retry(actor)
            _check(site, history, actor.user, before)


def _check(site, history, user, before):
    summary = _summary(site, user)
    history.erasures = list(_erasures(site, history, before, summary))
    texts = site.texts(user, **REVEALED)
    # Only the export shows a restricted user's records.
    if summary and not all(_is_memory(slot) for call in history.calls for slot in call.texts):
        records = site.memory.export(user)["records"]
        texts += [text for record in records for text in RECORDS[record["kind"]](record)]
    history.check_view("the store", texts)
    if summary and not summary.restricted and history.of("job", "wake"):
        hits = site.memory.recall("mail", user_id=user, **REVEALED)
        history.check_view("a last recall", [hit.text for hit in hits], whole=_is_memory)
    for call in history.of("read", "search", outcome="done"):
        whole = _is_memory if call.kind == "read" else lambda slot: False
        history.check_view(f"`{call}`", call.answer, call.start, call.end, whole=whole)
    history.check_batches(texts)
    history.check_holds(summary)
    history.check_restrictions(summary)
    history.check_refusals()
    _check_remains(site, history)
    if summary and (count := internals.unused_values(site, summary.subject)):
        history.report("revived", f"the vault keeps {count} value(s) that no memory uses")


def _erasures(site, history, before, summary):
    """When each erasure that took effect can have done so."""
    if history.of("erase") and site.call(routes.REQUESTS, status="pending").items:
        history.report("wrong", "a request is still pending after the jobs have run")
    for call in history.of("erase"):
        if call.outcome == "unknown" and before and before.subject != (summary and summary.subject):
            yield Erasure(call.start, call.end, before.subject)
        if call.outcome != "done":
            continue
        request = call.answer
        if request.status != "held":
            found = request.status != "no_data"
            yield Erasure(call.start, call.end, request.subject if found else None)
        elif site.call(routes.REQUEST, id=request.id).status == "completed":
            releases = history.of("release")
            start = min((one.start for one in releases), default=math.inf)
            end = max(one.end for one in (call, *releases))
            yield Erasure(max(call.start, start), end, request.subject)
        elif not (summary and summary.holds):
            history.report("revived", f"`{call}` still waits, though no hold stands")


def _check_remains(site, history):
    for subject in {erasure.subject for erasure in history.erasures} - {None}:
        if tables := internals.remains_of(site, subject):
            history.report("revived", f"an erased subject is still in {', '.join(tables)}")
