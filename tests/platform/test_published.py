"""A rule that keeps types in a curator's write."""

import pytest
from support.deployment import refused
from support.tables import table_with

from twincore.engine import ranking
from twincore.schemas import routes

NOTICE = (
    "Our data protection officer is Dr. Katrin Vogel, at privacy@nordlicht.example or on "
    "+49 30 5557 0100. Pay to IBAN DE89 3704 0044 0532 0130 00."
)


@pytest.fixture(scope="module")
def site(deploy, tmp_path_factory):
    with deploy(tmp_path_factory.mktemp("published")) as deployment:
        yield deployment
        deployment.assert_sound()


def publish(site, text, key=None, **fields):
    return site.call(routes.WRITE, key, text=text, kind="published", **fields)


def compliance(site, written):
    return list(site.memory.trail(log="compliance", memory_id=written.id))[-1].body


def test_a_published_document_is_whole_and_its_entry_counts_what_was_kept(site):
    written = publish(site, NOTICE, site.key("curator"), metadata={"author": "Katrin Vogel"})
    assert (written.rule, written.text, written.findings) == ("published", NOTICE, [])
    assert site.memory.get(written.id).metadata == {"author": "Katrin Vogel"}
    entry = compliance(site, written)
    assert entry["kept"] == {"PERSON": 2, "EMAIL_ADDRESS": 1, "PHONE_NUMBER": 1, "IBAN_CODE": 1}
    assert (entry["verdict"], entry["masked"]) == ("kept", {})
    assert compliance(site, publish(site, "Returns are free."))["verdict"] == "clean"


def test_secrets_cards_and_other_types_are_still_masked(site):
    text = "Katrin Vogel paid with 4111 1111 1111 1111. My password is Plum-otter-91!"
    text += "\nSee https://anna:hunter2secret@files.example.com from 203.0.113.7"
    written = publish(site, text)
    assert written.text.startswith("Katrin Vogel paid with <CREDIT_CARD>.")
    assert not any(value in written.text for value in ("Plum", "hunter2", "203.0"))
    assert set(compliance(site, written)["masked"]) >= {"CREDIT_CARD", "SECRET", "IP_ADDRESS"}


def test_nothing_is_kept_in_plain_knowledge_or_in_a_users_write(site):
    items = [{"text": NOTICE}, {"text": NOTICE, "kind": "published", "user_id": "u"}]
    items.append({"text": NOTICE, "kind": "published"})
    plain, users, published = site.call(routes.BATCH, items=items).items
    assert published.text == NOTICE
    for written in (plain, users):
        assert not any(value in written.text for value in ("Vogel", "privacy@", "5557", "DE89"))
        assert compliance(site, written)["kept"] == {}


def test_a_policy_is_whole_as_published_and_otherwise_loses_only_contact_details(site, shared):
    policy = (shared / "cases" / "policy_en.md").read_text()
    plain = site.memory.remember(policy)
    site.memory.delete(plain.id)
    lost = {(one.type, policy[one.start : one.end]) for one in plain.findings}
    assert [value for type, value in lost if type == "PERSON"] == ["Katrin Vogel"]
    contact = {"PHONE_NUMBER", "EMAIL_ADDRESS", "STREET_ADDRESS"}
    assert {type for type, _ in lost} == {"PERSON", "IBAN_CODE", *contact}

    written = publish(site, policy, source="policy_en.md")
    given = site.memory.context("is bike theft covered?", user_id="a", intent="answer", budget=2000)
    site.memory.delete(written.id)
    assert written.text == policy
    best = given.text.splitlines()[2]
    assert 'from "policy_en.md" under "8. Home contents"' in best and "Bicycle theft" in best


def test_an_agent_cannot_publish(site):
    with refused("role_required"):
        publish(site, NOTICE, site.key("agent"))


def test_an_update_keeps_the_same_types_and_a_dry_run_agrees(site):
    written = publish(site, NOTICE)
    assert site.call(routes.UPDATE, id=written.id, importance=0.9).text == NOTICE
    text = "Ask Jonas Weber. Card 4111 1111 1111 1111."
    updated = site.call(routes.UPDATE, id=written.id, text=text)
    assert updated.text == "Ask Jonas Weber. Card <CREDIT_CARD>."
    assert compliance(site, updated)["kept"] == {"PERSON": 1}
    routed = site.call(routes.ROUTE, operation="write", kind="published", text=text)
    assert (routed.text, routed.findings) == (updated.text, updated.findings)
    assert routed.kept == {"PERSON": 1}


@pytest.mark.parametrize("user", [None, "asker"])
def test_a_question_that_names_a_kept_value_finds_its_document(site, user):
    people = {"Henrik Lund": "returns", "Amara Okafor": "claims", "Sofia Marchetti": "payroll"}
    texts = {
        f"{name} heads {desk}. Write to {name.split()[1].lower()}@nordlicht.example.": name
        for name, desk in people.items()
    }
    if user:
        site.memory.remember("My friend Amara Okafor likes rowing", user_id=user)
    for text in texts:
        publish(site, text)
    for text, name in texts.items():
        for query in (f"What does {name} do?", f"Whose is {text.split()[-1][:-1]}?"):
            hits = site.memory.recall(query, user_id=user, intent="answer")
            assert next(hit.text for hit in hits if hit.core == "system") == text, query


def test_an_entry_and_a_dry_run_name_a_language_that_is_not_covered(site):
    for text, code in [
        ("Zapomniałem hasła do konta i nie mogę się zalogować.", "pl"),
        (NOTICE, None),
    ]:
        written = site.memory.remember(text, user_id="u")
        assert compliance(site, written)["uncovered_language"] == code
        assert site.call(routes.ROUTE, operation="write", text=text).uncovered_language == code


def test_a_users_value_in_a_query_reaches_no_embedder(site, monkeypatch):
    publish(site, NOTICE)
    asked, ask = [], ranking.ask
    monkeypatch.setattr(ranking, "ask", lambda *given: asked.append(given[1].text) or ask(*given))
    site.memory.recall("Does Katrin Vogel answer mia@example.com?", user_id="u", intent="answer")
    assert asked and not any("Vogel" in text or "mia@" in text for text in asked)


def test_the_table_in_force_decides_what_a_new_version_keeps(site):
    written = publish(site, NOTICE)
    rule = "{id: published, when: {user: false, operation: write, kind: published}, core: system"
    site.activate(table_with(rule + ", keep: EMAIL_ADDRESS}"))
    text = site.call(routes.UPDATE, id=written.id, importance=0.9).text
    assert ("privacy@" in text, "Vogel" in text) == (True, False)
