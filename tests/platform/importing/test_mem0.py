"""mem0_get_all.json holds `get_all` for two invented users, as mem0ai 2.2.1 returned it."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from twincore import Twincore
from twincore.interfaces.importing import files, run

FILE = Path(__file__).with_name("mem0_get_all.json")
PAGES = json.loads(FILE.read_text())
MEMORIES = [memory for page in PAGES for memory in page["results"]]
PLAIN = {"id": "m1", "memory": "Rows", "user_id": "u"}


def test_users_times_and_metadata_arrive(twincore, monkeypatch):
    counts = {"rows": 6, "stored": 5, "already_stored": 0, "skipped": 1}
    assert twincore.json("import", FILE) == counts
    monkeypatch.setenv("TWINCORE_MASTER_KEY_FILE", twincore.env["TWINCORE_MASTER_KEY_FILE"])
    with Twincore.open(twincore.data) as memory:
        assert memory.list(user_id="007")[0].text == "I am vegetarian, call me on <PHONE_NUMBER_1>"
        first, _ = memory.list(user_id="007", reveal=True, purpose="test")
        assert first.speaker == "Mia Chen"
        assert first.occurred_at == datetime.fromisoformat(MEMORIES[0]["created_at"])
        assert first.metadata == {
            "floor": 4,
            "tags": ["food"],
            "mem0_id": MEMORIES[0]["id"],
            "agent_id": "support",
            "run_id": "call-1",
            "role": "user",
        }
        camera = memory.recall("相机", user_id="u2")[0]
        assert camera.occurred_at == datetime(2024, 3, 3, 16, 10, tzinfo=UTC)
        assert "Had a trial pass" not in [one.text for one in memory.list(user_id="u2")]
        assert len(memory.list()) == 0


def test_a_second_import_stores_nothing_though_less_time_is_left(site, saved, monkeypatch):
    expiry = str(datetime.now(UTC).date() + timedelta(30))
    agents = {"id": "m2", "memory": "Sails", "agent_id": "desk", "expiration_date": expiry}
    source = run.Source(saved(json.dumps([PLAIN, agents]), "a.json"), user_id="u")
    assert run.store(source, site.memory._transport, int).stored == 2

    class Tomorrow(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(1)

    monkeypatch.setattr(files, "datetime", Tomorrow)
    assert run.store(source, site.memory._transport, int).already_stored == 2
    assert site.texts("u") == ["Rows", "Sails"]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(MEMORIES),
        json.dumps({"results": MEMORIES, "relations": []}),
        json.dumps({"count": 9, "next": "page=2", "previous": None, "results": MEMORIES}, indent=2),
        json.dumps({"memories": MEMORIES}),
        "\n".join(map(json.dumps, PAGES)),
        "\n".join(map(json.dumps, MEMORIES)),
        json.dumps([memory | {"score": 0.4} for memory in MEMORIES]),
    ],
    ids=["list", "results", "hosted page", "memories", "pages in lines", "lines", "search"],
)
def test_each_shape_gives_the_same_rows(read, content):
    expected = read(FILE.read_text(), "a.json")
    assert len(expected) == 5
    found = read(content.encode("utf-8-sig"), "a.json")
    for row in (*expected, *found):
        row.pop("ttl_seconds", None)
    assert found == expected


def test_a_memory_lasts_to_the_end_of_its_expiration_date(read):
    today = datetime.now(UTC).date()
    items = [PLAIN | {"expiration_date": str(today + timedelta(days))} for days in (-1, 2)]
    (row,) = read(json.dumps(items), "a.json")
    assert 2 * 86400 - 60 < row["ttl_seconds"] <= 3 * 86400


def test_what_has_no_field_is_kept_as_metadata(read):
    extra = {"categories": ["sport"], "role": "user", "metadata": {"role": "cox"}, "app_id": None}
    (row,) = read(json.dumps(PLAIN | extra | {"structured_attributes": {"day": 1}}), "a.json")
    kept = {"role": "cox", "mem0_role": "user", "mem0_id": "m1", "categories": ["sport"]}
    assert row["metadata"] == kept


def test_a_memory_with_no_user_is_shared_only_if_it_says_so(read, refusal):
    agents = {"id": "m1", "memory": "zzz", "agent_id": "desk"}
    assert "--user" in refusal(json.dumps({"results": [agents]}), "a.json")
    assert "user_id" not in read(json.dumps([agents]), "a.json", has_user=True)[0]
    assert read(json.dumps([agents | {"kind": "knowledge"}]), "a.json")[0]["kind"] == "knowledge"
    assert read(json.dumps({"user_id": "u", "results": [agents]}), "a.json")[0]["user_id"] == "u"


def test_an_openmemory_export_keeps_the_users_own_id_and_only_active_memories(read, refusal):
    memory = {"id": "m1", "user_id": "k1", "app_id": "a1", "content": "Rows", "metadata": None}
    memory |= {"created_at": "2025-02-01T08:00:00+00:00", "updated_at": None}
    export = {
        "user": {"id": "k1", "user_id": "mia"},
        "apps": [{"id": "a1", "name": "desk"}],
        "categories": [{"id": "c1", "name": "sport"}],
        "memories": [memory | {"state": s, "category_ids": ["c1"]} for s in ("active", "deleted")],
        "export_meta": {"version": "1"},
    }
    (row,) = read(json.dumps(export, indent=2), "memories.json")
    assert (row["user_id"], row["occurred_at"]) == ("mia", "2025-02-01T08:00:00Z")
    assert row["metadata"] == {"mem0_id": "m1", "app_id": "desk", "categories": ["sport"]}
    assert "lacks a part" in refusal(json.dumps(export | {"user": None}), "a.json")


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ([{"results": [PLAIN, PLAIN | {"created_at": "zzz"}]}], "item 1, memory 2, `occurred_at`"),
        ([PLAIN | {"expiration_date": "zzz"}], "item 1, `expiration_date`"),
        ([PLAIN | {"metadata": "zzz"}], "item 1, `metadata`"),
        ([PLAIN | {"memory": ""}], "item 1, `text`"),
        ({"results": "zzz"}, "must be a list"),
        ({"results": [], "memories": [PLAIN]}, "`memories` stands beside"),
    ],
)
def test_a_fault_is_named_by_place_and_cause_but_not_by_value(refusal, document, words):
    message = refusal(json.dumps(document), "a.json")
    assert words in message and "zzz" not in message
