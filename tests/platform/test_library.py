"""One suite for `Twincore.open` and `Twincore.connect`."""

import asyncio
import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta, timezone

import pytest
from support.deployment import refused, system_clock

from twincore import AsyncTwincore, Conflict, Invalid, NotFound, Twincore

OPENS_A_FOLDER = pytest.mark.embedded_only("`Twincore.open` is given a data directory")
MIA = "I'm Mia Chen, vegetarian, on 415-555-0142"


@pytest.fixture(scope="module", params=[pytest.param("open", marks=OPENS_A_FOLDER), "connect"])
def memory(request, deploy, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    with ExitStack() as stack:
        if request.param == "open":
            yield stack.enter_context(Twincore.open(folder))
        else:
            site = stack.enter_context(deploy(folder, system_clock))
            key = site.key("agent", "curator", "officer", reveal=True)
            yield stack.enter_context(Twincore.connect(stack.enter_context(site.serving()), key))


@pytest.fixture
def user(request):
    return request.node.name


def test_a_write_is_masked_routed_logged_and_recalled(memory, user):
    written = memory.remember(MIA, user_id=user)
    memory.remember("The boat club opens at six", user_id=user)
    assert written.text == "I'm <PERSON_1>, vegetarian, on <PHONE_NUMBER_1>"
    assert (written.core, written.rule, written.indexed) == ("user", "user-write", True)
    assert [MIA[found.start : found.end] for found in written.findings] == [
        "Mia Chen",
        "415-555-0142",
    ]
    assert round((written.expires_at - datetime.now(UTC)) / timedelta(days=1)) == 90
    entries = memory.trail(memory_id=written.id)
    assert [entry.log for entry in entries] == ["operation", "semantic", "compliance"]
    assert [entry.index for entry in entries] == written.audit
    assert entries[2].body["masked"] == {"PERSON": 1, "PHONE_NUMBER": 1}
    found = memory.recall("what does she eat?", user_id=user)
    assert (found[0].id, found.rule, found.degraded) == (written.id, "user-recall", False)


def test_tokens_are_stable_within_a_user_and_revealed_only_with_a_purpose(memory, user):
    memory.remember("Call 415-555-0142 or 415-555-0199", user_id=user)
    second = memory.remember("Now only 415-555-0199, not <PHONE_NUMBER_1>", user_id=user)
    assert second.text == "Now only <PHONE_NUMBER_2>, not <PHONE_NUMBER_1>"
    assert memory.remember("Call 415-555-0199", user_id=f"{user}2").text == "Call <PHONE_NUMBER_1>"
    with pytest.raises(Invalid, match="purpose"):
        memory.get(second.id, reveal=True)
    shown = memory.get(second.id, reveal=True, purpose="support")
    assert shown.text == "Now only 415-555-0199, not <PHONE_NUMBER_1>"
    (entry,) = memory.trail(user_id=user, action="reveal")
    assert (entry.body["purpose"], entry.body["returned"]) == ("support", [second.id])


def test_system_memory_is_redacted_and_joins_only_an_answer(memory, user):
    shared = memory.remember("For the zither workshop ring 415-555-0177", source="handbook.pdf")
    own = memory.remember("I play the zither", user_id=user)
    assert (shared.core, shared.expires_at) == ("system", None)
    assert shared.text == "For the zither workshop ring <PHONE_NUMBER>"
    assert [hit.id for hit in memory.recall("zither", user_id=user)] == [own.id]
    assert own.id not in [hit.id for hit in memory.recall("zither")]
    both = {hit.id: hit for hit in memory.recall("zither", user_id=user, intent="answer")}
    assert (both[own.id].core, both[shared.id].source) == ("user", "handbook.pdf")


def test_update_and_delete(memory, user):
    written = memory.remember("I drink tea, says Mia Chen", user_id=user, metadata={"n": 1})
    memory.update(written.id, "I drink coffee")
    memory.update(written.id, speaker="Omar Haddad")
    now = memory.get(written.id, reveal=True, purpose="test")
    assert (now.text, now.speaker, now.metadata, now.version) == (
        "I drink coffee",
        "Omar Haddad",
        {"n": 1},
        3,
    )
    assert [hit.text for hit in memory.recall("tea", user_id=user)] == ["I drink coffee"]
    memory.delete(written.id)
    for attempt in (memory.get, memory.delete):
        with pytest.raises(NotFound):
            attempt(written.id)
    assert len(memory.recall("coffee", user_id=user)) == 0
    versions = memory.trail(memory_id=written.id, log="semantic")
    assert [entry.body is None for entry in versions] == [True, True, True, False]


def test_pages_and_filters(memory, user):
    memory.remember_many(
        {"text": f"Room {n} has a piano", "user_id": user, "metadata": {"floor": n, "a'\"%": "*"}}
        for n in range(12)
    )
    first = memory.list(user_id=user, limit=7)
    rest = memory.list(user_id=user, limit=7, cursor=first.next)
    assert [one.metadata["floor"] for one in (*first, *rest)] == list(range(12))
    assert rest.next is None

    def floors(filters, limit=20):
        found = memory.recall("piano", user_id=user, filters=filters, limit=limit)
        return sorted(hit.metadata["floor"] for hit in found)

    assert floors({"floor": {"gte": 4, "lte": 6}}, limit=3) == [4, 5, 6]
    assert floors({"floor": {"in": [1, 11], "ne": 1}, "a'\"%": "*"}) == [11]
    assert floors({"floor": True}) == floors({"floor": "1"}) == floors({"a'\"%": "%"}) == []
    with pytest.raises(Invalid, match="unknown operator"):
        floors({"floor": {"near": 4}})


def test_a_filter_finds_a_masked_value(memory, user):
    for phone in ("415-555-0142", "415-555-0199"):
        last = memory.remember("A call", user_id=user, metadata={"from": phone})
    assert [one.id for one in memory.list(user_id=user, filters={"from": phone})] == [last.id]


def test_an_idempotency_key_stores_once(memory, user):
    first = memory.remember(MIA, user_id=user, idempotency_key="k")
    again = memory.remember(MIA, user_id=user, idempotency_key="k")
    assert (again.id, again.audit, again.repeated) == (first.id, first.audit, True)
    assert memory.remember(MIA, user_id=f"{user}2", idempotency_key="k").id != first.id
    with pytest.raises(Conflict, match="other content"):
        memory.remember("Something else", user_id=user, idempotency_key="k")
    memory.delete(first.id)
    with refused("idempotency_key_spent"):
        memory.remember(MIA, user_id=user, idempotency_key="k")


def test_a_batch_is_all_or_none(memory, user):
    memory.remember("first", user_id=user, idempotency_key="k")
    for bad in ({"text": ""}, {"text": "other", "idempotency_key": "k"}):
        with pytest.raises((Invalid, Conflict)):
            memory.remember_many([{"text": "good", "user_id": user}, {"user_id": user, **bad}])
    assert [one.text for one in memory.list(user_id=user)] == ["first"]


def test_times_keep_their_instant(memory, user):
    shanghai = datetime(2024, 3, 4, 0, 10, tzinfo=timezone(timedelta(hours=8)))
    for given in (
        shanghai,
        shanghai.isoformat(),
        "2024-03-03T16:10:00",
        datetime(2024, 3, 3, 16, 10),
    ):
        written = memory.remember("Late supper", user_id=user, occurred_at=given)
        assert memory.get(written.id).occurred_at == shanghai
    assert memory.trail(memory_id=written.id)[0].time.year > 2024


def test_the_end_of_a_long_text_is_recalled(memory, user):
    filler = " ".join(f"Line {n} of the log says that all is well." for n in range(150))
    long = memory.remember(f"{filler} The spare key is under the blue flowerpot.", user_id=user)
    memory.remember_many({"text": f"Door {n} is locked", "user_id": user} for n in range(8))
    assert memory.recall("where is the spare key?", user_id=user)[0].id == long.id


def test_identical_memories_are_one_result_and_scores_are_explained(memory, user):
    memory.remember_many({"text": "I keep bees", "user_id": user} for _ in range(6))
    memory.remember("I keep bees", user_id=user, metadata={"year": 2020})
    memory.remember("I sell honey", user_id=user)
    found = memory.recall("bees", user_id=user, explain=True)
    assert [hit.text for hit in found] == ["I keep bees", "I keep bees", "I sell honey"]
    assert all(hit.explain for hit in found)


def test_export_and_erase(memory, user):
    memory.remember(MIA, user_id=user)
    assert [one["text"] for one in memory.export(user)["memories"]] == [MIA]
    assert memory.erase(user).status == "completed"
    assert (memory.erase(user).status, memory.export(user)) == ("no_data", None)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"text": " "}, "text: must not be empty"),
        ({"text": 4155550142}, "text: Input should be a valid string"),
        ({"text": "415-555-0142\0"}, "NUL"),
        ({"text": "415-555-0142\ud800"}, "surrogate"),
        ({"text": "好" * 200_000}, "at most 524,288 bytes"),
        ({"core": "system"}, "core: unknown field"),
        ({"415-555-0142": 1}, "unknown field"),
        ({"user_id": ""}, "user_id"),
        ({"user_id": 7}, "user_id"),
        ({"ttl_seconds": 0}, "ttl_seconds"),
        ({"occurred_at": "415-555-0142"}, "RFC 3339"),
        ({"purpose": "call-415-555-0142"}, "personal data"),
        ({"kind": "fact"}, "reserved"),
        ({"metadata": {"a": float("nan")}}, "NaN"),
        ({"metadata": {"a": [[[[[[[[["415-555-0142"]]]]]]]]]}}, "nested"),
    ],
)
def test_bad_input_names_the_cause_and_stores_nothing(memory, fields, cause):
    before = memory.trail(newest_first=True, limit=1, action="write").items
    with pytest.raises(Invalid, match=cause) as caught:
        memory.remember(**{"text": "fine", "user_id": "careless", **fields})
    assert "0142" not in str(caught.value)
    assert memory.trail(newest_first=True, limit=1, action="write").items == before


def test_the_async_twin_has_every_method_and_works(tmp_path):
    assert {name for name in dir(Twincore) if name[0] != "_"} == {
        name for name in dir(AsyncTwincore) if name[0] != "_"
    }

    async def use():
        async with AsyncTwincore.open(tmp_path) as memory:
            await asyncio.gather(*(memory.remember(f"Note {n}", user_id="u") for n in range(4)))
            return await memory.list(user_id="u")

    assert len(asyncio.run(use())) == 4


def test_importing_and_help_load_no_model_or_engine():
    code = (
        "import sys, twincore, twincore.cli.main as cli\n"
        "cli.app(['--help'], standalone_mode=False)\n"
        "heavy = {'onnxruntime', 'numpy', 'qdrant_edge', 'milvus_lite', 'presidio_analyzer'}\n"
        "sys.exit(', '.join(heavy & set(sys.modules)) or 0)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
