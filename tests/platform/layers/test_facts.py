"""Facts over time, and how a change to a source reaches them."""

from datetime import UTC, datetime
from itertools import permutations

import pytest
from support.deployment import refused
from support.tables import table_with

from twincore.schemas import routes

MARCH, APRIL, JUNE = "2024-03-04T09:00:00Z", "2024-04-15T00:00:00Z", "2024-06-10T09:00:00Z"
MOVES = {
    "en": ("I live in Shanghai", "I moved to Beijing", "Shanghai", "Beijing", "Where do I live?"),
    "zh": ("我住在上海", "我搬到北京了", "上海", "北京", "我住在哪里？"),
}


def values(memory, **question):
    return [fact.value for fact in memory.facts(user_id="u", **question)]


def say(memory, text, when=None, **more):
    return memory.remember(text, user_id="u", occurred_at=when, **more)


@pytest.mark.parametrize("language", MOVES)
@pytest.mark.parametrize("step", [1, -1])
def test_a_move_closes_the_old_home_in_either_order_of_arrival(site, memory, language, step):
    first, second, old, new, question = MOVES[language]
    said = {t: say(memory, t, when).id for t, when in [(first, MARCH), (second, JUNE)][::step]}

    assert values(memory) == [new]
    assert values(memory, as_of=APRIL) == [old]
    assert values(memory, as_of="2024-01-01") == []
    closed, current = memory.facts(user_id="u", history=True)
    assert closed.valid_to == current.valid_from == datetime(2024, 6, 10, 9, tzinfo=UTC)
    assert (closed.sources, current.sources) == ([said[first]], [said[second]])
    assert memory.profile(user_id="u").text == f"user lives in: {new}"
    assert [hit.text for hit in memory.recall(question, user_id="u")] == [second, first]
    assert [hit.text for hit in memory.recall(question, user_id="u", limit=1)] == [second]
    assert memory.recall(f"{question} today 今天", user_id="u")[0].text == second
    assert memory.recall(old, user_id="u")[0].text == first

    memory.delete(said[second])
    assert values(memory) == values(memory, history=True) == [old]
    assert memory.facts(user_id="u")[0].valid_to is None
    site.restart()
    assert values(site.memory) == [old]
    site.assert_sound()


def test_every_order_of_arrival_gives_one_history(memory):
    told = [("Oslo", "2020"), ("Oslo", "2021"), ("Lima", "2022"), ("Oslo", "2023")]
    for n, order in enumerate(permutations(told)):
        for city, year in order:
            memory.add_fact("lives_in", city, user_id=f"u{n}", valid_from=f"{year}-01-01")
        history = memory.facts(user_id=f"u{n}", history=True)
        assert [(f.value, f.valid_from.year, f.valid_to and f.valid_to.year) for f in history] == [
            ("Oslo", 2020, 2022),
            ("Lima", 2022, 2023),
            ("Oslo", 2023, None),
        ]


def test_derived_records_are_logged_apart_and_come_only_on_request(site, memory):
    written = say(memory, "I'm Mia Chen, vegetarian. Your hotline is 415-555-0142")
    say(memory, "Nothing explicit here")

    assert len(memory.trail(action="write")) == 6
    for fact in memory.facts(user_id="u"):
        entries = memory.trail(memory_id=fact.id)
        assert [(e.action, e.log, e.rule) for e in entries] == [
            ("derive", log, "user-write") for log in ("operation", "semantic", "compliance")
        ]
    assert len(site.texts("u")) == len(memory.recall("diet", user_id="u")) == 2
    assert site.call(routes.SUBJECT, user_id="u").memories == 2
    assert memory.profile(user_id="u").text == "user name: <PERSON_1>\nuser diet: vegetarian"
    assert values(memory, reveal=True, purpose="care") == ["Mia Chen", "vegetarian"]
    export = memory.export("u")
    assert (export["count"], len(export["memories"]), len(export["records"])) == (2, 2, 2)
    assert export["profile"] == "user name: Mia Chen\nuser diet: vegetarian"
    assert export["facts"][0]["sources"] == [written.id]
    assert export["scenes"][0]["facts"] == [fact["id"] for fact in export["facts"]]
    assert {"facts", "profile", "reveal"} <= {read["action"] for read in export["reads"]}


def test_a_repeat_confirms_and_an_unconfirmed_fact_goes_stale(memory):
    first = say(memory, "I live in Oslo", MARCH)
    say(memory, "I'm allergic to peanuts", MARCH)
    again = say(memory, "I still live in Oslo.", "2025-01-20")

    (home,) = memory.facts(user_id="u", relation="lives_in")
    assert (home.valid_from.month, home.confirmed_at.month) == (3, 1)
    assert home.sources == [first.id, again.id]
    assert values(memory, stale_days=90) == ["peanuts"]
    memory.delete(home.id)
    assert values(memory, history=True) == ["peanuts"]
    assert memory.get(first.id).text == "I live in Oslo"


