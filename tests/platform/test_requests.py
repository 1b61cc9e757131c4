"""The register, the rights other than erasure, holds and the report."""

import json
from datetime import UTC, datetime

from support.deployment import refused

from twincore.schemas import routes


def test_a_request_is_due_in_a_calendar_month_and_can_be_extended_once(site):
    site.memory.remember("Hello", user_id="mia")
    request = site.request("erasure", "mia", defer=True)  # on 31 January
    assert (request.status, request.due_at.isoformat()) == ("pending", "2025-02-28T23:59:59+00:00")
    site.run_jobs()
    assert site.texts("mia") == ["Hello"]
    extended = site.call(routes.EXTEND, id=request.id, reason="Waiting on 415-555-0142")
    assert extended.due_at == datetime(2025, 4, 30, 23, 59, 59, tzinfo=UTC)
    assert extended.extension_reason == "Waiting on 415-555-0142"
    with refused("already_extended"):
        site.call(routes.EXTEND, id=request.id, reason="More")
    done = site.call(routes.COMPLETE, id=request.id)
    assert (done.status, done.extension_reason) == ("completed", None)
    steps = ["write", "request.receive", "list", "request.extend", "erase", "purge"]
    assert site.actions(subject=request.subject) == steps


def test_a_refused_request_keeps_its_reason_and_the_data(site):
    site.memory.remember("Hello", user_id="mia")
    request = site.request("erasure", "mia", defer=True)
    closed = site.call(routes.REFUSE, id=request.id, reason="Identity not shown")
    assert (closed.status, closed.refusal_reason) == ("refused", "Identity not shown")
    with refused("request_closed"):
        site.call(routes.COMPLETE, id=request.id)
    assert [one.id for one in site.call(routes.REQUESTS, status="refused")] == [request.id]
    assert site.texts("mia") == ["Hello"]


def test_an_export_is_complete_and_import_reads_it_back(site, twincore, tmp_path):
    bot = site.agent(name="support bot")
    first = bot.remember(
        "I'm Mia Chen", user_id="mia", purpose="support", source="chat", speaker="Mia Chen",
        session_id="s1", metadata={"phone": "415-555-0142"}, occurred_at="2024-05-01T10:00:00Z",
    )  # fmt: skip
    bot.update(first.id, "I'm Mia Chen, vegetarian")
    bot.remember("我叫王小明", user_id="mia")
    bot.remember("Not hers", user_id="omar")
    bot.recall("food", user_id="mia", purpose="menus", limit=1)
    export = site.memory.export("mia")

    assert (export["user_id"], export["count"], export["purposes"]) == (
        "mia",
        2,
        ["menus", "support"],
    )
    one = export["memories"][0]
    assert (one["text"], one["metadata"]) == ("I'm Mia Chen, vegetarian", {"phone": "415-555-0142"})
    assert (one["written_by"], one["source"], one["retention_days"]) == ("support bot", "chat", 90)
    assert [version["text"] for version in one["earlier_versions"]] == ["I'm Mia Chen"]
    assert [(read["by"], read["purpose"]) for read in export["reads"]] == [("support bot", "menus")]
    assert site.actions(user_id="mia")[-1] == "export"

    (tmp_path / "mia.json").write_text(json.dumps(export))
    elsewhere = ("--data", tmp_path / "elsewhere")
    twincore("import", tmp_path / "mia.json", *elsewhere)
    kept = ("text", "speaker", "source", "metadata", "occurred_at", "purpose")
    again = twincore.json("export", "mia", *elsewhere)["memories"]
    assert [[m[name] for name in kept] for m in again] == [
        [m[name] for name in kept] for m in export["memories"]
    ]


def test_rectification_corrects_only_the_users_own_memory(site):
    hers, his = (site.memory.remember("I live in Leeds", user_id=user) for user in ("mia", "omar"))
    done = site.request("rectification", "mia", memory_id=hers.id, text="I live in York")
    with refused("not_found"):
        site.request("rectification", "mia", memory_id=his.id, text="I live in York")
    assert done.status == "completed"
    assert (site.texts("mia"), site.texts("omar")) == (["I live in York"], ["I live in Leeds"])


def test_restricted_data_is_kept_and_never_recalled(site):
    agent = site.agent()
    written = agent.remember("I row", user_id="mia")
    site.request("restriction", "mia")
    assert not agent.recall("row", user_id="mia")
    assert not site.memory.recall("row", user_id="mia")
    assert not agent.list(user_id="mia")
    with refused("not_found"):
        agent.get(written.id)
    with refused("restricted"):
        agent.remember("More", user_id="mia")
    assert site.memory.export("mia")["count"] == 1
    site.request("lift_restriction", "mia")
    assert [hit.id for hit in agent.recall("row", user_id="mia")] == [written.id]


