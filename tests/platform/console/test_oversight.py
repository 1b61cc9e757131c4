"""The overview, the trail, the rules and the trial."""

import csv
import io
import re

import pytest
from support.deployment import refused
from support.tables import table_with, user_rule

import twincore_audit
from twincore.operations import dispatch
from twincore.schemas import routes


def test_the_overview_tells_when_the_ledger_stops_verifying(site, officer):
    written = site.memory.remember("I like rowing.", user_id="mia")
    assert "The ledger verifies" in officer.checked() and "None yet" in officer.text
    site.call(routes.PUBLISH)
    site.sql("DELETE FROM bodies WHERE idx = ?", written.audit[1])
    officer.send("verify")
    assert "The ledger does not verify" in officer.checked()
    assert f"entry {written.audit[1]}" in officer.text.lower()
    assert "2025-01-31 12:00, at" in officer.text


def test_the_charts_count_by_core_and_by_type(site, officer):
    assert "No activity in this period" in officer.open("?charts=1")
    site.memory.remember("Mail a@example.com or b@example.com.", user_id="mia")
    site.memory.recall("refunds")
    site.memory.recall("meals")
    text = officer.open("?charts=1&days=91")
    assert "User core 1 System core 2 Both cores 0" in text and "Email address 2" in text


def test_the_overview_gives_the_size_of_each_tier(site, officer):
    site.activate(table_with(user_rule(cold_after_days=1)))
    site.memory.remember_many({"text": text, "user_id": "idle"} for text in ("Tea.", "Rice."))
    site.clock.advance(days=1)
    site.run_jobs()
    site.clock.advance(days=-1)  # or the officer's session has ended
    assert re.search(r"Cold.*?Users: 1 · Memories: 2", officer.open("/"), re.DOTALL)
    assert "Idle days until cold" in officer.open("/rules")


def test_a_suspended_agent_is_shown_and_restored(site, officer):
    key = site.call(routes.NEW_KEY, name="prier", roles=["agent"])
    for _ in range(10):
        with refused("reveal_not_granted"):
            site.call(routes.LIST, key.key, user_id="mia", reveal=True, purpose="prying")
    with refused("key_suspended"):
        site.call(routes.LIST, key.key)
    assert "prier Stopped after" in officer.open("")
    assert "Stopped after" not in officer.send("restore", key=key.id)
    assert site.call(routes.LIST, key.key).items == []


def test_a_write_shows_its_three_logs_its_rule_and_who_approved_it(site, officer):
    site.activate(
        table_with(
            "{id: brief, when: {operation: write, role: agent, user: true, pii: any}, core: user}"
        )
    )
    site.agent(name="Booker").remember("Call 415-555-0142.", user_id="mia")
    site.agent(name="Other").remember("I like rowing.", user_id="mia")
    officer.open("/trail")
    text = officer.send(
        "search", user_id="mia", actor="booker", action="write", **{"from": "2025-01-31"}
    )
    assert re.search("Operation log.*Semantic log.*<PHONE_NUMBER_1>.*Compliance log", text)
    assert "Rule brief · Table version 2 · proposed by operator, approved by reviewer" in text
    assert text.count("Proof holds") == 1
    assert not re.search("mia|ooker", str(officer.page.url))
    assert "No entry was made by" in officer.send("search", 404, to="/trail", actor="nobody")


def test_a_page_of_the_trail_never_splits_a_write(site, officer):
    site.call(routes.BATCH, items=[{"text": f"Gate {n} is shut."} for n in range(16)])
    site.memory.recall("gate")
    text = officer.open("/trail")
    text += officer.open(officer.links("before=")[0])
    assert text.count("Write operator") == text.count("Compliance log") == 16


def test_the_trail_is_not_shown_from_an_edited_tree(site, officer):
    site.call(routes.BATCH, items=[{"text": f"Gate {n} is shut."} for n in range(16)])
    site.allow_updates("nodes")
    site.sql("UPDATE nodes SET hash = ?", bytes(32))
    assert "failed a check" in officer.open("/trail", 503)


def test_the_console_checks_each_proof_itself(site, officer, monkeypatch):
    site.memory.remember("I like rowing.", user_id="mia")
    honest = dispatch.HANDLERS[routes.INCLUSION]

    def cut_short(*asked):
        answer = honest(*asked)
        return answer.model_copy(update={"proof": answer.proof[:-1]})

    monkeypatch.setitem(dispatch.HANDLERS, routes.INCLUSION, cut_short)
    assert "Proof fails" in officer.open("/trail") and "Proof holds" not in officer.text


def test_the_search_downloads_as_csv_and_as_a_bundle(site, officer):
    site.agent(name="=1+1").remember("我喜欢划船。", user_id="mia")
    site.memory.remember("I like rowing.", user_id="wei")
    officer.open(officer.find("mia") + "/trail?action=write")
    rows = list(csv.DictReader(io.StringIO(officer.post("csv").content.decode("utf-8-sig"))))
    assert [row["log"] for row in rows] == ["operation", "semantic", "compliance"]
    assert rows[0]["actor_name"] == "'=1+1" and "划船" in rows[1]["body"]
    keys = [key for key, _ in site.store.verifier_keys]
    assert twincore_audit.verify_bundle(officer.post("bundle").content, keys) == 3


