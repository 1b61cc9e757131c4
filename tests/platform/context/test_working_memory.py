"""Blocks, state, steps and checkpoints: the records that no core holds."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.deployment import refused
from support.store_files import holds_text, vectors_in
from support.tables import table_with

from twincore import Twincore
from twincore.schemas import routes

HERE = {"user_id": "u", "session_id": "s"}
REVEAL = {"reveal": True, "purpose": "care"}


def test_a_block_is_edited_in_its_masked_form(site, memory):
    memory.set_block("human", "Mia Chen likes tea", user_id="u", limit=80)
    memory.set_block("human", "Her phone is 415-555-0142", user_id="u", append=True)
    memory.set_block("human", "coffee, says <PERSON_1>", user_id="u", replace="tea")

    (block,) = memory.blocks(user_id="u", **REVEAL)
    assert block.text == "Mia Chen likes coffee, says <PERSON_1>\nHer phone is 415-555-0142"
    assert (block.version, block.limit) == (3, 80)
    for probe in ("Mia", "415-5", "e"):
        with refused("no_single_match"):
            memory.set_block("human", "x", user_id="u", replace=probe)
    with refused("block_full"):
        memory.set_block("human", "and a great deal more", user_id="u", append=True)
    assert memory.blocks(user_id="u", **REVEAL).items == [block]
    assert site.actions(memory_id=block.id) == ["record", "revise", "revise"]
    memory.delete(block.id)
    assert not memory.blocks(user_id="u")
    site.assert_sound()


def test_an_edit_cannot_assemble_a_value_past_the_guard(memory):
    memory.set_block("notes", "Call 415-555-XXXX", user_id="u")
    assert memory.set_block("notes", "0142", user_id="u", replace="XXXX").text == (
        "Call <PHONE_NUMBER_1>"
    )


def test_concurrent_edits_are_all_kept(memory):
    with ThreadPoolExecutor(6) as pool:
        list(
            pool.map(lambda n: memory.set_block("log", f"{n}", user_id="u", append=True), range(6))
        )
    (block,) = memory.blocks(user_id="u")
    assert sorted(block.text.split()) == list("012345")


def test_a_limited_block_is_neither_read_nor_edited_by_others(site, memory):
    memory.set_block("pay", "Grade nine", user_id="u", readers=["payroll"])
    memory.set_block("pay", "Grade ten", user_id="u")
    canteen = site.agent("canteen")
    assert not canteen.blocks(user_id="u")
    assert canteen.context("pay", user_id="u", budget=500).text == ""
    with refused("not_a_reader"):
        canteen.set_block("pay", "x", user_id="u", append=True)


def test_each_task_has_a_chain_of_snapshots(site, memory):
    memory.set_state({"city": "Oslo", "phone": "415-555-0142"}, **HERE)
    memory.set_state({"nights": 2}, **HERE)
    memory.set_state({"city": None}, **HERE)
    memory.set_state({"order": 7}, task="refund", **HERE)

    page = memory.state(limit=2, **HERE, **REVEAL)
    assert [snapshot.variables for snapshot in page] == [
        {"phone": "415-555-0142", "nights": 2},
        {"city": "Oslo", "phone": "415-555-0142", "nights": 2},
    ]
    (oldest,) = memory.state(cursor=page.next, **HERE)
    assert (oldest.version, oldest.variables["phone"]) == (1, "<PHONE_NUMBER_1>")
    assert memory.state(task="refund", **HERE)[0].variables == {"order": 7}
    assert not memory.state(user_id="u", session_id="another")
    site.assert_sound()


def test_state_expires_when_idle_and_not_while_it_is_used(site, memory):
    first = memory.set_state({"city": "Oslo"}, **HERE)
    site.clock.advance(minutes=14)
    assert "Oslo" in memory.context("where?", budget=500, **HERE).text
    site.clock.advance(minutes=14)
    site.assert_sound()
    assert memory.state(**HERE)
    site.clock.advance(minutes=15)
    assert not memory.state(**HERE)
    assert memory.set_state({"nights": 1}, **HERE).variables == {"nights": 1}
    site.run_jobs()
    assert memory.trail(memory_id=first.id, log="semantic")[0].body is None


@pytest.mark.parametrize(
    ("opening", "inherit", "between", "inherits"),
    [
        ("Is my hotel in Oslo confirmed?", True, 2, True),
        ("我订的酒店确认了吗？", True, 0, True),
        ("Is my hotel in Oslo confirmed?", False, 0, False),
        ("Is my hotel in Oslo confirmed?", True, 3, False),
        ("How do I reset my router?", True, 0, False),
        (None, True, 0, False),
    ],
)
def test_state_is_inherited_only_on_request_and_on_topic(
    memory, opening, inherit, between, inherits
):
    old = memory.set_state({"hotel_booking": "Oslo", "nights": 2}, **HERE)
    for n in range(between):
        memory.remember("Hello there", user_id="u", session_id=f"between{n}")
    new = {"user_id": "u", "session_id": "new"}
    for text in (opening, "And the hotel in Oslo?") if opening else ():
        memory.remember(text, **new)

    snapshot = memory.set_state({"nights": 3}, inherit=inherit, **new)

    assert snapshot.variables == ({"hotel_booking": "Oslo"} if inherits else {}) | {"nights": 3}
    assert snapshot.inherited_from == (old.id if inherits else None)
    memory.delete(old.id)
    assert bool(memory.state(**new)) != inherits


def test_a_step_is_summarised_and_its_id_leads_back_to_the_output(site, memory):
    output = "test_one PASSED\n" * 40 + "mail mia@example.com\n==== 40 passed in 2s ====\n"
    running = memory.offload("", action="pytest -v", status="running", **HERE)
    step = memory.offload(output, action="pytest -v", replaces=running.id, **HERE)
    failed = memory.offload("No such file", action='cat "a"]; %%{x}%% <b>', status="failed", **HERE)

    assert step.summary == f"[step {running.id}, done] pytest -v: 42 lines, ending: 40 passed in 2s"
    assert memory.get(step.id, **REVEAL).text == output
    assert "<EMAIL_ADDRESS_1>" in memory.get(step.id).text
    steps = memory.steps(**HERE)
    assert steps.items == [step, failed]
    head, one, two = steps.map.splitlines()
    assert (head, step.id in one, two.count('"'), two.count("]")) == ("flowchart TD", True, 2, 1)
    assert "%%" not in two and "<" not in two
    assert site.texts("u") == memory.recall("passed", user_id="u").items == []
    with refused("invalid"):
        memory.offload("x", action="y", replaces=step.id, task="other", **HERE)
    site.assert_sound()


@pytest.mark.embedded_only("it decodes the cores' folders")
def test_no_record_reaches_a_core(site, memory):
    memory.remember("Hello there", user_id="u")
    before = vectors_in(site)
    memory.add_fact("likes", "tea", user_id="u")
    memory.set_block("human", "Likes tea", user_id="u")
    memory.set_state({"drink": "tea"}, **HERE)
    memory.offload("tea", action="order", **HERE)
    site.call(routes.PUT_AGENT_CHECKPOINTS, user_id="u", items=[{"path": ["t"], "data": "tea"}])
    site.service.reindex(None)
    assert len(vectors_in(site)) == len(before) == 1
    site.assert_sound()


@pytest.mark.both_modes
def test_every_verb_works_over_http_with_a_bound_key(site):
    key = site.key("agent", user_id="u")
    with site.serving() as url, Twincore.connect(url, key) as memory:
        memory.remember("I live in Oslo", session_id="s", anchor="constraint")
        memory.add_fact("likes", "tea", valid_from="2024-01-01", confidence=1)
        memory.set_block("persona", "Be brief")
        memory.set_state({"a": 1, "b": 2}, session_id="s")
        memory.set_state({"a": None}, session_id="s")
        memory.offload("ok", action="ping", session_id="s")
        assert memory.state(session_id="s")[0].variables == {"b": 2}
        lists = (memory.facts(), memory.scenes(), memory.blocks(), memory.steps(session_id="s"))
        assert [len(one) for one in lists] == [2, 1, 1, 1]
        assert "Oslo" in memory.profile().text
        assert "Be brief" in memory.context("hi", budget=900, session_id="s").text
        with refused("other_user"):
            memory.profile(user_id="other")


def test_checkpoints_come_back_exactly_and_show_nowhere_else(site, memory):
    key, secret = site.key("agent", "checkpointer"), "Mia Chen, 4111 1111 1111 1111"

    def put(*items):
        site.call(routes.PUT_AGENT_CHECKPOINTS, key, user_id="u", items=list(items))

    def under(*path, **more):
        return site.call(routes.AGENT_CHECKPOINTS, key, user_id="u", path=list(path), **more)

    put({"path": ["t", "", "1"], "data": "old"}, {"path": ["t", "", "1"], "data": secret})
    put({"path": ["t", "", "2"], "data": "two"}, {"path": ["other"], "data": "three"})
    put({"path": ["t", "", "2"], "data": "ignored", "overwrite": False})

    latest = under("t", limit=1)
    (first,) = under("t", cursor=latest.next)
    assert (latest[0].data, first.data, first.path) == ("two", secret, ["t", "", "1"])
    assert len(under()) == 3
    assert memory.trail(memory_id=first.id, log="compliance")[0].body["verdict"] == "unmasked"
    assert "4111 1111" not in memory.trail(limit=1000).model_dump_json()
    assert not holds_text(site, secret)
    exported = memory.export("u")["records"][0]
    assert (exported["data"], exported["earlier_versions"][0]["data"]) == (secret, "old")
    with refused("not_found"):
        memory.get(first.id)
    for lacking in (site.key("agent"), site.key("officer", "checkpointer")):
        with refused("role_required"):
            site.call(routes.DROP_AGENT_CHECKPOINTS, lacking, user_id="u", path=["t"])

    hold = site.call(routes.HOLD, user_id="u", reason="A dispute")
    with refused("held"):
        site.call(routes.DROP_AGENT_CHECKPOINTS, key, user_id="u", path=["t"])
    site.call(routes.RELEASE, id=hold.id)
    site.call(routes.DROP_AGENT_CHECKPOINTS, key, user_id="u", path=["t"])
    assert [one.data for one in under()] == ["three"]
    site.activate(table_with("{id: none, when: {kind: checkpoint}, refuse: No checkpoints.}"))
    with refused("rule_refused"):
        put({"path": ["t"], "data": "x"})
    site.assert_sound()
