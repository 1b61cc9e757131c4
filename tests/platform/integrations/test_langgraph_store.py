import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph.store.base import InvalidNamespaceError
from langgraph.store.memory import InMemoryStore
from support.deployment import refused

from twincore import AsyncTwincore, Invalid, Twincore
from twincore.integrations.langgraph import TwincoreStore


@pytest.fixture
def store(site):
    return TwincoreStore(site.memory)


@pytest.fixture
def home(user):
    return "users", user


def places(items):
    return sorted((item.namespace, item.key, str(item.value)) for item in items)


@pytest.mark.slow
def test_it_answers_as_langgraphs_own_store_does(site, url, home):
    rng = random.Random(7)
    spaces = [home, (*home, "a"), (*home, "a", "b"), (*home, "a2"), (*home, "b", "a"), (*home, " ")]
    filters = [
        None,
        {"n": 1},
        {"n": {"$gte": 1, "$lt": 3}},
        {"n": {"$ne": 2}, "on": True},
        {"tags": ["tea"]},
        {"seat": {"row": {"$gt": 0}}},
        {"absent": None},
    ]
    with Twincore.connect(url, site.key("agent")) as memory:
        ours, theirs = TwincoreStore(memory), InMemoryStore()
        for _ in range(40):
            namespace, key, n = (
                rng.choice(spaces),
                rng.choice(["a", "b", "", "x.y"]),
                rng.randrange(4),
            )
            value = {"n": n, "on": n % 2 == 0, "tags": ["tea"] * (n % 3), "seat": {"row": n % 2}}
            deletes = rng.random() < 0.25
            for one in (ours, theirs):
                one.delete(namespace, key) if deletes else one.put(namespace, key, value)
            found = ours.get(namespace, key)
            assert (found and found.value) == (None if deletes else value)
        for namespace in spaces:
            for filter in filters:
                a, b = (one.search(namespace, filter=filter, limit=99) for one in (ours, theirs))
                assert places(a) == places(b)
        # The reference keeps a namespace after its last item has gone.
        fresh = InMemoryStore()
        for item in theirs.search(home, limit=99):
            fresh.put(item.namespace, item.key, item.value)
        for asked in ({}, {"suffix": ("a",)}, {"max_depth": 3}, {"limit": 2, "offset": 1}):
            for prefix in (home, (*home, "*", "a")):
                a, b = (one.list_namespaces(prefix=prefix, **asked) for one in (ours, fresh))
                assert a == b
        pages = [ours.search(home, limit=4, offset=n) for n in range(0, 24, 4)]
        assert places(i for page in pages for i in page) == places(fresh.search(home, limit=99))


def test_search_is_by_meaning_within_a_namespace(store, home):
    store.put((*home, "notes"), "1", {"text": "I never eat meat", "n": 1})
    store.put((*home, "notes"), "2", {"text": "My bicycle has a flat tyre", "n": 2})
    store.put((*home, "other"), "3", {"text": "Vegetarian food only, please"})
    store.put(("users", f"{home[1]}2", "notes"), "4", {"text": "Vegetarian food only, please"})
    first, second = store.search((*home, "notes"), query="vegetarian food")
    assert (first.key, second.key) == ("1", "2") and first.score > second.score
    assert [one.key for one in store.search(home, query="food", filter={"n": 2})] == ["2"]


def test_index_chooses_the_text(site, store, home, user):
    store.put(home, "some", {"title": "Rowing", "body": "long"}, index=["title"])
    store.put(home, "none", {"title": "Rowing"}, index=False)
    store.put(home, "empty", {})
    assert site.texts(user) == ["Rowing", "(no text)", "(no text)"]
    assert store.get(home, "empty").value == {}


