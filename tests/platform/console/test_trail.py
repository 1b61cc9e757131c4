"""The overview and the trail say only what they have checked."""

import csv
import io
import json
from dataclasses import replace

import pytest
from support.deployment import refused
from support.tables import table_with

import twincore_audit
from twincore.operations.audit import watch
from twincore.schemas import routes


def test_a_check_from_before_a_start_gives_no_assurance(site, visitor):
    key = site.key("officer")
    with site.serving() as url:
        assert "The ledger verifies" in visitor(key, url).checked()
    # As if the process had died during the next check.
    watch.update(site.service, lambda check: replace(check, beat=site.clock().timestamp()))
    site.restart()
    assert site.call(routes.VERIFICATION).verdict is None
    with site.serving() as url:
        assert "The ledger verifies" in visitor(key, url).checked()


def test_the_overview_is_red_at_the_first_sign(site, officer):
    written = site.memory.remember("I like rowing.", user_id="mia")
    assert "The ledger verifies" in officer.checked()
    ((body,),) = site.sql("SELECT sealed FROM bodies WHERE idx = ?", written.audit[1])
    site.sql("UPDATE bodies SET sealed = ? WHERE idx = ?", body[::-1], written.audit[1])
    with refused("ledger_tampered"):
        site.memory.get(written.id)
    officer.open("")
    assert "card ledger broken" in officer.page.text and "The ledger verifies" not in officer.text
    assert "The ledger does not verify" in officer.checked()

    site.sql("UPDATE bodies SET sealed = ? WHERE idx = ?", body, written.audit[1])
    officer.send("verify")
    assert "The ledger verifies" in officer.checked()


@pytest.mark.both_modes
def test_a_body_that_is_gone_names_its_entry_or_warns(site, officer):
    deleted, erased, lost = (site.memory.remember("I row.", user_id=u) for u in ("a", "b", "c"))
    site.memory.delete(deleted.id)
    site.memory.erase("b")
    for written, action in ((deleted, "delete"), (erased, "erase")):
        (cover,) = site.memory.trail(action=action, log="operation")
        text = officer.open(f"/trail?memory={written.id}")
        assert f"erasure in entry #{cover.index}." in text and "missing" not in text
    assert "The ledger verifies" in officer.checked()

    site.sql("DELETE FROM bodies WHERE idx = ?", lost.audit[1])
    text = officer.open(f"/trail?memory={lost.id}&action=write")
    assert "Content missing" in text and "Proof holds" not in text and "Destroyed" not in text
    assert "The ledger does not verify" in officer.checked()


def test_a_users_trail_csv_and_bundle_have_the_reads_that_who_read_it_lists(site, officer):
    site.memory.remember("Gate 4 is shut.", user_id="mia")
    site.memory.remember("Gate 5 is shut.", user_id="wei")
    site.as_key(site.key("officer", name="Other")).trail(user_id="wei")
    site.as_key(site.key("officer", name="Nosy")).trail(user_id="mia")
    path = officer.find("mia")
    assert "Nosy" in officer.open(f"{path}/reads") and "Other" not in officer.text
    text = officer.open(f"{path}/trail?action=audit")
    assert "Read in the trail Nosy" in text and "Other" not in text
    rows = csv.DictReader(io.StringIO(officer.post("csv").content.decode("utf-8-sig")))
    bundle = officer.post("bundle").content
    keys = map(twincore_audit.VerifierKey.parse, officer.post("key").text.split())
    assert [row["actor_name"] for row in rows] == ["Nosy"]
    assert twincore_audit.verify_bundle(bundle, list(keys)) == 1, json.loads(bundle)
    assert "twincore audit verify --bundle" in text
    text = officer.open(f"{path}/trail?hide=1")
    assert "Write operator" in text and "Nosy" not in text and "List Priya" not in text


def test_the_charts_count_requests_and_note_an_erasure(site, officer):
    for text in ("I live in Lisbon.", "I am vegan.", "Write to mia@example.com"):
        site.memory.remember(text, user_id="mia")
    for query in ("home", "diet"):
        site.memory.recall(query, user_id="mia")
    assert "User core 5 " in officer.open("?charts=1") and "erased" not in officer.text
    site.memory.erase("mia")
    assert "since been erased are left out" in officer.open("?charts=1")
    assert "Nothing was masked" not in officer.text


def test_the_first_overview_says_what_to_do(officer):
    text = officer.open("")
    assert "No memory has been written yet" in text and "No open requests" not in text


def test_a_keys_entries_name_it(site, officer):
    site.call(routes.REVOKE, id=site.call(routes.NEW_KEY, name="old-bot", roles=["agent"]).id)
    assert "Key revoked operator The key of old-bot" in officer.open("/trail")


@pytest.mark.both_modes
def test_ids_are_found_as_they_are_shown(site, officer, visitor):
    site.agent(name="Booker").remember("I row.", user_id="mia")
    site.agent(tenant="shop").remember("I ski.", user_id="mia")
    (entry,) = site.memory.trail(user_id="mia", action="write", log="operation")
    site.memory.erase("mia")
    auditor = visitor(site.key("auditor"))
    searches = ({"subject": entry.subject[:8]}, {"actor": entry.actor[:8]}, {"tenant": "shop"})
    for search in (*searches, {"tenant": entry.tenant[:8]}):
        text = auditor.send("search", to="/trail", action="write", **search)
        assert text.count("Proof holds") == 1, search
    assert "Write Booker" in officer.send("search", to="/trail", subject=entry.subject[:8])
    assert "No entry belongs" in officer.send("search", 404, to="/trail", tenant="shop")


