"""An officer's slips and shortcuts end in what is true, and the page says so."""

import re

import pytest
from support.deployment import refused

TYPED = "Dispute 2291, Black v. Acme"


@pytest.fixture(scope="module")
def deployment(deploy, tmp_path_factory):
    with deploy(tmp_path_factory.mktemp("register")) as shared:
        yield shared


@pytest.fixture
def site(deployment):
    return deployment.new_tenant()


@pytest.fixture(scope="module")
def url(deployment):
    with deployment.serving() as served:
        yield served


@pytest.fixture
def mia(site, officer):
    site.memory.remember("I'm Mia Chen, and I live in Leeds.", user_id="mia", purpose="marketing")
    return officer.find("mia")


def record(officer, type, status=200, **fields):
    return officer.send("record", status, to="/requests", type=type, **fields)


def test_another_session_finds_a_request_and_its_user(site, officer, mia, visitor):
    for user in ("wei", "mia"):
        record(officer, "access", user_id=user, reference=f"DSR/{user}", note=TYPED)
    later = visitor(site.key("officer"))
    assert "mia DSR/mia" in later.open("/requests")
    assert "DSR/wei" not in later.send("search", query="black dsr/MIA")
    assert TYPED in later.open(later.links("/requests/[0-9a-f]")[0])
    assert "live in Leeds" in later.open(later.links("/users/")[0])


def test_a_block_is_kept_for_an_unknown_id_and_can_be_lifted(site, officer):
    text = record(officer, "erasure", user_id="bobb", block="on", purpose="stray")
    assert "Pending" in text and "blocked too" in text and "Check its spelling" in text
    assert "No data" in officer.send("complete")
    with refused("user_blocked"):
        site.memory.remember("Hello", user_id="bobb")
    assert "The block is lifted" in record(officer, "lift_block", user_id="bobb", block="on")
    assert site.memory.remember("Hello", user_id="bobb").id
    assert "was not blocked" in record(officer, "lift_block", user_id="bobb")


def test_every_way_to_erase_warns_of_an_open_request_that_it_leaves_unanswered(site, officer, mia):
    record(officer, "access", user_id="mia")
    access, warning = officer.path, "closes them unanswered"
    assert warning in record(officer, "erasure", user_id="mia")
    assert warning in officer.open(f"{mia}/erase")
    assert TYPED in officer.send("hold", to=f"{mia}/rights", reason=TYPED)
    officer.send("erase", to=f"{mia}/erase", confirm="mia")
    text = officer.open(f"{mia}/rights")
    assert warning in text and "It cannot be lifted" in text and "Lift the restriction" not in text
    assert "Release the hold, or refuse" in officer.send("lift_restriction", 409)
    officer.send("release", hold=site.memory.subject("mia").holds[0].id, confirm="mia")
    assert "Unanswered" in officer.open(access) and "On time" not in officer.text


def test_the_users_tabs_answer_the_requests_that_are_open(site, officer, mia):
    for type in ("portability", "rectification", "erasure"):
        record(officer, type, user_id="mia", received="2025-01-10")
    officer.open(mia)
    officer.open(officer.links("/memories/")[0])
    assert "is corrected" in officer.send("correct", text="I live in York.")
    assert "Received 2025-01-10" in officer.send("export", to=f"{mia}/rights")
    package = officer.post("package", language="zh")
    assert "York" in package.text and "2025年1月10日" in package.text
    assert "attachment" in package.headers["content-disposition"]
    assert "already open" in officer.open(f"{mia}/erase")
    officer.send("erase", confirm="mia", received="2025-01-30")
    assert "On 10 January 2025 we received" in officer.post("letter").text
    assert len(site.memory.requests()) == 3


def test_a_request_from_someone_who_is_only_mentioned_is_answered(site, officer):
    def erase(value, subject):
        officer.open(officer.links("/find.case=")[0])
        officer.send("search", value=value)
        offered = re.findall(r'name="(received|reference)"[^>]*value="([^"]*)"', officer.page.text)
        chosen = {f"subject-{subject}": "on", **dict(offered)}
        return officer.send("erase", value=value, sure="on", **chosen)

    site.memory.remember("My sister is on eva@example.com", user_id="wei")
    site.memory.remember("Eva Novak hit my car", user_id="ben")
    wei, ben = site.memory.subject("wei").subject, site.memory.place_hold("ben", TYPED).subject
    record(officer, "erasure", contact="eva@example.com", received="2025-01-10", reference="DSR-8")
    request, text = officer.path, officer.send("find")
    assert "They are only mentioned" in text and "what was found stays" in text
    text = erase("eva@example.com", wei)
    assert officer.path == request and "The value is erased" in text and "eva@" not in text
    text = erase("Eva Novak", ben)
    assert TYPED in text and "Received 2025-01-10" in text
    assert "Erasure · 2025-01-10 · DSR-8 On hold" in officer.open(request)