def test_several_values_stand_together_until_one_is_ended(memory):
    say(memory, "I love jazz", MARCH)
    say(memory, "I like hiking", MARCH)
    memory.add_fact("owns", "two bikes", user_id="u", valid_from=MARCH)
    assert values(memory) == ["jazz", "hiking", "two bikes"]
    ending = say(memory, "I don't like jazz anymore", JUNE)
    memory.add_fact("owns", "Two  bikes", user_id="u", valid_to=JUNE)
    assert values(memory) == ["hiking"]
    assert values(memory, as_of=APRIL) == ["jazz", "hiking", "two bikes"]
    assert memory.recall("What music do I like?", user_id="u", limit=2)[0].text != "I love jazz"
    memory.delete(ending.id)
    assert values(memory) == ["jazz", "hiking"]


def test_neighbours_are_found_two_hops_out_and_pages_join_up(memory):
    memory.add_fact("sister", "Omar Haddad", user_id="u")
    memory.add_fact("works_at", "the zoo", subject="Omar Haddad", user_id="u")
    memory.add_fact("opens_at", "nine", subject="The Zoo", user_id="u")

    def near(entity, hops):
        return [fact.relation for fact in memory.facts(user_id="u", entity=entity, hops=hops)]

    assert near("user", 1) == ["sister"]
    assert near("user", 2) == near("Omar Haddad", 1) == near("<PERSON_1>", 1)
    assert near("omar haddad", 2) == ["sister", "works_at", "opens_at"]
    assert near("Priya Nair", 2) == []
    page = memory.facts(user_id="u", limit=2)
    rest = memory.facts(user_id="u", limit=2, cursor=page.next)
    assert ([*page, *rest], rest.next) == (memory.facts(user_id="u").items, None)


def test_a_callers_fact_is_guarded_and_routed(site, memory):
    assert memory.add_fact("password", "hunter2!x", user_id="u").value == "<SECRET>"
    assert memory.add_fact("phone", "415-555-0142", user_id="u").value == "<PHONE_NUMBER_1>"
    others = memory.remember("Hello", user_id="other")
    with refused("invalid"):
        memory.add_fact("likes", "tea", user_id="u", sources=[others.id])
    with refused("invalid"):
        memory.add_fact("likes", "tea")
    with refused("invalid"):
        memory.add_fact("call_415-555-0142", "tea", user_id="u")
    with refused("invalid"):
        memory.update(memory.facts(user_id="u")[0].id, "Another subject")
    rule = "{id: no-facts, when: {operation: write, kind: fact}, refuse: No facts.}"
    site.activate(table_with(rule))
    with refused("rule_refused"):
        memory.add_fact("likes", "tea", user_id="u")


def test_only_people_state_facts(memory):
    say(memory, "I live in Paris", speaker="assistant")
    say(memory, "I live in Rome", metadata={"role": "assistant"})
    say(memory, "I live in Bern", kind="document")
    say(memory, "I live in Oslo", speaker="Mia Chen")
    say(memory, "I live in Lima", speaker="Omar Haddad")
    shown = memory.profile(user_id="u", reveal=True, purpose="care").text
    assert shown == "Mia Chen lives in: Oslo\nOmar Haddad lives in: Lima"


def test_a_deleted_source_leaves_nothing_in_any_layer_or_history(site, memory):
    sick = say(memory, "My asthma is bad. I'm allergic to pollen", session_id="s")
    rows = say(memory, "I coach rowing", session_id="s")
    memory.add_fact("condition", "asthma", user_id="u", sources=[sick.id])
    memory.add_fact("coaches", "rowing", user_id="u", sources=[rows.id])

    def everything():
        answers = [
            memory.profile(user_id="u"),
            memory.facts(user_id="u", history=True),
            memory.scenes(user_id="u"),
            memory.context("health", user_id="u", session_id="s", budget=2000),
            memory.trail(limit=1000),
        ]
        return [*(answer.model_dump_json() for answer in answers), str(memory.export("u"))]

    assert all("asthma" in one and "rowing" in one for one in everything())
    memory.delete(sick.id)
    assert all("rowing" in one for one in everything())
    assert not any("asthma" in one or "pollen" in one for one in everything())
    site.assert_sound()


@pytest.mark.parametrize("held", [False, True])
def test_a_correction_replaces_what_was_derived(site, memory, held):
    written = say(memory, "I live in Oslo", MARCH)
    stated = memory.add_fact("climate", "cold", user_id="u", sources=[written.id])
    hold = held and site.call(routes.HOLD, user_id="u", reason="A dispute")

    memory.update(written.id, pinned=True)
    memory.update(written.id, occurred_at=JUNE)
    assert values(memory) == ["cold", "Oslo"]
    assert values(memory, as_of=APRIL) == ["cold"]
    memory.update(written.id, "I live in Lima")
    site.run_jobs()
    assert values(memory, history=True) == ["Lima"]
    assert bool(memory.trail(memory_id=stated.id, log="semantic")[0].body) == held
    site.assert_sound()
    if hold:
        site.call(routes.RELEASE, id=hold.id)
        site.run_jobs()
        assert memory.trail(memory_id=stated.id, log="semantic")[0].body is None