def test_a_csv_is_whole_or_refused_first(site, visitor, monkeypatch):
    site.call(routes.BATCH, items=[{"text": f"Gate {n} is shut."} for n in range(4)])
    someone = visitor(site.key("officer", rate_per_minute=9))
    someone.open("/trail?action=erase")
    site.clock.advance(minutes=5)
    monkeypatch.setattr("twincore.operations.audit.selecting._BATCH", 5)
    answers = [someone.post("csv", to="/trail?action=write") for _ in range(10)]
    assert [answer.text.count("\n") for answer in answers[:-1]] == [13] * 9
    assert answers[-1].status_code == 429 and "limited to 9" in answers[-1].text


def test_a_search_outlasts_a_sign_in_and_an_old_tab_signs_out(site, visitor):
    site.memory.remember("I like rowing.", user_id="mia")
    someone = visitor(key := site.key("officer"))
    search, old = f"{someone.find('mia')}/trail?action=write", someone.csrf
    site.clock.advance(hours=9)
    someone.open(search)
    assert "I like rowing." in someone.send("sign-in", key=key)
    assert someone.page.url.params["action"] == "write"
    someone.open("?path=1&self=2")
    assert "You are signed out" in someone.send("sign-out", to="/sign-out", csrf=old)
    assert "You are signed out" in someone.send("sign-out", to="/sign-out", csrf=old)


def test_the_keys_page_makes_rotates_and_revokes(site, visitor):
    admin = visitor(site.key("admin"))
    admin.open("/keys")
    assert "Tick at least one role" in admin.send("create", 422, name="bot")
    admin.send("create", name="bot", days="2", roles="support", **{"role.agent": "on"})
    assert "agent, support 2025-01-31 No use recorded Active until 2025-02-02" in admin.text
    first = admin.text.partition("The new key for bot ")[2].split()[0]
    site.as_key(first).list(user_id="mia")
    second = admin.send("rotate", id=site.call(routes.KEYS)[-1].id).partition("bot ")[2].split()[0]
    assert second not in admin.open("/keys")
    with refused("key_revoked"):
        site.as_key(first).list(user_id="mia")
    site.as_key(second).list(user_id="mia")
    assert "signed in with this key" in admin.send("revoke", 422, id=site.call(routes.KEYS)[0].id)
    assert "The key is revoked" in admin.send("revoke", id=site.call(routes.KEYS)[-1].id)
    with refused("key_revoked"):
        site.as_key(second).list(user_id="mia")


@pytest.mark.both_modes
def test_a_keys_last_use_outlasts_a_restart(site):
    agent = site.agent()
    site.clock.advance(hours=1)
    agent.list(user_id="mia")
    site.restart()
    assert site.call(routes.KEYS)[0].last_used_at == site.clock()


@pytest.mark.parametrize("action", ["write", "rules.propose", "rules.approve"])
def test_the_overview_is_red_whichever_row_is_unreadable(site, visitor, action):
    site.memory.remember("I like rowing.", user_id="mia")
    site.activate(table_with())
    key, (entry,) = site.key("officer"), site.memory.trail(action=action, log="operation")
    site.allow_updates("entries")
    site.sql("UPDATE entries SET leaf = ? WHERE idx = ?", b"edited", entry.index)
    assert "The ledger does not verify" in visitor(key).checked()


def test_an_edited_key_turns_the_overview_red(site, officer):
    key = site.call(routes.NEW_KEY, name="bot", roles=["agent"])
    assert "The ledger verifies" in officer.checked()
    site.sql("UPDATE api_keys SET rights = ? WHERE id = ?", bytes(60), key.id)
    with refused("key_damaged"):
        site.call(routes.LIST, key.key)
    assert "Stored data failed a check" in officer.checked()


def test_a_lost_read_of_one_user_does_not_close_anothers_trail(site, officer):
    for user in ("mia", "wei"):
        site.memory.remember("Gate 4 is shut.", user_id=user)
    site.memory.trail(user_id="wei")
    site.sql("DELETE FROM bodies WHERE idx = ?", site.size() - 1)
    assert "Content missing" in officer.open(officer.find("mia") + "/trail")


def test_a_new_secret_is_shown_though_the_rate_then_runs_out(site, visitor):
    bot, admin = (
        site.call(routes.NEW_KEY, name="bot", roles=["agent"]),
        site.key("admin", rate_per_minute=2),
    )
    assert "The new key for bot twc_" in visitor(admin).send("rotate", 429, to="/keys", id=bot.id)


def test_a_trail_with_a_hidden_write_does_not_look_clean(site, officer):
    written, _ = (site.memory.remember(text, user_id="mia") for text in ("Gate 4.", "Gate 5."))
    site.allow_updates("entries")
    site.sql("UPDATE entries SET subject = NULL WHERE memory = ?", written.id)
    officer.send("verify")
    officer.checked()
    assert "may lack entries" in officer.open(officer.find("mia") + "/trail")