def test_an_auditor_sees_headers_and_no_content(site, visitor):
    site.agent(name="Booker").remember("I like rowing.", user_id="mia")
    text = visitor(site.key("auditor")).open("/trail")
    assert "headers only" in text and not re.search("rowing|Booker", text)


OFFICERS_OWN = ("/users", "/find", "/requests", "/breach", "/papers")


@pytest.mark.parametrize(
    ("role", "allowed"),
    [
        ("officer", {*OFFICERS_OWN, "/trail", "/rules", "/try"}),
        ("reviewer", {"/rules", "/try"}),
        ("auditor", {"/trail", "/rules"}),
        ("admin", {"/keys"}),
    ],
)
def test_each_role_is_offered_what_it_may_open(site, visitor, role, allowed):
    someone = visitor(site.key(role))
    assert set(someone.links(r"^/\w+$")) == allowed
    for path in (*OFFICERS_OWN, "/trail", "/rules", "/try", "/keys"):
        someone.open(path, 200 if path in allowed else 403)


def test_the_service_refuses_a_form_that_the_page_did_not_offer(site, visitor):
    site.memory.remember("I like rowing.", user_id="mia")
    reader = visitor(site.key("officer", read_only=True))
    assert "Erase for good" not in reader.open(reader.find("mia") + "/erase")
    assert "read-only" in reader.send("erase", 403, confirm="mia")
    author = visitor(site.key("reviewer"))
    author.send("propose", to="/rules/new", table=table_with(), reason="Tidy.")
    author.send("approve", 403)
    author.send("activate", 409)
    reader.send("approve", 403, to=author.path)
    assert site.texts("mia") and site.call(routes.RULES).version == 1


def test_a_rollback_is_a_proposal_and_can_be_rejected(site, visitor):
    site.activate(table_with("{id: shut, when: {purpose: ads}, refuse: No ads.}"))
    with refused("rule_refused"):
        site.memory.recall("hello", purpose="ads")
    reviewer = visitor(site.key("reviewer", name="Tom"))
    reviewer.open("/rules/versions/1")
    text = reviewer.send("roll-back", reason="Too strict.")
    assert "Rule shut is removed" in text and "refused shut system core system-recall 1" in text
    assert "Still needed. Rejected" in reviewer.send("reject", comment="Still needed.")
    assert site.call(routes.RULES).version == 2


def test_a_proposal_shows_what_it_would_destroy_and_asks_before_it_does(site, visitor):
    for user in ("mia", "bo"):
        site.memory.remember("I like rowing.", user_id=user)
    site.memory.place_hold("bo", "A claim")
    site.clock.advance(days=40)
    table = site.memory.rules().table.replace("retention_days: 90", "retention_days: 30")
    tom, lin = (visitor(site.key("reviewer", name=name)) for name in ("Tom", "Lin"))
    text = tom.send("propose", to="/rules/new", table=table, reason="Less.", apply_to_stored="on")
    assert "Expire sooner 2 Destroyed at once 1 Kept by a hold or restriction 1" in text
    text = lin.open(f"{tom.path}?lang=zh")
    assert "立即销毁 1" in text and "适用于该规则已存储的数据" in text
    lin.send("approve")
    assert "路由表尚未启用" in lin.send("activate", 422) and site.texts("mia")
    assert "适用于已存记忆" in lin.send("activate", sure="on") and site.texts("mia") == []


def test_the_trail_does_not_call_a_write_that_keeps_values_clean(site, officer):
    site.call(routes.WRITE, text="Call 415-555-0142.", kind="published")
    assert "Verdict Kept in clear" in officer.open("/trail")


def test_the_trail_names_a_language_that_the_guard_does_not_cover(site, officer):
    site.memory.remember("Zapomniałem hasła do konta i nie mogę się zalogować.", user_id="ola")
    assert "Language not covered pl" in officer.open("/trail")


def test_trying_a_message_stores_nothing(site, officer):
    site.activate(table_with("{id: shut, when: {purpose: ads}, refuse: No ads.}"))
    before = site.size()
    text = officer.send("try", to="/try", text="🙂 Call 415-555-0142 today.")
    assert "🙂 Call 415-555-0142 Phone number today." in text
    assert "<PHONE_NUMBER_1>" in text and "Rule user-write" in text
    text = officer.send("try", text="Hello", operation="recall", about="nobody", purpose="ads")
    assert "Decision Refused Rule shut Reason No ads." in text
    assert "not covered" not in text
    text = officer.send("try", text="Zapomniałem hasła do konta i nie mogę się zalogować.")
    assert "Language not covered pl" in text
    text = officer.send("try", text="Call 415-555-0142.", about="nobody", kind="published")
    assert "Kept in clear Phone number" in text
    assert "Kept in clear: Name, Account handle" in officer.open("/rules")
    assert site.size() == before
    assert site.sql("SELECT * FROM subjects", database="keys") == []
