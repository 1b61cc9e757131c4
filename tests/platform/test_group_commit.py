"""Jobs that share a commit share its statements, and each still sees what came before it."""

from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from unittest import mock

import pytest
import sqlalchemy as sa

from twincore.operations import keys
from twincore.operations.memory import read, removal
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.storage.commit import Commit, needs_of
from twincore.storage.owner import new_id
from twincore.storage.recorder import _Job
from twincore.storage.records import Stale


@pytest.fixture
def write(site, memory):
    """Makes the job of one more real write, by a key, for a user with a value in their vault."""
    key = site.call(routes.NEW_KEY, name="bot", roles=["agent"])
    with mock.patch.object(Commit, "put", autospec=True, side_effect=Commit.put) as put:
        memory.remember("Write to mia@example.org about the trip.", user_id="mia")
    _, caller, version = put.call_args_list[0].args
    caller = replace(caller, key=key.id)
    assert version.masked.value_ids

    def job(claim=None):
        own = replace(version, new_id=new_id())

        def work(commit):
            placed = commit.put(caller, own)
            if claim:
                commit.claim(own.owner, own.id, claim, "request")
            return placed

        return work, needs_of(caller, [own], [(own.owner.id, claim)] if claim else [])

    job.caller, job.owner = caller, version.owner
    return job


def recall(memory):
    with mock.patch.object(read.Reading, "log", autospec=True) as log:
        memory.recall("the trip", user_id="mia")
    reading, _, action, found = log.call_args.args
    return partial(reading.log, action=action, found=found), reading.needs(found), found


def together(site, *jobs):
    """Commit these in one group. Gives each one's result or error."""
    recorder, waiting = site.service._recorder, [_Job(work, needs) for work, needs, *_ in jobs]
    recorder._waiting += waiting
    recorder.record(lambda commit: None)
    return [job.error or job.result for job in waiting]


@contextmanager
def statements():
    made = []

    def note(connection, cursor, statement, *_):
        made.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        yield made
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)


def test_a_group_of_any_size_makes_the_same_few_statements(site, memory, write):
    counts = []
    for size in (16, 48):
        jobs = [*(write(new_id()) for _ in range(size)), *[recall(memory)] * size]
        with statements() as made:
            outcomes = together(site, *jobs)
        assert not any(isinstance(one, Exception) for one in outcomes)
        counts.append(len(made))
    assert counts[0] == counts[1] <= (10 if site.settings.server else 16)
    assert len(list(memory.list(user_id="mia"))) == 65


def test_a_twin_in_the_same_group_finds_its_key_taken(site, write):
    first, second = together(site, write("key"), write("key"))
    assert (first.record.row.version, type(second)) == (1, Stale)


def test_a_write_does_not_outlast_a_revocation_earlier_in_its_group(site, write):
    def revoke(commit):
        keys.set_state(commit, site.service.operator(), write.caller.key, "revoked")

    before, _, after = together(site, write(), (revoke, write()[1]), write())
    assert (before.record.row.version, type(after)) == (1, Stale)


def test_a_read_does_not_show_what_was_deleted_earlier_in_its_group(site, memory, write):
    reading = recall(memory)
    rows = [record.row for record in reading[2]]

    def delete(commit):
        removal.remove(commit, write.caller, write.owner, rows, Action.DELETE)

    before, _, after = together(site, reading, (delete, reading[1]), reading)
    assert (before, type(after)) == (None, Stale)