def test_facts_expire_with_their_source(site, memory):
    say(memory, "I live in Oslo", MARCH)
    say(memory, "I moved to Lima", JUNE, ttl_seconds=60)
    (fact,) = memory.facts(user_id="u")
    site.clock.advance(seconds=60)
    assert values(memory, history=True) == ["Oslo"]
    with refused("not_found"):
        memory.get(fact.id)
    site.run_jobs()
    assert [e.body for e in memory.trail(memory_id=fact.id, action="derive", log="semantic")] == [
        None
    ]
    site.clock.advance(days=90)
    site.run_jobs()
    assert site.sql("SELECT count(*) FROM memories WHERE state='live'") == [(0,)]
    site.assert_sound()


def test_limits_on_a_source_hold_for_its_facts(site, memory):
    canteen, officer = site.agent("canteen"), site.as_key(site.key("officer"))
    say(memory, "I live in Oslo", MARCH)
    moved = say(memory, "I moved to Lima", JUNE, purpose="ads")
    (fact,) = canteen.facts(user_id="u")

    memory.update(moved.id, editors=["payroll"])
    with refused("not_an_editor"):
        canteen.delete(fact.id)
    memory.update(moved.id, readers=["payroll"])
    assert values(canteen, history=True) == ["Oslo"]
    assert [hit.text for hit in canteen.recall("Where do I live?", user_id="u")] == [
        "I live in Oslo"
    ]
    assert "Lima" not in canteen.scenes(user_id="u").model_dump_json()
    with refused("not_found"):
        canteen.get(fact.id)
    assert values(site.agent("payroll")) == ["Lima"]

    site.request("withdrawal", "u", purpose="ads")
    assert values(memory, history=True) == ["Oslo"]
    memory.set_block("human", "Likes tea", user_id="u")
    site.request("restriction", "u")
    with refused("restricted"):
        memory.set_block("human", "And cake", user_id="u", append=True)
    assert values(memory) == memory.scenes(user_id="u").items == []
    assert memory.context("home", user_id="u", budget=500).text == ""
    assert values(officer) == ["Lima"]
    with refused("restricted"):
        memory.add_fact("likes", "tea", user_id="u")
    with refused("reveal_not_granted"):
        canteen.facts(user_id="u", reveal=True, purpose="care")


def test_recall_keeps_a_message_that_is_wanted_for_something_else(memory):
    cat = say(memory, "I live in Oslo, and the vet says that my cat needs an operation", MARCH)
    moved = say(memory, "I moved to Lima", JUNE)
    assert memory.recall("What does the cat need?", user_id="u")[0].id == cat.id
    assert memory.recall("Which city do I live in?", user_id="u")[0].id == moved.id


def test_scenes_part_at_a_pause_and_cite_their_messages(memory):
    morning = ["Good morning!", "I moved to Lima.", "The flat in Lima has no heating."]
    ids = [say(memory, t, f"2024-06-10T09:0{n}", session_id="s").id for n, t in enumerate(morning)]
    late = say(memory, "Book a table for two.", "2024-06-10T19:00", session_id="s")
    say(memory, "Elsewhere", "2024-06-11", session_id="t")

    first, second = memory.scenes(user_id="u", session_id="s")
    (fact,) = memory.facts(user_id="u")
    assert (first.sources, second.sources) == (ids, [late.id])
    assert (first.facts, fact.scenes) == ([fact.id], [first.id])
    assert "no heating" in first.summary
    assert len(memory.scenes(user_id="u")) == 3


def test_fsck_restores_the_link_that_a_deletion_follows(site, memory):
    written = say(memory, "I live in Oslo")
    site.sql("DELETE FROM sources")
    (fault,) = site.call(routes.FSCK, repair=True).faults
    assert "other sources" in fault.problem
    memory.delete(written.id)
    assert site.sql("SELECT count(*) FROM memories WHERE state='live'") == [(0,)]
    site.assert_sound()


@pytest.mark.parametrize(
    ("relation", "value", "stored"),
    [
        ("allergic_to", "青霉素", "青霉素"),
        ("likes", "围棋", "围棋"),
        ("lives_in", "Leeds", "Leeds"),
        ("lives_in", "12 Baker Street, flat 3", "<STREET_ADDRESS_1>"),
        ("likes", "Mia Chen", "<PERSON_1>"),
    ],
)
def test_a_value_is_judged_as_it_would_be_in_a_sentence(memory, relation, value, stored):
    assert memory.add_fact(relation, value, user_id="u1").value == stored
    assert memory.facts(user_id="u1", reveal=True, purpose="test")[0].value == value
