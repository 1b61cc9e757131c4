"""Whole jobs, done in Chromium as a person would do them."""

import json

import pytest
from playwright.sync_api import expect
from support.browsing import enter, follow, press

import twincore_audit
from twincore.schemas import routes

pytestmark = pytest.mark.slow

MIA = "mia@shop/7"
SAID = "I'm Mia Chen, I'm vegetarian, and my number is 415-555-0142."
MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)></textarea><td>{{ 7*7 }} &amp;"


def look_up(page, user_id):
    follow(page, "Users")
    page.get_by_label("User id").fill(user_id)
    press(page, "Find the user")


def test_who_read_this_persons_data_last_month(site, sign_in):
    support, sales, early = (site.agent(name=n, reveal=True) for n in ("support", "sales", "early"))
    site.memory.remember(SAID, user_id=MIA)
    site.memory.remember("I like rowing.", user_id="wei")
    site.clock.advance(hours=11, minutes=59, seconds=59)  # January's last second
    early.recall("food", user_id=MIA)
    site.clock.advance(seconds=1)
    support.recall("food", user_id=MIA, purpose="support")
    sales.recall("sport", user_id="wei", purpose="marketing")
    site.clock.advance(days=28, seconds=-1)  # February's last second
    support.recall("phone", user_id=MIA, purpose="refund", reveal=True)
    site.clock.advance(seconds=1)
    sales.recall("food", user_id=MIA, purpose="marketing")

    page = sign_in(site.key("officer", name="Priya"))
    look_up(page, MIA)
    follow(page, "Who read it")
    follow(page, "Last month")

    answer = ["support", "2", "1", "Name, Phone number", "refund, support", "2025-02-28 23:59"]
    expect(page.locator("#readers td")).to_have_text(answer)
    follow(page, "support")
    expect(page.locator(".event summary strong")).to_have_text(["Reveal", "Recall"])
    expect(page.get_by_text("Proof holds")).to_have_count(2)


def test_erase_a_user_and_download_the_receipt(site, sign_in):
    site.memory.remember(SAID, user_id=MIA)
    site.memory.remember("I like rowing.", user_id="wei")
    page = sign_in(site.key("officer"))
    look_up(page, MIA)
    follow(page, "Erase")
    expect(page.get_by_text("1 memory, with every earlier version")).to_be_visible()

    page.get_by_label("Type the user id to confirm").fill("wei")
    press(page, "Erase for good")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was erased")
    assert len(site.texts(MIA)) == len(site.texts("wei")) == 1

    page.get_by_label("Type the user id to confirm").fill(MIA)
    press(page, "Erase for good")
    with page.expect_download() as download:
        press(page, "Download the signed receipt")
    receipt = download.value.path().read_bytes()
    twincore_audit.verify_receipt(receipt, [key for key, _ in site.store.verifier_keys])
    assert (site.texts(MIA), site.texts("wei")) == ([], ["I like rowing."])

    follow(page, "Read the receipt")
    page.emulate_media(media="print")
    expect(page.get_by_role("article")).to_contain_text(json.loads(receipt)["request"])
    expect(page.get_by_role("navigation")).to_be_hidden()
    site.assert_sound()


