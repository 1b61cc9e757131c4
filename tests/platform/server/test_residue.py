"""What a purge asks of the cores' servers, and what the receipt says that they keep."""

from unittest.mock import Mock

import pytest

from twincore.operations.jobs import queue

pytestmark = pytest.mark.parametrize("site", ["server"], indirect=True)


def test_a_purge_flushes_milvus_and_a_period_of_purges_shares_a_compaction(site, monkeypatch):
    def write(text):
        return site.memory.remember(text, kind="knowledge").id

    def delete(memory):
        site.memory.delete(memory)
        queue.run_job(site.service, "purge")

    def compactions_after(**time):
        queue.run_job(site.service, "compaction")
        site.clock.advance(**time)
        queue.run_job(site.service, "compaction")
        return client.compact.call_count

    first, second, third = (write(f"Shelf {n} holds the lentils") for n in range(3))
    core = site.service.index.indexers["system"].core
    monkeypatch.setattr(core, "_client", client := Mock(wraps=core._client))
    delete(site.memory.remember("I like lentils", user_id="u1").id)
    assert (compactions_after(days=2), client.flush.call_count) == (0, 0)

    delete(first)
    delete(second)
    assert (client.flush.call_count, client.compact.call_count) == (2, 0)
    assert compactions_after(hours=23) == 0
    delete(third)
    assert compactions_after(hours=1) == 1
    assert compactions_after(days=1) == 2  # the first came too soon after the third deletion
    assert compactions_after(days=2) == 2

    receipt = site.memory.erase("u1").model_dump_json()
    assert "random ids of the subject and their memories" in receipt