def test_a_read_under_a_restriction_is_shown_as_withheld(site, officer, mia):
    agent = site.agent(name="Seller")
    agent.list(user_id="mia")
    site.request("restriction", "mia")
    agent.recall("home", user_id="mia", purpose="ads")
    text = officer.open(f"{mia}/reads")
    assert "Seller 1 Withheld 1 0 – None given, ads" in text
    assert "Seller Recall ads Withheld" in text and "Seller List None given 1" in text
    reads = [one for one in site.memory.export("mia")["reads"] if one["by"] == "Seller"]
    assert [one.get("withheld") for one in reads] == [None, True]
    package = site.memory.access_package(site.request("access", "mia").id)
    assert "Withheld 1 time" in package.html


def test_a_withdrawal_offers_known_purposes_and_points_out_a_slip(officer, mia):
    for page in ("/requests", f"{mia}/rights"):
        officer.open(page)
        assert '<datalist id="purposes"><option value="marketing"></datalist>' in officer.page.text
    assert "is in force" in officer.send("withdrawal", purpose="marketing")
    text = officer.send("withdrawal", purpose="marketting")
    assert "names this purpose" in text and "is in force" not in text
    assert "marketting Withdrawn Not in use" in officer.open(f"{mia}/rights")
    assert "Nothing is stored" in record(officer, "withdrawal", user_id="bobb", purpose="marketing")


def test_the_officer_alone_sees_what_a_hold_preserves(site, officer):
    site.memory.remember("I row", user_id="mia", ttl_seconds=10)
    hold = site.memory.place_hold("mia", "A claim")
    site.clock.advance(seconds=10)
    officer.find("mia")
    assert "1 memory" in officer.text and "I row" in officer.text
    assert "Expired, kept by the hold" in officer.text and site.texts("mia") == []
    with refused("role_required"):
        site.agent().list(user_id="mia", preserved=True)
    site.memory.release_hold(hold.id)
    assert site.texts("mia", preserved=True) == []


def test_memories_are_searched_by_words_and_by_whole_values(site, officer, mia):
    site.memory.remember("Ring 415-555-0142 about 苏州的相机", user_id="mia")
    for query, finds in [
        ("LEEDS live", ["Leeds"]),
        ("chen", ["Leeds"]),
        ("(415) 555 0142", ["Ring"]),
        ("相机", ["Ring"]),
        ("415-555-01", []),
    ]:
        text = officer.send("search", query=query)
        assert [word for word in ("Leeds", "Ring") if word in text] == finds, query
    first = site.memory.list(user_id="mia", containing="in", limit=1)
    assert len(site.texts("mia", containing="in", cursor=first.next)) == 1


def test_a_facts_page_reads_as_a_fact(site, officer, mia):
    fact = site.memory.add_fact("works_at", "a bakery", user_id="mia")
    text = officer.open(f"{mia}/memories/{fact.id}")
    assert "Works at a bakery" in text and "{" not in text and "Correct or delete" in text


def test_a_slip_in_a_form_keeps_the_page_and_is_said_in_its_language(officer, mia):
    for tab in ("reads", "trail"):
        text = officer.open(f"{mia}/{tab}?from=2025-02-01&to=2025-01-01", 422)
        assert "ends before it begins" in text and 'value="2025-02-01"' in officer.page.text
    assert "Purpose Fill this in." in record(officer, "withdrawal", 422, user_id="mia")
    officer.open("/requests?lang=zh")
    for said, fields in [
        ("请填写用户 ID 或邮箱地址", {}),
        ("案号 内容过长", {"user_id": "mia", "reference": "x" * 600}),
        ("此日期还未到", {"user_id": "mia", "received": "2031-01-01"}),
    ]:
        assert said in record(officer, "access", 422, **fields)
        assert '<span lang="en">' not in officer.page.text


def test_the_controllers_details_go_into_the_record(officer, mia):
    officer.open("/papers")
    assert "Organisation Fill this in." in officer.send("save", 422, address="1 Quay St")
    assert "1 Quay St" in officer.text
    officer.send("save", name="Acme", **{"purpose:marketing": "To send offers"})
    paper = officer.post("record", view="1")
    assert "Acme" in paper.text and "To send offers" in paper.text
    assert "style-src 'sha256-" in paper.headers["content-security-policy"]
