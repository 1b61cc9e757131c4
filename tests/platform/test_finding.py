"""Finding a person by a value, and the scope of a breach."""

import csv
import io
from itertools import count

import pytest
from support.deployment import refused

from twincore.schemas import routes
from twincore.schemas.fields import every
from twincore.schemas.finding import EXPOSURE_COLUMNS
from twincore_audit import csv_lines

ROLES = ("agent", "curator", "officer")
_tenants = count()


@pytest.fixture(scope="module")
def site(deploy, tmp_path_factory):
    with deploy(tmp_path_factory.mktemp("finding")) as deployment:
        yield deployment
        deployment.assert_sound()


@pytest.fixture
def tenant():
    return f"tenant{next(_tenants)}"


@pytest.fixture
def memory(site, tenant):
    return site.as_key(site.key(*ROLES, tenant=tenant, reveal=True))


def whose(found):
    return {one.user_id: one.memories for one in found}


def test_a_value_finds_its_tenants_users_and_documents(site, memory):
    memory.remember("I'm Priya Nair, on 415-555-0142 or priya@example.com", user_id="priya")
    memory.remember("Priya Nair hit my car, call (415) 555 0142", user_id="ben")
    memory.remember("Priya has not paid yet", user_id="ben")
    memory.remember("Omar Haddad rows", user_id="omar@example.com")
    kept = memory.remember("Ask Priya Nair, +1 415 555 0142.", kind="published", source="faq")
    memory.remember("Priya Nair wrote this")
    site.memory.remember("Priya Nair is on 415-555-0142", user_id="of another tenant")

    assert whose(memory.search_subjects("+14155550142")) == {"priya": 1, "ben": 1}
    assert whose(memory.search_subjects(" Priya@Example.com")) == {"priya": 1}
    assert whose(memory.search_subjects("omar@example.com")) == {"omar@example.com": 0}
    assert whose(memory.search_subjects("Priya Wong")) == {}
    found = memory.search_subjects("NAIR, Priya")
    assert whose(found) == {"priya": 1, "ben": 2} and not any(one.mentions for one in found)
    assert [(one.memory_id, one.source) for one in found.documents] == [(kept.id, "faq")]
    paged = every(lambda cursor: memory.search_subjects("Priya Nair", limit=1, cursor=cursor))
    assert list(paged) == found.items

    told = {h.user_id: h.mentions for h in memory.search_subjects("Priya Nair", mentions=True)}
    assert told["ben"][0].text == "<PERSON_1> has not paid yet"
    (read,) = [one for one in memory.export("ben")["reads"] if one["action"] == "mentions"]
    assert read["memories"] == [one.memory_id for one in told["ben"]]
    assert read["purpose"] == "compliance_review"
    searches = [entry.body for entry in memory.trail(action="search.value")]
    assert searches[0] == {"subjects": 2, "documents": 1} and "riya" not in str(searches)
    with refused("invalid"):
        memory.search_subjects(" - ")


def test_the_index_follows_a_deletion_an_expiry_a_merge_and_a_new_master_key(site, memory):
    said = "Write to priya@example.com"
    deleted = memory.remember(said, user_id="deleted")
    memory.remember(said, user_id="expired", ttl_seconds=60)
    memory.remember(said, user_id="visitor")
    memory.remember(said, user_id="erased")
    memory.delete(deleted.id)
    memory.merge("visitor", "account")
    assert whose(memory.search_subjects("priya@example.com")).keys() == {
        *("expired", "account", "erased")
    }
    assert whose(memory.search_subjects("visitor")) == {"account": 0}
    memory.erase("erased")
    site.clock.advance(seconds=60)
    site.run_jobs()
    site.call(routes.ROTATE_MASTER)
    (only,) = memory.search_subjects("priya@example.com")
    rows = "FROM value_index WHERE hash IN (SELECT hash FROM value_index WHERE subject=?)"
    assert site.sql(f"SELECT subject {rows}", only.subject, database="keys") == [(only.subject,)]

    site.sql("UPDATE value_index SET subject='0' WHERE subject=?", only.subject, database="keys")
    assert whose(memory.search_subjects("priya@example.com")) == {}
    (fault,) = site.call(routes.FSCK, repair=True).faults
    assert (fault.store, "2 vault(s)" in fault.problem) == ("value index", True)
    assert whose(memory.search_subjects("priya@example.com")) == {"account": 1}


def test_an_erased_value_takes_the_facts_that_keep_hashes_of_its_words(memory):
    address = "14 Alder Road, Leeds LS6 2AB"
    memory.remember(f"My address is {address}.", user_id="ben")

    def hashes():
        return [
            h for e in memory.trail(log="semantic") if e.body for h in e.body.get("locality", ())
        ]

    assert hashes()
    memory.erase_value(address, [one.subject for one in memory.search_subjects(address)])
    assert hashes() == []
    (left,) = memory.list(user_id="ben", reveal=True, purpose="test")
    assert left.text == "My address is <STREET_ADDRESS_1>."


