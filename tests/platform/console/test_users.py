import html
import re

import pytest
from support.deployment import refused
from support.tables import table_with

from twincore.schemas import routes

SAID = "I'm Mia Chen, and my number is 415-555-0142."


@pytest.fixture
def mia(site, officer):
    site.memory.remember(SAID, user_id="mia", purpose="booking")
    return officer.find("mia")


def test_memories_are_masked_until_revealed_for_a_purpose(site, officer, mia):
    assert "<PHONE_NUMBER_1>" in officer.text and "0142" not in officer.page.text
    assert "555-0142" not in officer.open(officer.links("/memories/")[0])
    assert "555-0142" not in officer.send("reveal", 422, purpose=" ")
    assert SAID in officer.send("reveal", purpose="complaint")
    (entry,) = site.memory.trail(action="reveal")
    assert (entry.actor_name, entry.body["purpose"]) == ("Priya", "complaint")


def test_revealing_needs_the_grant(site, mia, visitor):
    plain = visitor(site.key("officer"))
    plain.find("mia")
    assert "Your key may not reveal" in plain.open(plain.links("/memories/")[0])
    assert "555-0142" not in plain.send("reveal", 403, purpose="complaint")


def test_a_memory_is_corrected_and_deleted(site, officer, mia):
    officer.open(officer.links("/memories/")[0])
    assert "is corrected" in officer.send("correct", text="Call 415-555-0199.\r\nNot at night.")
    assert site.texts("mia") == ["Call <PHONE_NUMBER_2>.\nNot at night."]
    assert "No memories" in officer.send("delete")
    assert "Destroyed by the deletion" in officer.open(f"{mia}/trail")


def test_a_correction_starts_from_the_masked_text_and_keeps_its_values(site, officer, mia):
    officer.open(officer.links("/memories/")[0])
    offered = html.unescape(re.search(r"<textarea[^>]*>([^<]*)", officer.page.text)[1]).strip()
    officer.send("correct", text=offered.replace("my number", "my new number"))
    assert SAID.replace("my number", "my new number") in officer.send("reveal", purpose="check")


def test_one_users_page_does_not_reach_anothers_memory(site, officer, mia):
    other = site.memory.remember("I like rowing.", user_id="wei").id
    officer.open(f"{mia}/memories/{other}", 404)
    officer.send("delete", 404)
    officer.send("correct", 404, text="Changed.")
    assert site.texts("wei") == ["I like rowing."]


def test_a_page_opens_only_after_a_look_up_in_the_same_tenant(site, mia, visitor):
    assert "look the user up" in visitor(site.key("officer")).open(mia, 404)
    stranger = visitor(site.key("officer", tenant="other"))
    stranger.open("/users")
    assert "No data is stored" in stranger.send("find", 404, user_id="mia")
    assert "No entry matches" in stranger.open(f"/trail?subject={mia.rpartition('/')[2]}")


def test_ids_are_exact_but_a_pasted_blank_is_forgiven(site, officer, mia):
    assert officer.find(" mia\t") == mia
    site.memory.remember("I like rowing.", user_id="mia ")
    assert officer.find("mia ") != mia
    assert "rowing" not in officer.open(mia)


def test_memories_come_in_pages(site, officer):
    notes = [{"user_id": "mia", "text": f"I saw {n} herons."} for n in range(26)]
    site.call(routes.BATCH, items=notes)
    officer.find("mia")
    first = officer.links("/memories/")
    officer.open(officer.links("after=")[0])
    assert len({*first, *officer.links("/memories/")}) == 26 and len(first) == 25


def test_the_profile_is_current_and_the_facts_keep_their_history(site, officer):
    site.memory.remember("I live in Shanghai.", user_id="mia")
    site.clock.advance(hours=1)
    site.memory.remember("I moved to Beijing.", user_id="mia")
    site.call(routes.SET_BLOCK, user_id="mia", name="notes", text="Prefers short answers.")
    profile, facts = officer.open(officer.find("mia") + "/facts").split("Every fact")
    assert "Lives in Beijing" in profile and "Shanghai" not in profile
    assert "Lives in Shanghai" in facts and "Prefers short answers." in facts
    opened = [officer.open(link) for link in officer.links("/memories/")]
    assert any("I moved to Beijing." in text for text in opened)


def test_the_other_tabs_work_when_the_table_refuses_the_read(site, officer, mia):
    rule = "{id: shut, when: {operation: recall, role: officer}, refuse: Not for officers.}"
    site.activate(table_with(rule))
    for tab in ("", "/facts"):
        assert "Not for officers." in officer.open(mia + tab, 403)
        assert f"{mia}/erase" in officer.links()


