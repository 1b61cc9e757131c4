"""Finding a person and scoping a breach, from an empty start and across a sign-out."""

import csv
import json

import pytest
from playwright.sync_api import expect
from support.browsing import follow, press

import twincore_audit
from twincore.schemas import routes

CLAIM = "Priya Nair hit my car <b>twice</b>."


def sign_out_and_in(page, key):
    press(page, "Sign out")
    page.locator("input[name=key]").fill(key)
    page.keyboard.press("Enter")


def search(page, value):
    follow(page, "Find a person")
    page.get_by_label("Email address, phone number or name").fill(value)
    press(page, "Search")


@pytest.mark.slow
def test_remove_a_person_from_another_users_claim(site, sign_in):
    site.memory.remember(CLAIM, user_id="ben")
    site.memory.remember("My dentist is Priya Nair.", user_id="eva")
    key = site.key("officer")
    page = sign_in(key)
    search(page, "nair, priya")
    expect(page.locator("#holders")).to_contain_text("<PERSON_1> hit my car <b>twice</b>.")
    expect(page.locator("#holders")).to_contain_text("My dentist is <PERSON_1>.")
    page.get_by_label("I have read the mentions").check()
    press(page, "Erase for good")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was erased")
    page.get_by_label("Remove from ben").check()
    page.get_by_label("Your case number").fill("DSR-114")
    page.get_by_label("I have read the mentions").check()
    press(page, "Erase for good")
    expect(page.get_by_role("heading", name="The value is erased")).to_be_visible()

    sign_out_and_in(page, key)
    follow(page, "Requests")
    page.get_by_role("row").filter(has_text="DSR-114").get_by_role("link").first.click()
    with page.expect_download() as download:
        press(page, "Download the signed receipt")
    receipt = download.value.path().read_bytes()
    twincore_audit.verify_receipt(receipt, [key for key, _ in site.store.verifier_keys])
    assert json.loads(receipt)["subjects"] == [site.memory.subject("ben").subject]
    search(page, "Priya Nair")
    expect(page.locator("#holders tbody tr")).to_have_count(1)
    press(page, "eva")
    expect(page.get_by_role("heading", level=1)).to_have_text("eva")
    said = [site.texts(user, reveal=True, purpose="test") for user in ("ben", "eva")]
    assert said == [["<PERSON_1> hit my car <b>twice</b>."], ["My dentist is Priya Nair."]]


@pytest.mark.slow
def test_a_leaked_key_leads_to_the_list_of_people(site, sign_in):
    leaked = site.call(routes.NEW_KEY, name="support", roles=["agent"], reveal=True)
    thief = site.as_key(leaked.key)
    for user in ("ben", "王伟", "eva"):
        thief.remember("I have diabetes. Ring 415-555-0142", user_id=user)
    thief.list(user_id="eva")
    site.clock.advance(hours=1)
    thief.list(user_id="ben")
    thief.list(user_id="王伟", reveal=True, purpose="support")
    site.call(routes.REVOKE, id=leaked.id)

    key = site.key("officer")
    page = sign_in(key)
    sign_out_and_in(page, key)
    follow(page, "Breach scope")
    page.get_by_label("Key’s name").fill("suport")
    page.get_by_label("From").fill("2025-01-31T12:30")
    press(page, "Show who was affected")
    expect(page.get_by_role("alert")).to_contain_text("No key has had this name")
    page.get_by_label("Key’s name").fill("support")
    press(page, "Show who was affected")
    expect(page.locator("#total dd").first).to_have_text("2")
    expect(page.locator("#affected button")).to_have_text(["王伟", "ben"])
    with page.expect_download() as download:
        press(page, "Download CSV")
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [(r["user_id"], r["people"], r["revealed"], r["special_categories"]) for r in rows] == [
        ("", "2", "true", "health"),
        ("王伟", "1", "true", "health"),
        ("ben", "1", "false", "health"),
    ]


def test_the_erase_tab_leads_to_the_other_mentions_and_a_hold_is_shown(site, officer):
    site.memory.remember("I'm Priya Nair.", user_id="priya")
    site.memory.remember(CLAIM, user_id="ben")
    ben = site.memory.place_hold("ben", "A claim").subject
    assert "Where else their values appear" in officer.open(f"{officer.find('priya')}/erase")
    assert "Priya Nair" not in officer.page.text.replace("<bdi>Priya", "")
    assert "hit my car" in officer.send("shared", to="/find", user_id="priya", token="<PERSON_1>")
    chosen = {f"subject-{ben}": "on", "sure": "on", "value": "Priya Nair"}
    assert "A legal hold keeps the value" in officer.send("erase", **chosen)
    assert "The value stays" in officer.send("refuse", reason="A legal claim")
    period = dict.fromkeys(("since", "until"), "2025-01-31T00:00")
    assert "is empty" in officer.send("scope", 422, to="/breach", actor="Priya", **period)
