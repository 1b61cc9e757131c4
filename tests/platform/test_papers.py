"""What is sent to a person or an authority is true, whole and plain, in both languages."""

import html
import json
import re

import pytest
from support.deployment import refused
from support.tables import table_with

from twincore.errors import TwincoreError
from twincore.schemas import routes

MARKUP = "<script>alert(1)</script>{{ 7*7 }} {day}"
SENDER = {
    "address": "1 Quay St\nDublin",
    "contact": "privacy@acme.example",
    "authority": "the Data Protection Commission",
    "purposes": {"booking": "To book your trips", "ads": "To send offers"},
    "data_subjects": "Customers",
    "recipients": "Our hosting provider",
    "transfers": "To the US, under standard clauses",
    "automated_decisions": "We make none",
    "security": "Staff are trained yearly",
}


def read(paper):
    body = paper.html.partition("<body>")[2]
    assert not re.search("<script|<link|<img|href=|src=", paper.html)
    return " ".join(
        html.unescape(
            re.sub(r"</?(bdi|strong)>|(<[^>]*>)", lambda m: " " * bool(m[2]), body)
        ).split()
    )


def lacking(paper, *parts):
    text = read(paper)
    return [part for part in parts if part not in text]


@pytest.fixture
def mia(site, memory):
    bot = site.agent(name="Booker")
    said = {"user_id": "mia", "purpose": "booking"}
    first = bot.remember("I'm Mia Chen, I live in Leeds and I have asthma", source="chat", **said)
    bot.update(first.id, "I'm Mia Chen, I live in York and I have asthma")
    bot.set_block("notes", MARKUP, **said)
    bot.list(**said)
    sending = {"api": "responses", "body": {"input": "Hello"}, "upstream": "llm.example:8000"}
    site.call(routes.GATEWAY_SEND, site.key("agent", name="Chat"), user_id="mia", **sending)
    memory.set_controller("Acme Travel Ltd", **SENDER)
    return bot


def test_the_package_has_all_of_article_15_and_answers_the_open_request(site, memory, mia):
    site.request("restriction", "mia")
    asked = site.request("access", "mia", defer=True, reference="DSR-7", note="She is litigious")
    paper = memory.access_package(asked.id)
    assert (paper.missing, memory.requests(query="DSR-7")[0].status) == ([], "completed")
    assert not lacking(
        paper,
        *("Acme Travel Ltd", "Our reference: DSR-7", "booking To book your trips Contract"),
        *("Personal details in them Name", "Sensitive topics Health", "Booker 1 0"),
        *("llm.example:8000, to write replies: 1 time", "Our hosting provider", "standard clauses"),
        *("90 days", "the last on 1 May 2025", "stored by: Booker", "We make none"),
        "Purpose: booking · Source: chat · Stored by: Booker",
        *("to correct your data, to erase it, or to restrict", "object", "Protection Commission"),
        *("I live in York and", "Earlier version: I'm Mia Chen, I live in Leeds", "Lives in York"),
        MARKUP,
    )
    assert lacking(paper, "litigious", "To send offers") == ["litigious", "To send offers"]
    chinese = memory.access_package(asked.id, language="zh")
    assert not lacking(chinese, "您的个人数据", "2025年5月1日", "健康", "Mia Chen")
    assert site.actions(user_id="mia").count("export") == 2

    unknown = site.request("access", "bobb", defer=True)
    for other in (unknown, site.request("erasure", "mia", defer=True)):
        with refused("no_export"):
            memory.access_package(other.id)
        assert memory.get_request(other.id).status == "pending"
    with pytest.raises(TwincoreError, match="no user id yet"):
        memory.access_package(memory.create_request("access", contact="m@example.com").id)


def test_the_papers_follow_a_shorter_period_and_show_what_a_hold_keeps(site, memory, mia):
    memory.place_hold("mia", "A claim")
    site.clock.advance(days=40)
    table = memory.rules().table.replace("retention_days: 90", "retention_days: 30")
    proposal = memory.propose(table, "Less", apply_to_stored=True)
    site.as_key(site.key("reviewer")).approve(proposal.id)
    memory.activate(proposal.id)
    paper = memory.access_package(site.request("access", "mia").id)
    kept = ("written: 30 days", "2 March 2025 Still kept", "Lives in: York")
    assert lacking(paper, *kept, "90 days", "Each is deleted") == ["90 days", "Each is deleted"]
    applied = "On 12 March 2025, these periods were also applied to what was already stored:"
    assert not lacking(memory.processing_record(), f"{applied} user-write (30 days).")


def test_a_letter_to_someone_who_is_only_mentioned_tells_the_whole_case(site, memory):
    def says(request, *parts):
        memory.letter(request.id, language="zh")
        return not lacking(memory.letter(request.id), *parts)

    memory.remember("Priya Nair hit my car. She is on priya@example.com", user_id="ben")
    memory.remember("The other driver is on priya@example.com", user_id="eva")
    ben, eva = memory.subject("ben").subject, memory.place_hold("eva", "A claim").subject
    for contact, said in (("Priya@example.com", "they do appear"), ("p@example.com", "no memory")):
        asked = memory.create_request("access", contact=contact)
        assert says(memory.complete_request(asked.id), said)
    asked = memory.create_request("erasure", contact="priya@example.com")
    assert says(memory.complete_request(asked.id), "may still mention you")

    name = memory.erase_value("Priya Nair", [ben], reference="DSR-8")
    assert says(name, "we erased your details")
    address = memory.erase_value("priya@example.com", [ben, eva], reference="DSR-8")
    for one in (name, address):
        assert says(one, "erased some of your details", "cannot erase all of them yet")
    memory.refuse_request(address.id, "Art. 17(3)(e)")
    assert says(address, "erased some of your details", "keep some of them", "Art. 17(3)(e)")
    assert says(name, "keep some of them")