def test_reading_a_memory_in_the_trail_counts_as_a_read(site, officer, mia, visitor):
    visitor(site.key("officer", name="Onlooker")).open("/trail")
    assert "Onlooker Read in the trail" in officer.open(f"{mia}/reads")
    assert "Nobody read" in officer.open(f"{mia}/reads?period=last-month")


def test_who_read_it_and_the_trail_show_the_types_revealed(site, officer, mia):
    agent = site.agent(name="Mailer", reveal=True)
    agent.unmask("Ring <PHONE_NUMBER_1>", user_id="mia", purpose="callback")
    assert "Mailer 1 1 Phone number callback" in officer.open(f"{mia}/reads")
    assert "Types of value Phone number" in officer.open(f"{mia}/trail")


def test_who_read_it_and_the_trail_show_a_sending(site, officer, mia):
    body = {"input": "Ring me on 415-555-0142"}
    sending = {"user_id": "mia", "api": "responses", "body": body, "upstream": "llm.example:8000"}
    site.call(routes.GATEWAY_SEND, site.key("agent", name="Chat"), **sending)
    assert "Chat Sent to a model llm.example:8000" in officer.open(f"{mia}/reads")
    assert "Upstream llm.example:8000" in officer.open(f"{mia}/trail")


def test_consent_and_restriction_bind_agents(site, officer, mia):
    agent = site.agent()
    officer.open(f"{mia}/rights")
    officer.send("withdrawal", purpose="offers")
    assert "Consent withdrawn: offers" in officer.open(f"{mia}/rights")
    with refused("no_consent"):
        agent.recall("number", user_id="mia", purpose="offers")
    officer.send("consent", purpose="offers")
    officer.open(f"{mia}/rights")
    assert agent.recall("number", user_id="mia", purpose="offers")
    assert "Lift the restriction" in officer.send("restriction")
    assert not agent.recall("number", user_id="mia")
    assert "<PHONE_NUMBER_1>" in officer.open(mia)
    officer.send("lift_restriction", to=f"{mia}/rights")
    assert agent.recall("number", user_id="mia")


def test_releasing_the_hold_that_an_erasure_waits_for_needs_the_typed_id(site, officer, mia):
    officer.send("hold", to=f"{mia}/rights", reason="A dispute.")
    assert "On hold" in officer.send("erase", to=f"{mia}/erase", confirm="mia")
    (hold,) = site.call(routes.SUBJECT, user_id="mia").holds
    assert "erases the user at once" in officer.open(f"{mia}/rights")
    officer.send("release", 422, hold=hold.id)
    assert "The user is erased" in officer.send("release", hold=hold.id, confirm="mia")
    officer.open(mia, 404)


def test_an_export_is_made_only_when_downloaded(site, officer, mia):
    officer.send("export", to=f"{mia}/rights")
    assert "export" not in site.actions()
    answer = officer.post("export")
    assert [memory["text"] for memory in answer.json()["memories"]] == [SAID]
    assert "mia" not in answer.headers["content-disposition"]
    assert site.actions().count("export") == 1


@pytest.mark.both_modes
def test_a_request_is_recorded_extended_and_carried_out(site, officer, mia):
    officer.open("/requests")
    assert "future" in officer.send(
        "record", 422, type="erasure", user_id="mia", received="2026-01-01"
    )
    text = officer.send("record", type="erasure", user_id="mia", received="2025-01-03", block="on")
    request = officer.path
    assert "3 days left" in text and "3 days left" in officer.open("")
    assert "2025-04-03" in officer.send("extend", to=request, reason="Many systems.")
    officer.open(f"{request}/receipt", 404)
    officer.send("complete", 422, to=request, confirm="wei")
    assert site.texts("mia")
    officer.send("complete", confirm="mia")
    assert "never be stored again" in officer.open(f"{request}/receipt")
    assert "不再存储" in officer.open(f"{request}/receipt?lang=zh")
    assert '<span lang="en">' not in officer.page.text
    assert "证明有效" in officer.open("/trail") and "证明无效" not in officer.text


def test_an_overdue_request_is_flagged_and_can_be_refused(officer, mia):
    officer.send("record", to="/requests", type="access", user_id="mia", received="2024-12-01")
    assert "Overdue" in officer.text and "Extend" not in officer.text
    assert "Refused because No proof." in officer.send("refuse", reason="No proof.")
    assert "Answered late" in officer.open("/requests")


def test_an_edited_receipt_is_not_printed(site, officer, mia):
    officer.send("erase", to=f"{mia}/erase", confirm="mia")
    site.sql("UPDATE requests SET receipt = replace(receipt, '2025-01-31', '2025-01-01')")
    assert "Do not send it" in officer.open(f"{officer.path}/receipt", 422)