def test_a_request_with_only_an_email_address_reaches_its_letter(site, sign_in):
    site.memory.remember("Send my ticket to m.chen@example.com", user_id=MIA)
    site.memory.remember("My sister is on m.chen@example.com", user_id="wei")
    key = site.key("officer", name="Priya")
    page = sign_in(key)
    follow(page, "Requests")
    page.get_by_text("Record a request").click()
    page.get_by_label("Email address").fill("M.Chen@Example.com")
    page.get_by_label("Your own case number").fill("DSR-2025/7")
    page.get_by_label("Request received on").fill("2025-01-08")
    press(page, "Add to the register")
    expect(page.get_by_text("This request has no user id yet")).to_be_visible()
    press(page, "Sign out")
    page.locator("input[name=key]").fill(key)
    page.keyboard.press("Enter")

    follow(page, "Requests")
    page.get_by_label("words of a note").fill("dsr-2025/7")
    press(page, "Search the register")
    expect(page.locator("#found")).to_contain_text("2025-02-10")  # the 8th is a Saturday
    follow(page, "Access")
    request = page.url
    press(page, "Search memories for this person")
    expect(page.locator("#whose li")).to_have_count(2)
    page.locator("#whose li", has_text="my ticket").get_by_role("button").click()
    expect(page.locator("#details")).to_contain_text(MIA)
    press(page, "Carry out the request")
    follow(page, "Give the controller’s details")
    page.get_by_label("legal name").fill("Acme Travel Ltd")
    page.get_by_label("Postal address").fill("1 Quay St, Dublin")
    page.get_by_label("Email address").fill("privacy@acme.example")
    press(page, "Save the details")
    expect(page.get_by_role("status")).to_be_visible()

    page.goto(request)
    with page.expect_download() as download:
        press(page, "Download the readable package")
    package = download.value.path().read_text()
    assert "Send my ticket to m.chen@example.com" in package and "sister" not in package
    page.get_by_label("Name on the letter").fill("Ms Chen")
    with page.context.expect_page() as opened:
        press(page, "Open the letter")
    letter = opened.value.locator("body")
    for part in (
        "Dear Ms Chen",
        "DSR-2025/7",
        "On 8 January 2025",
        "comes with this",
        "Acme Travel",
    ):
        expect(letter).to_contain_text(part)
    expect(letter.locator("mark")).to_have_count(0)
    expect(letter.locator("header")).to_have_css("display", "flex")  # the policy lets its style in
    assert [one.status for one in site.memory.requests()] == ["completed"]


def test_markup_is_shown_inert(site, sign_in):
    written = site.agent(name=MARKUP).remember(MARKUP, user_id=MARKUP, metadata={"note": MARKUP})
    assert "<script>" in written.text
    site.call(routes.HOLD, user_id=MARKUP, reason=MARKUP)
    site.call(routes.ADD_FACT, user_id=MARKUP, relation="likes", value=MARKUP)
    # Without the policy, so that this tests the escaping alone.
    page = sign_in(site.key("officer", name="<b>Priya</b>", reveal=True), bypass_csp=True)

    def shows(text):
        expect(page.get_by_text(text).first).to_be_visible()
        expect(page.locator("main script, main img, b")).to_have_count(0)

    look_up(page, MARKUP)
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.locator("td .text")).to_have_text([written.text])
    follow(page, "Open")
    page.get_by_label("Purpose").fill("check")
    press(page, "Reveal the masked values")
    expect(page.locator("blockquote")).to_have_text(MARKUP)
    expect(page.locator("textarea")).to_have_value(MARKUP)
    for tab in ("Profile and facts", "Trail", "Consent, holds and export"):
        follow(page, tab)
        shows(written.text)
    follow(page, "Try it")
    page.get_by_label("Message").fill(MARKUP)
    press(page, "Try it")
    expect(page.locator("#outcome blockquote").last).to_have_text(written.text)
    shows(written.text)


def test_the_overview_loads_its_slow_parts_and_says_when_it_cannot(site, sign_in):
    site.memory.remember(SAID, user_id=MIA)
    page = sign_in(site.key("officer"))
    expect(page.get_by_role("heading", name="The ledger verifies")).to_be_visible()
    expect(page.locator(".bars dt")).to_have_text(["Name", "Phone number"])

    waiting = []
    page.route("**/*charts=1*", lambda route: waiting.append(route))
    with page.expect_request("**/*charts=1*"):
        page.reload()
    expect(page.get_by_text("Counting the ledger")).to_be_visible()
    waiting.pop().abort()
    expect(page.locator("#charts").get_by_role("link", name="Try again")).to_be_visible()


def test_it_works_by_keyboard_on_a_phone_in_chinese(site, sign_in, url):
    site.memory.remember(SAID + " https://example.com/" + "long-" * 60, user_id=MIA)
    key = site.key("officer", "reviewer", "admin")
    page = sign_in(key, locale="zh-CN", viewport={"width": 320, "height": 600})

    enter(page, "用户")
    page.get_by_label("用户 ID").focus()
    page.keyboard.type(MIA)
    enter(page, "查找")
    user = page.url
    enter(page, "打开")
    pages = [page.url, *(user + tab for tab in ("", "/facts", "/reads", "/trail", "/rights"))]
    others = ("?charts=1", "/requests", "/papers", "/rules", "/rules/new", "/try", "/keys?new=1")
    pages += [f"{url}/console{path}" for path in others]
    for address in pages:
        assert page.goto(address).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 320, address
        unlabelled = "fields => fields.filter(field => !field.labels.length).length"
        assert page.locator("input:not([type=hidden]), select").evaluate_all(unlabelled) == 0