def test_a_letter_says_where_the_request_stands_in_plain_words(site, memory, mia):
    def says(request, *parts):
        english, chinese = (memory.letter(request.id, language=one) for one in ("en", "zh"))
        assert not lacking(english, "Acme Travel Ltd", "complain to a data protection", *parts)
        assert not re.search("vector|vacuum|ledger|subject|vault|hash", read(english))
        assert not lacking(chinese, "我们于", "监管机构投诉")

    late = site.request("access", "mia", defer=True, received_at="2024-11-25T10:00:00Z")
    says(late, "On 25 November 2024 we received", "was due by 25 December 2024")
    asked = site.request("portability", "mia", defer=True)
    says(asked, "will answer by 28 February 2025")
    says(memory.extend_request(asked.id, MARKUP), "by 30 April 2025", MARKUP)
    says(memory.refuse_request(asked.id, "Art. 12(5)(b)"), "not to carry it out", "Art. 12(5)(b)")
    says(site.request("access", "bobb"), "keep no memory")
    says(site.request("withdrawal", "mia", purpose="ads"), "stopped storing", "To send offers")
    hold = memory.place_hold("mia", "Black v. Acme")
    erasure = site.request("erasure", "mia", block=True)
    says(erasure, "cannot erase it yet")
    assert lacking(memory.letter(erasure.id), "Black")
    memory.release_hold(hold.id)
    says(
        erasure,
        "We erased it on 31 January 2025",
        "your account: 1",
        "found in them: 1",
        "scrambled",
    )
    says(late, "We did not answer it")
    assert not lacking(memory.letter(erasure.id, to=MARKUP), f"Dear {MARKUP},")

    site.sql("UPDATE requests SET receipt = replace(receipt, '2025-01-31', '2025-01-01')")
    with refused("invalid"):
        memory.letter(erasure.id)


def test_the_record_sets_the_table_beside_what_happened(site, memory, mia):
    site.request("withdrawal", "mia", purpose="marketting")
    site.clock.advance(days=1)
    site.activate(
        table_with(
            "{id: no-ads, when: {purpose: ads}, refuse: Not for ads.}",
            "{id: care, when: {operation: write, user: true, purpose: care}, core: user,"
            " retention_days: 7, legal_basis: consent}",
        )
    )
    paper = memory.processing_record()
    assert paper.missing == ["purposes"]
    assert not lacking(
        paper,
        *("version 2 of the routing table", "approved by reviewer", "Acme Travel Ltd", "Customers"),
        *("booking To book your trips 4", "care To be filled in", "Name (2)", "Health (2)"),
        *("Booker 3 1 0", "llm.example:8000 Writing replies 1", "standard clauses", "trained"),
        *("Purpose: care Consent 7 days 0", "Users’ data Contract 90 days", "Not for ads."),
    )
    assert lacking(paper, "marketting")
    later = memory.processing_record(since=site.clock(), language="zh")
    assert lacking(later, "处理活动记录", "2025年2月1日", "Booker") == ["Booker"]

    stranger = site.as_key(site.key("officer", tenant="other")).processing_record()
    assert lacking(stranger, "Acme", "Booker") == ["Acme", "Booker"] and "name" in stranger.missing


def test_the_commands_take_a_request_from_an_address_to_its_papers(twincore, tmp_path):
    twincore("remember", "I'm Mia Chen", "--user", "mia")
    twincore("controller", "set", "--name", "Acme", "--purpose", "ads=Offers = deals")
    details = twincore.json("controller", "set", "--contact", "privacy@acme.example")
    assert (details["name"], details["purposes"]) == ("Acme", {"ads": "Offers = deals"})
    asked = twincore.json("requests", "create", "access", "--contact", "m@example.com")["id"]
    asked = asked[:8]  # as the console and the papers show it
    twincore("requests", "amend", asked, "--user", "mia", "--reference", "DSR-7")
    twincore("requests", "show", asked, "-o", tmp_path / "mia.json")
    assert json.loads((tmp_path / "mia.json").read_text())["count"] == 1
    assert (
        "address"
        in twincore.json("papers", "package", asked, "-o", tmp_path / "mia.html")["missing"]
    )
    assert "Mia Chen" in (tmp_path / "mia.html").read_text()
    assert "随函附上" in twincore.json("papers", "letter", asked, "--language", "zh")["html"]
    assert "Acme" in twincore.json("papers", "record")["html"]
    (one,) = twincore.json("requests", "list", "--query", "dsr-7")["items"]
    assert (one["user_id"], one["status"]) == ("mia", "completed")
    listed = twincore.json("list", "--user", "mia", "--containing", "omar", "--preserved")
    assert listed["items"] == []
    for slip in (
        ("audit", "exposure", "operator", "--since", "2025-01-31", "--until", "2025-01-31"),
        ("subjects", "erase-value", "Mia Chen", "--subject", "mia"),
    ):
        twincore(*slip, exits=2)