def test_values_and_keys_are_masked_and_a_masked_key_still_works(site, store, home, user):
    folder, value = (*home, "415-555-0199"), {"phone": "415-555-0142", "password": "hunter2!x"}
    store.put(folder, "mia@example.com", value)
    store.put(folder, "MIA@example.com", {"phone": "none"})
    masked = {"phone": "<PHONE_NUMBER_1>", "password": "<SECRET>"}
    assert store.get(folder, "mia@example.com").value == masked
    assert not any(part in str(site.memory.list(user_id=user)) for part in ("555-", "hunter", "@"))
    shown = TwincoreStore(site.memory, reveal=True, purpose="support").search(home)[0]
    assert (shown.namespace, shown.key) == (folder, "mia@example.com")
    assert shown.value == {**value, "password": "<SECRET>"}

    (item,) = store.search(home, filter={"phone": "415-555-0142"})
    assert store.list_namespaces(prefix=home) == [item.namespace] == [(*home, "<PHONE_NUMBER_2>")]
    assert len(store.search(item.namespace)) == 2
    with refused("ambiguous_key"):  # the two addresses are one value to the guard
        store.delete(item.namespace, item.key)
    store.delete(folder, "MIA@example.com")
    store.put(item.namespace, item.key, {"n": 2})
    assert store.get(folder, "mia@example.com").value == {"n": 2}
    store.delete(item.namespace, item.key)
    assert store.search(home) == []


def test_shared_items_are_system_memory_and_keys_that_mask_alike_stay_apart(site, store):
    for n, key in enumerate(("a@example.com", "b@example.com")):
        store.put(("shared", key.replace(".", "")), key, {"n": n})
    assert store.get(("shared", "b@examplecom"), "b@example.com").value == {"n": 1}
    assert [one.value for one in store.search(("shared", "a@examplecom"))] == [{"n": 0}]
    assert {one.core for one in site.memory.list()} == {"system"}
    with refused("role_required"):
        TwincoreStore(site.agent()).put(("shared",), "k", {"n": 1})


def test_a_bound_key_stays_with_its_user(site, home, user):
    store = TwincoreStore(site.agent(user_id=user))
    store.put(home, "k", {"n": 1})
    with refused("other_user"):
        store.get(("users", "someone"), "k")
    with pytest.raises(Invalid, match="bound"):
        store.put(("shared",), "k", {"n": 2})
    assert site.texts(user) == ["n: 1"]


def test_a_namespace_with_no_owner_is_refused(site, store):
    for attempt in (
        lambda: store.put(("memories", "415-555-0142"), "k", {"n": 1}),
        lambda: store.search(("users",)),
        lambda: store.list_namespaces(prefix=("users", "*")),
        store.list_namespaces,
        lambda: TwincoreStore(site.memory, users=("{user_id}", "memories")),
        lambda: TwincoreStore(site.memory, users=("users",)),
        lambda: TwincoreStore(site.memory, shared=()),
    ):
        with pytest.raises(InvalidNamespaceError) as caught:
            attempt()
        assert "0142" not in str(caught.value)


@pytest.mark.anyio
async def test_another_layout_and_asyncio(site, user):
    store = TwincoreStore(AsyncTwincore(site.memory), users=("{user_id}", "memories"), shared=None)
    await store.aput((user, "memories"), "k", {"n": 1})
    assert [one.namespace for one in await store.asearch((user,))] == [(user, "memories")]
    assert site.memory.erase(user).status == "completed"
    assert await store.aget((user, "memories"), "k") is None


def test_a_put_sets_or_lifts_the_ttl(site, store, home):
    for key in ("brief", "kept"):
        store.put(home, key, {"n": 1}, ttl=0.5)
    store.put(home, "kept", {"n": 2})
    site.clock.advance(seconds=31)
    assert [one.key for one in store.search(home)] == ["kept"]
    store.put(home, "brief", {"n": 3})
    assert store.get(home, "brief").value == {"n": 3}


def test_writers_of_one_key_leave_one_item(store, home):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: store.put(home, "k", {"n": n}), range(6)))
    assert len(store.search(home)) == 1


@pytest.mark.parametrize(
    ("value", "ttl", "cause"),
    [({"a": {1}}, None, "JSON"), ({"a": "x" * 70_000}, None, "65,536"), ({"a": 1}, 0, "ttl")],
)
def test_a_bad_put_leaves_the_old_value(store, value, ttl, cause):
    store.put(("users", "careless"), "k", {"n": 1})
    with pytest.raises(Invalid, match=cause):
        store.put(("users", "careless"), "k", value, ttl=ttl)
    assert store.get(("users", "careless"), "k").value == {"n": 1}


def test_a_restriction_holds_though_the_library_acts_as_the_operator(site, store, home, user):
    store.put(home, "diet", {"eats": "lentils"})
    site.request("restriction", user)
    assert store.get(home, "diet") is None and store.search(home) == []
    with refused("restricted"):
        store.put(home, "diet", {"eats": "rice"})
