"""The register alone says whose a request is, when it is due, and what really became of it."""

from datetime import UTC, datetime

import pytest
from support.deployment import refused

from twincore.operations.subjects import doubts
from twincore.schemas import deadlines, routes

TYPED = "Exempt under Art. 17(3)(e): Dispute 2291, Black v. Acme"


@pytest.fixture(scope="module")
def deployment(deploy, tmp_path_factory):
    with deploy(tmp_path_factory.mktemp("register")) as shared:
        yield shared


@pytest.fixture
def site(deployment):
    return deployment.new_tenant()


@pytest.fixture
def mia(memory):
    memory.remember("I row", user_id="mia", purpose="marketing")


@pytest.mark.parametrize(
    ("received", "months", "due"),
    [
        ("2025-11-25T00:00", 1, "2025-12-25"),
        ("2026-11-25T23:59", 1, "2026-12-25"),  # a Friday
        ("2027-11-25T09:00", 1, "2027-12-27"),  # from a Saturday
        ("2022-11-25T09:00", 1, "2022-12-26"),  # from a Sunday
        ("2024-01-31T09:00", 1, "2024-02-29"),
        ("2026-01-31T09:00", 1, "2026-03-02"),  # February's last day is a Saturday
        ("2026-01-31T09:00", 3, "2026-04-30"),  # counted from receipt, not from the first deadline
    ],
)
def test_a_request_is_due_at_the_end_of_a_working_day(received, months, due):
    found = deadlines.due(datetime.fromisoformat(f"{received}Z").timestamp(), months)
    assert datetime.fromtimestamp(found, UTC).isoformat() == f"{due}T23:59:59+00:00"


def test_the_last_day_still_counts_even_for_a_request_of_the_first_release(site, memory, mia):
    old, new = (
        site.request(type, "mia", defer=True, received_at="2024-12-31T00:00:00Z")
        for type in ("access", "erasure")
    )
    midnight = datetime(2025, 1, 31, tzinfo=UTC).timestamp()
    site.sql("UPDATE requests SET due_at=? WHERE id=?", midnight, old.id)
    assert memory.complete_request(old.id).due_at == new.due_at > site.clock()
    assert site.call(routes.REPORT).requests["access"]["on_time"] == 1
    site.sql("UPDATE requests SET due_at=? WHERE id=?", old.due_at.timestamp(), old.id)
    assert memory.extend_request(new.id, "Many systems").due_at.month == 3
    site.sql("UPDATE requests SET details=NULL WHERE id=?", old.id)  # it kept no user id
    assert [one.user_id for one in memory.requests(query="mia")] == ["mia"] * 2


def test_the_officers_words_come_back_as_typed_are_found_and_go_with_the_user(site, memory, mia):
    hers = site.request("access", "mia", defer=True, reference="DSR-2025/7", note="王小明 rang")
    other = site.request("access", "wei", defer=True, reference="DSR-2025/8")
    memory.amend_request(hers.id, note="Passport seen, no. 533380006")
    hold = memory.place_hold("mia", TYPED)
    assert memory.subject("mia").holds[0].reason == TYPED
    told = memory.refuse_request(hers.id, TYPED)
    assert (told.user_id, told.reference, told.refusal_reason) == ("mia", "DSR-2025/7", TYPED)
    assert [note.text for note in told.notes] == ["王小明 rang", "Passport seen, no. 533380006"]
    assert memory.trail(action="request.refuse")[0].body["reason"] == TYPED
    for query in ("MIA", "dsr-2025/7", "小明", "acme black", hers.id[:8]):
        assert [one.id for one in memory.requests(query=query)] == [hers.id], query
    first = memory.requests(query="DSR", limit=1)
    assert memory.requests(query="DSR", cursor=first.next).items == [
        other.model_copy(update={"warnings": []})
    ]
    assert "Passport" not in str(memory.export("mia"))

    memory.release_hold(hold.id)
    memory.erase("mia")
    told = memory.get_request(hers.id)
    assert (told.user_id, told.reference, told.notes, told.refusal_reason) == (None, None, [], None)
    with refused("request_closed"):
        memory.amend_request(hers.id, note="It was Mia")
    site.assert_sound()