def test_an_erasure_first_shows_what_it_will_leave_and_its_receipt_says_so(site, memory, tenant):
    memory.remember("I'm Priya Nair. Call me Priya, on 415-555-0142", user_id="priya")
    memory.remember("My address is priya@example.com", user_id="priya")
    memory.remember("Priya Nair hit my car, call (415) 555 0142", user_id="ben")
    memory.remember("My sister Priya rows", user_id="eva")
    memory.remember("Ask Priya Nair.", kind="published")
    shown = [(s.token, s.value, s.subjects, s.documents) for s in memory.elsewhere("priya")]
    assert shown == [("<PERSON_1>", None, 1, 1), ("<PHONE_NUMBER_1>", None, 1, 0)]
    assert memory.elsewhere("priya", reveal=True)[0].value == "Priya Nair"
    with refused("reveal_not_granted"):
        site.as_key(site.key("officer", tenant=tenant)).elsewhere("priya", reveal=True)

    def left(user):
        remains = memory.erase(user).remains
        return {part["store"]: part["count"] for part in remains if "count" in part}

    assert left("priya") == {"other users": 1, "published documents": 1}
    assert left("ben") == {"published documents": 1}
    assert left("eva") == {"published documents": 1}


def test_the_scope_of_a_breach(site, memory, tenant):
    key = site.key("agent", "checkpointer", name="Support Bot", tenant=tenant, reveal=True)
    leaked = site.as_key(key)
    ill = memory.remember("Mia Chen has diabetes. Card 4111 1111 1111 1111", user_id="=mia")
    for user in ("wei", "before", "after", "unread", "visitor", "gone"):
        memory.remember("Ring me on 415-555-0142", user_id=user)
    memory.remember("Ring the canteen at noon")
    leaked.list(user_id="before")
    site.clock.advance(seconds=1)
    since = site.clock()
    for _ in range(2):
        leaked.recall("ring", user_id="wei")
    leaked.list(user_id="=mia", reveal=True, purpose="support")
    leaked.list(user_id="visitor")
    leaked.list(user_id="gone")
    leaked.list(user_id="nobody")
    leaked.recall("canteen")
    site.call(routes.PUT_AGENT_CHECKPOINTS, key, user_id="cp", items=[{"path": ["t"], "data": "x"}])
    site.call(routes.AGENT_CHECKPOINTS, key, user_id="cp", path=[])
    memory.list(user_id="unread")
    site.clock.advance(seconds=1)
    leaked.list(user_id="after")
    memory.update(memory.list(user_id="wei")[0].id, "Write to wei@example.com")
    memory.delete(ill.id)
    memory.merge("visitor", "account")
    memory.erase("gone")

    found = memory.exposure("support bot", since=since, until=site.clock())
    assert {u.user_id: (u.memories, u.records, u.revealed, u.types, u.erased) for u in found} == {
        "=mia": (1, 0, True, ["PERSON"], False),
        "cp": (0, 1, True, [], False),
        "wei": (1, 0, False, ["PHONE_NUMBER"], False),
        "account": (1, 0, False, ["PHONE_NUMBER"], False),
        None: (0, 0, False, [], True),
    }
    total, *rows = csv.DictReader(io.StringIO("".join(csv_lines(found.rows(), EXPOSURE_COLUMNS))))
    assert {name: value for name, value in total.items() if value} == {
        **{"subject": "total", "people": "5", "people_revealed": "2", "memories": "3"},
        **{"records": "1", "revealed": "true", "types": "PERSON PHONE_NUMBER"},
        **{"revealed_types": "PERSON", "special_categories": "health"},
        **{"documents": "1", "changed": "1"},
    }
    assert "'=mia" in [row["user_id"] for row in rows]
    assert memory.exposure("Support Bot").total.people == 7
    with refused("unknown_actor"):
        site.memory.exposure("Support Bot")
    with refused("invalid"):
        memory.exposure("Support Bot", since=site.clock(), until=since)


def test_a_leaked_officers_key_exposes_what_it_read_in_the_trail(site, memory, tenant):
    leaked = site.as_key(site.key("officer", name="priya", tenant=tenant))
    for user in ("mia", "wei", "eva"):
        memory.remember("Ring 415-555-0142", user_id=user)
    leaked.trail(user_id="mia")
    leaked.export("wei")
    found = {u.user_id: (u.memories, u.revealed, u.types) for u in memory.exposure("priya")}
    assert found == {"mia": (1, False, ["PHONE_NUMBER"]), "wei": (1, True, ["PHONE_NUMBER"])}


def test_the_commands(twincore, tmp_path):
    twincore("remember", "Priya Nair hit my car", "--user", "ben")
    twincore("remember", "Priya Nair rows", "--user", "priya")
    assert "<PERSON_1> hit my" in twincore("subjects", "search", "priya nair", "--mentions").stdout
    assert "Priya Nair" in twincore("subjects", "elsewhere", "priya", "--reveal").stdout
    assert "leaves <PERSON_1> with 1 other" in twincore("erase", "priya").stderr
    (ben,) = twincore.json("subjects", "search", "priya nair")["items"]
    erase = ("subjects", "erase-value", "Priya Nair", "--subject", ben["subject"])
    twincore(*erase, "-o", tmp_path / "receipt.json")
    twincore("audit", "verify", "--receipt", tmp_path / "receipt.json")
    assert "nothing was erased" in twincore(*erase, exits=1).stdout
    assert "ben" in twincore("audit", "exposure", "operator", "-o", tmp_path / "scope.csv").stdout
    assert '"ben","1"' in (tmp_path / "scope.csv").read_text()