def test_withdrawal_stops_writes_and_recall_for_that_purpose(site):
    agent = site.agent()
    agent.remember("I like boats", user_id="mia", purpose="marketing")
    agent.remember("My boat leaks", user_id="mia", purpose="support")
    for user in ("mia", "newcomer"):
        site.request("withdrawal", user, purpose="marketing")
        with refused("no_consent"):
            agent.remember("I like kites", user_id=user, purpose="marketing")
    with refused("no_consent"):
        agent.recall("boat", user_id="mia", purpose="marketing")
    assert [hit.text for hit in agent.recall("boat", user_id="mia")] == ["My boat leaks"]
    assert site.call(routes.SUBJECT, user_id="mia").withdrawn_purposes == ["marketing"]
    site.request("consent", "mia", purpose="marketing")
    assert len(agent.recall("boat", user_id="mia", purpose="marketing")) == 2


def test_a_held_erasure_waits_restricted_and_completes_on_the_last_release(site):
    agent = site.agent()
    written = agent.remember("I row", user_id="mia")
    first, second = (site.call(routes.HOLD, user_id="mia", reason="A claim") for _ in range(2))
    with refused("held"):
        agent.delete(written.id)
    receipt = site.memory.erase("mia")
    assert receipt.status == "held"
    assert not agent.recall("row", user_id="mia")
    site.call(routes.RELEASE, id=first.id)
    assert site.memory.export("mia")["count"] == 1
    site.call(routes.RELEASE, id=second.id)
    assert site.call(routes.REQUEST, id=receipt.request).receipt.status == "completed"
    assert site.memory.export("mia") is None
    site.assert_sound()


def test_refusing_a_held_erasure_ends_its_restriction(site):
    site.memory.remember("I row", user_id="mia")
    hold = site.call(routes.HOLD, user_id="mia", reason="A claim")
    site.call(routes.REFUSE, id=site.memory.erase("mia").request, reason="Needed for the claim")
    site.call(routes.RELEASE, id=hold.id)
    assert site.memory.recall("row", user_id="mia")
    site.assert_sound()


def test_expiry_waits_for_a_hold(site):
    written = site.memory.remember("I row", user_id="mia", ttl_seconds=10)
    hold = site.call(routes.HOLD, user_id="mia", reason="A claim")
    site.clock.advance(seconds=10)
    site.run_jobs()
    assert (site.texts("mia"), site.memory.export("mia")["count"]) == ([], 1)
    site.call(routes.RELEASE, id=hold.id)
    site.run_jobs()
    assert site.memory.export("mia")["count"] == 0
    assert site.actions(memory_id=written.id) == ["write", "expire"]


def test_the_report_counts_one_period(site):
    bot = site.agent(name="bot")
    bot.remember("Too early", user_id="mia", purpose="old")
    site.clock.advance(days=1)
    since = site.clock()
    bot.remember("I have asthma, ring 415-555-0142", user_id="mia", purpose="care")
    bot.recall("asthma", user_id="mia", purpose="care")
    site.request("access", "mia")
    late = site.request("restriction", "mia", defer=True)
    site.request("rectification", "mia")
    site.clock.advance(days=40)
    site.call(routes.COMPLETE, id=late.id)

    report = site.call(routes.REPORT, since=since)
    assert (report.purposes, report.masked) == ({"care": 2}, {"PHONE_NUMBER": 1})
    assert (report.special_categories, report.retention_days) == ({"health": 1}, {"90": 1})
    assert report.agents["bot"] == {"write": 1, "derive": 1, "recall": 1}
    timeliness = {type: max(counts, key=counts.get) for type, counts in report.requests.items()}
    assert timeliness == {"access": "on_time", "restriction": "late", "rectification": "overdue"}


def test_expiry_waits_for_a_restriction(site):
    site.memory.remember("I row", user_id="mia", ttl_seconds=60)
    site.request("restriction", "mia")
    site.clock.advance(days=1)
    site.run_jobs()
    assert site.memory.export("mia")["count"] == 1
    site.request("lift_restriction", "mia")
    site.run_jobs()
    assert site.memory.export("mia")["count"] == 0


def test_an_export_names_an_officer_who_read_the_trail(site):
    written = site.memory.remember("I row", user_id="mia")
    site.as_key(site.key("officer", name="olga")).trail()
    (read,) = site.memory.export("mia")["reads"]
    assert (read["by"], read["action"], read["memories"]) == ("olga", "audit", [written.id])