def test_a_request_with_only_an_address_waits_until_it_has_a_user(site, memory, mia):
    memory.remember("I cycle", user_id="wei")
    asked = memory.create_request("erasure", contact="M.Chen@example.com", block=True)
    assert (asked.status, asked.user_id, asked.warnings) == ("pending", None, [doubts.UNIDENTIFIED])
    memory.extend_request(asked.id, "Waiting for Chen's papers")
    assert "Chen" not in memory.trail(action="request.extend").model_dump_json()
    memory.amend_request(asked.id, user_id="wei")  # the wrong one
    found = memory.amend_request(asked.id, user_id="mia")
    assert (found.subject, found.warnings) == (memory.subject("mia").subject, [])
    assert found.extension_reason == "Waiting for Chen's papers"
    done = memory.complete_request(asked.id)
    assert (done.receipt.status, done.contact, done.received_at) == (
        "completed",
        None,
        asked.received_at,
    )
    with refused("user_blocked"):
        memory.remember("Back", user_id="mia")
    assert memory.remember("Still here", user_id="wei").id
    site.assert_sound()
    site.sql("UPDATE requests SET subject=NULL WHERE id=?", asked.id)
    faults = site.call(routes.FSCK).faults
    site.sql("UPDATE requests SET subject=? WHERE id=?", found.subject, asked.id)
    assert [fault.store for fault in faults] == ["register"]


def test_a_deferred_request_for_an_unknown_id_stays_open_and_keeps_its_block(site, memory):
    late, never = (site.request("erasure", id, defer=True, block=True) for id in ("mia", "bobb"))
    assert (never.status, never.block, never.warnings) == ("pending", True, [doubts.UNKNOWN_USER])
    assert memory.erase("bobb").request != never.id  # it may be the wrong id for the person
    assert memory.export("bobb") is None
    assert [one.type for one in memory.requests(user_id="bobb")] == ["erasure", "access"]
    memory.remember("I row", user_id="mia")
    with refused("request_open"):
        memory.merge("mia", "wei")
    assert [memory.complete_request(one.id).status for one in (late, never)] == [
        "completed",
        "no_data",
    ]
    for user in ("mia", "bobb"):
        with refused("user_blocked"):
            memory.remember("Back", user_id=user)
    assert {one.user_id for one in memory.requests()} == {None}
    site.assert_sound()


def test_exporting_and_erasing_answer_the_request_that_is_open(site, memory, mia):
    earlier = {"defer": True, "received_at": "2025-01-10T09:00:00Z"}
    access, erasure = (site.request(type, "mia", **earlier) for type in ("access", "erasure"))
    assert [one["status"] for one in memory.export("mia")["requests"]] == ["completed", "pending"]
    hold = memory.place_hold("mia", "A claim")
    assert memory.erase("mia").request == memory.erase("mia", block=True).request == erasure.id
    memory.release_hold(hold.id)
    assert memory.get_request(erasure.id).receipt.received_at == "2025-01-10T09:00:00Z"
    assert [one.id for one in memory.requests()] == [access.id, erasure.id]
    with refused("user_blocked"):
        memory.remember("Back", user_id="mia")
    site.assert_sound()


def test_another_purpose_reference_or_date_is_another_request(site, memory, mia):
    waiting = site.request("withdrawal", "mia", purpose="marketing", defer=True, reference="A")
    for other in ({"purpose": "ads"}, {"reference": "B"}, {"received_at": site.clock()}):
        assert (
            site.request("withdrawal", "mia", **{"purpose": "marketing", **other}).id != waiting.id
        )
    assert site.request("withdrawal", "mia", purpose="marketing").id == waiting.id


def test_a_request_that_an_erasure_closes_is_not_counted_as_answered(site, memory):
    early = site.request("portability", "mia", defer=True)
    memory.remember("I row", user_id="mia")
    access = site.request("access", "mia", defer=True)
    assert [one.id for one in memory.subject("mia").open_requests] == [early.id, access.id]
    memory.erase("mia")
    for one in (memory.get_request(early.id), memory.get_request(access.id)):
        assert (one.status, one.closed_by_erasure, one.user_id) == ("refused", True, None)
        counts = site.call(routes.REPORT).requests[one.type]
        assert (counts["unanswered"], counts["on_time"]) == (1, 0)
    site.assert_sound()


def test_a_restriction_is_not_lifted_while_an_erasure_waits(site, memory, mia):
    memory.place_hold("mia", "A claim")
    held = memory.erase("mia")
    with refused("erasure_waits"):
        site.request("lift_restriction", "mia")
    assert [one.id for one in memory.requests()] == [held.request]


def test_a_withdrawal_points_out_an_unknown_purpose_or_user(site, mia):
    def warnings(user, purpose):
        return site.request("withdrawal", user, purpose=purpose).warnings

    assert warnings("mia", "marketing") == []
    assert (
        warnings("mia", "marketting") == warnings("mia", "marketting") == [doubts.UNKNOWN_PURPOSE]
    )
    assert warnings("bobb", "marketing") == [doubts.UNKNOWN_USER]
