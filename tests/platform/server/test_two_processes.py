"""Two services on the same databases. They share no cache and no lock but PostgreSQL's."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from support.deployment import Deployment, refused
from support.tables import table_with

import twincore_encoders
from twincore.engine.embedding import Identity
from twincore.engine.indexer import EMBEDDER
from twincore.operations.jobs import after_erasure, purge, queue
from twincore.operations.memory import pipeline
from twincore.schemas import routes


@pytest.fixture(scope="module")
def pair(cluster, tmp_path_factory):
    folder, server = tmp_path_factory.mktemp("pair"), cluster.new_server()
    with (
        closing(Deployment(folder, server=server)) as one,
        closing(Deployment(folder, one.clock, server=server)) as other,
    ):
        yield one, other
        other.run_jobs()
        one.assert_sound()


def revealed(site, user):
    return site.texts(user, reveal=True, purpose="test")


def test_both_append_to_one_chain_and_give_a_value_one_token(pair):
    texts = [f"mail me at n{number % 6}@example.com" for number in range(24)]

    def write(number):
        return pair[number // 3 % 2].memory.remember(texts[number], user_id="busy")

    with ThreadPoolExecutor(8) as pool:
        written = list(pool.map(write, range(len(texts))))
    assert all(one.indexed for one in written)
    assert len(set(zip(texts, (one.text for one in written), strict=True))) == 6
    assert len({one.text for one in written}) == 6
    assert sorted(revealed(pair[0], "busy")) == sorted(revealed(pair[1], "busy")) == sorted(texts)


def test_a_restriction_and_an_erasure_hold_at_once_in_the_other(pair):
    one, other = pair
    kept = one.memory.remember("Ring me on 415-555-0142", user_id="leaving")
    evict = after_erasure.Eviction(other.service)
    assert other.memory.recall("ring", user_id="leaving")
    one.request("restriction", "leaving")
    assert not other.memory.recall("ring", user_id="leaving")
    one.request("lift_restriction", "leaving")

    receipt = one.memory.erase("leaving")
    assert receipt.status == "completed"
    assert {"ledger and key store", "user core"} <= {part["store"] for part in receipt.remains}
    assert not other.memory.recall("ring", user_id="leaving")
    with refused("not_found"):
        other.memory.get(kept.id)
    assert receipt.subject in other.service.views._views
    evict(other.service)
    assert receipt.subject not in other.service.views._views


def test_keys_and_their_limits_are_one_for_both(pair):
    one, other = pair
    key = one.call(routes.NEW_KEY, name="slow", roles=["agent"], rate_per_minute=2)
    for site in pair:
        site.call(routes.LIST, key.key, user_id="anyone")
    with refused("rate_limited"):
        one.call(routes.LIST, key.key, user_id="anyone")
    one.call(routes.REVOKE, id=key.id)
    with refused("key_revoked"):
        other.call(routes.LIST, key.key, user_id="anyone")

    prying = one.key("agent", name="prying")
    for number in range(10):
        with refused("reveal_not_granted"):
            pair[number % 2].call(routes.LIST, prying, user_id="anyone", reveal=True)
    with refused("key_suspended"):
        one.call(routes.LIST, prying, user_id="anyone")


def test_a_new_table_holds_at_once_even_for_a_write_under_way(pair, monkeypatch):
    one, other = pair
    rule = "{id: no-ads, when: {operation: write, purpose: ads}, refuse: Not for ads.}"
    encode = pipeline.encode

    def activate_meanwhile(*arguments):
        monkeypatch.undo()
        one.activate(table_with(rule))
        return encode(*arguments)

    monkeypatch.setattr(pipeline, "encode", activate_meanwhile)
    with pytest.raises(Exception, match="Not for ads"):
        other.memory.remember("likes shoes", user_id="shopper", purpose="ads")


def test_a_sweep_in_one_cannot_take_a_value_from_a_write_in_the_other(pair, monkeypatch):
    one, other = pair
    encode = pipeline.encode

    def sweep_meanwhile(*arguments):
        monkeypatch.undo()
        purge.sweep_orphans(one.service)
        return encode(*arguments)

    texts = ["first, at a@example.com", "second, at b@example.com"]
    for text in texts:  # the subject is new, and then only the value is
        monkeypatch.setattr(pipeline, "encode", sweep_meanwhile)
        other.memory.remember(text, user_id="swept")
    assert revealed(one, "swept") == texts


def test_the_other_follows_both_rotations(pair):
    one, other = pair
    other.memory.remember("before", user_id="rotating")
    one.call(routes.ROTATE_SIGNER)
    other.memory.remember("between", user_id="rotating")
    one.call(routes.ROTATE_MASTER)
    other.memory.remember("after", user_id="newcomer")
    assert one.texts("rotating") + one.texts("newcomer") == ["before", "between", "after"]


def test_both_keep_the_first_releases_embedder_until_one_reindexes(pair):
    one, other = pair
    old = twincore_encoders.DEFAULT_MODEL
    one.store.set(
        EMBEDDER, Identity(model=old, fingerprint=twincore_encoders.load(old).fingerprint)
    )
    for model, text, query in [
        (old, "I row boats", "water sports"),
        (twincore_encoders.GUARD_MODEL, "I play the cello", "musical instrument"),
    ]:
        if model != old:
            one.call(routes.REINDEX)
        assert other.memory.remember(text, user_id="upgraded").indexed
        for site in pair:
            found = site.memory.recall(query, user_id="upgraded")
            assert (site.service.index.model, found[0].text, found.degraded) == (model, text, False)
    assert other.memory.recall("water sports", user_id="upgraded")[0].text == "I row boats"


def test_a_core_that_was_down_or_lost_is_filled_by_replay(pair, cluster):
    one, other = pair
    cluster.milvus.kill()
    assert not one.memory.remember("The canteen opens at noon").indexed
    assert other.memory.recall("canteen").degraded
    cluster.milvus.start()
    queue.run_job(other.service, "replay")
    found = one.memory.recall("canteen")
    assert found[0].text == "The canteen opens at noon" and not found.degraded

    other.service.index.indexers["system"].core.clear()
    queue.run_job(other.service, "replay")
    assert one.memory.recall("canteen")[0].id == found[0].id


def test_a_put_that_lands_after_the_purge_is_removed(pair, monkeypatch):
    one, other = pair
    core, late = one.service.index.indexers["user"].core, []
    monkeypatch.setattr(core, "put", late.extend)
    one.memory.remember("held up on the network", user_id="late")
    monkeypatch.undo()
    subject = other.memory.erase("late").subject
    core.put(late)
    assert subject in {scope for scope, _, _ in core.inventory()}
    queue.run_job(other.service, "stragglers")
    assert subject not in {scope for scope, _, _ in core.inventory()}


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE entries SET action = 'x'",
        "DELETE FROM entries",
        "TRUNCATE commits",
        "UPDATE bodies SET sealed = ''",
        "ALTER TABLE entries DISABLE TRIGGER USER",
    ],
)
def test_the_applications_role_cannot_rewrite_the_ledger(pair, statement):
    with (
        psycopg.connect(pair[0].settings.server.ledger_url) as connection,
        pytest.raises(psycopg.errors.InsufficientPrivilege),
    ):
        connection.execute(statement)
