"""Decode every file of every store, before and after."""

import logging

import pytest
from support.deployment import refused
from support.store_files import Traces, files_with, holds_text, vectors_in
from support.tables import ERRAND, table_with

from twincore.schemas import routes
from twincore.storage.tables.schema import ledger

MIA = [
    "I'm Mia Chen, on 415-555-0142",
    "我住在苏州市姑苏区平江路88号，邮箱是 mia@example.com",
    "I keep an axolotl called Quillfeather",
]


def write_around(site, write):
    """Run `write` between other people's writes, and return the vectors that it added."""
    site.memory.remember_many(
        {"text": f"Note {n} of Omar Haddad", "user_id": f"other{n}"} for n in range(20)
    )
    site.memory.remember("The canteen opens at noon")
    before = vectors_in(site)
    write()
    added = vectors_in(site) - before
    site.memory.remember_many(
        {"text": f"Call 415-555-01{n:02}", "user_id": f"other{n}"} for n in range(20)
    )
    site.run_jobs()
    return added


def everything_of(site, user):
    for n, text in enumerate(MIA):
        last = site.memory.remember(text, user_id=user, session_id="s", idempotency_key=f"k{n}")
    site.memory.update(last.id, "I keep two axolotls")
    site.memory.recall("axolotl", user_id=user)
    memory, here = site.memory, {"user_id": user, "session_id": "s"}
    memory.remember("I live in Zanzibar", anchor="constraint", pinned=True, **here)
    memory.remember_messages([{"role": "user", "content": "Quillfeather naps"}], **here)
    memory.add_fact("sister", "Priya Nair", user_id=user, sources=[last.id])
    for text in ("Quillfeather eats at noon", "Ring 415-555-0177"):
        memory.set_block("human", text, user_id=user, append=True)
        memory.set_state({"note": text}, idle_seconds=10**6, **here)
        memory.offload(text, action="look it up", **here)
        site.call(routes.PUT_AGENT_CHECKPOINTS, user_id=user, items=[{"path": ["t"], "data": text}])
    site.activate(table_with(workflows=[ERRAND]))
    errand = {"task": "errand", "workflow": "errand", "idle_seconds": 10**6, **here}
    memory.set_state({"note": "Quillfeather's sitter is on 415-555-0179"}, **errand)
    memory.set_state({"note": "Zanzibar"}, to="done", **errand)
    memory.set_state({}, back_to="open", **errand)
    masked = memory.mask("Quillfeather's vet is vet@example.com, or 415-555-0178", user_id=user)
    memory.remember(masked.text.partition(" or ")[2], bind_tokens=True, **here)
    assert "vet@" in memory.unmask(masked.text, user_id=user, purpose="test").text
    assert "Zanzibar" in memory.profile(user_id=user).text
    assert memory.scenes(user_id=user) and memory.context("axolotl", budget=2000, **here).citations


def traces_of_records(site, user):
    """The sealed bodies of each kind of record, and the keyed hashes that find them."""
    subject = site.call(routes.SUBJECT, user_id=user).subject
    bodies = (
        "SELECT substr(sealed, 1, 48) FROM entries AS e JOIN bodies AS b ON b.idx = e.idx + 1"
        " JOIN memories AS m ON m.id = e.memory WHERE owner=? AND kind=? AND length(log) = 1"
    )
    kinds = ("fact", "block", "state", "step", "checkpoint", "record:mask")
    needles = {kind: [body for (body,) in site.sql(bodies, subject, kind)] for kind in kinds}
    slots = site.sql("SELECT slot FROM memories WHERE owner=? AND slot != ''", subject)
    return needles | {"slots": [slot.encode() for (slot,) in slots]}


def traces_in_register(site):
    """What is sealed of each request, and the keyed hashes of whom it names."""
    rows = site.sql("SELECT substr(details, 1, 48), CAST(lookup AS BLOB) FROM requests")
    return [value for row in rows for value in row if value]


@pytest.mark.embedded_only("it searches SQLite's files and the cores' folders")
def test_an_erasure_and_the_scheduled_vacuum_leave_nothing(site):
    user, words = "mia-7Qx", {"reference": "DSR-Wombat", "note": "Her solicitor is Thrupp"}
    site.request("access", user, **words)  # before there is any data
    site.memory.refuse_request(
        site.memory.create_request("access", contact="M@x.eu").id, "Unsigned"
    )
    waiting = site.memory.create_request("access", contact="m@x.eu", **words)
    unidentified = traces_in_register(site)
    traces = Traces.of(site, user, write_around(site, lambda: everything_of(site, user)))
    site.memory.amend_request(waiting.id, user_id=user)
    records = traces_of_records(site, user) | {"requests": traces_in_register(site)}
    traces.needles |= records
    subject = site.call(routes.SUBJECT, user_id=user).subject
    in_clear = ("Zanzibar", "Quillfeather", "Priya", user, "m@x.eu", "Wombat", "Thrupp")
    assert not any(holds_text(site, word) for word in in_clear)
    others = [site.texts(f"other{n}", reveal=True, purpose="test") for n in range(20)]
    assert all(traces.counts().values())
    assert traces.found_in(site) == traces.counts()

    assert site.memory.erase(user).status == "completed"
    at_once = {kind for kind, count in traces.found_in(site).items() if count}
    assert at_once <= {"bodies", "idempotency", *records}
    traces.needles["requests before they had a subject"] = unidentified
    site.clock.advance(days=1)
    site.run_jobs()

    assert not any(traces.found_in(site).values())
    assert not any(holds_text(site, word) for word in in_clear)
    assert traces_in_register(site) == []
    owned = [name for name, table in ledger.tables.items() if "owner" in table.c]
    assert not any(site.sql(f"SELECT * FROM {name} WHERE owner=?", subject) for name in owned)
    assert [site.texts(f"other{n}", reveal=True, purpose="test") for n in range(20)] == others
    assert site.memory.recall("Note 7", user_id="other7")[0].text.startswith("Note 7")
    site.assert_sound()


@pytest.mark.embedded_only("it searches SQLite's files and the cores' folders")
def test_erasing_an_account_leaves_nothing_of_a_visitor_who_was_merged_into_it(site):
    site.memory.remember("Omar Haddad rows", user_id="other")
    others = vectors_in(site)
    assert site.request("access", "visitor", reference="DSR-1").status == "no_data"
    in_register = traces_in_register(site)
    everything_of(site, "visitor")
    site.memory.remember("I feed it", user_id="visitor", session_id="Wexcombe")
    site.run_jobs()
    as_visitor = Traces.of(site, "visitor", vectors_in(site) - others)
    as_visitor.needles |= traces_of_records(site, "visitor")
    as_visitor.needles["requests"] = in_register
    assert as_visitor.found_in(site) == as_visitor.counts()
    site.memory.merge("visitor", "mia")
    # The hash that finds a former user id is the one that `as_visitor` has.
    former = site.sql("SELECT former_lookup FROM subjects", database="keys")
    assert as_visitor.needles["id hash"] == [one.encode()[:48] for (one,) in former if one]
    site.memory.remember("Hello again, I swim", user_id="mia", idempotency_key="k")
    site.run_jobs()
    as_account = Traces.of(site, "mia", vectors_in(site) - others)
    as_account.needles |= traces_of_records(site, "mia")
    assert as_account.found_in(site) == as_account.counts()
    assert not holds_text(site, "Wexcombe")

    assert site.memory.erase("mia").status == "completed"
    site.clock.advance(days=1)
    site.run_jobs()
    for traces in (as_visitor, as_account):
        assert not any(traces.found_in(site).values())
    site.assert_sound()


@pytest.mark.embedded_only("it searches SQLite's files and the cores' folders")
def test_an_erased_value_is_in_no_file_once_its_receipt_is_signed(site):
    said = "Priya Nair hit my car. Priya writes as pn@zorblat.example"
    for user in ("ben", "eva"):
        site.memory.remember(said, user_id=user, idempotency_key="k")
    sealed = [one for (one,) in site.sql("SELECT sealed FROM vault", database="keys")]
    hashes = {one for (one,) in site.sql("SELECT hash FROM value_index", database="keys")}
    traces = Traces({"vault": sealed, "index": [one.encode() for one in hashes]}, set())
    assert traces.found_in(site) == traces.counts() == {"vault": 6, "index": 3, "vectors": 0}
    digests = [one.encode() for (one,) in site.sql("SELECT request FROM idempotency")]

    for value in ("Priya Nair", "pn@zorblat.example"):
        subjects = [one.subject for one in site.memory.search_subjects(value, mentions=True)]
        assert site.memory.erase_value(value, subjects).status == "completed"
    assert not any(traces.found_in(site).values())
    assert not any(holds_text(site, word) for word in ("Priya", "priya", "zorblat"))
    trail = "".join(entry.model_dump_json() for entry in site.memory.trail(limit=1000))
    assert not any(word in trail for word in ("riya", "zorblat", *hashes))

    # A guess at the value could be tested against a write's digest, even by sending it again.
    for guess in (said, said.replace("Priya", "Mia")):
        with refused("idempotency_key_spent"):
            site.memory.remember(guess, user_id="ben", idempotency_key="k")
    site.clock.advance(days=1)
    site.run_jobs()
    assert len(digests) == 2 and not any(files_with(site.folder, one) for one in digests)


@pytest.mark.embedded_only("it searches SQLite's files and the cores' folders")
def test_deleting_a_message_takes_its_facts_off_the_disk(site):
    written = site.memory.remember("I'm Mia Chen and I live in Zanzibar", user_id="mia")
    traces = Traces({"fact": traces_of_records(site, "mia")["fact"]}, set())
    assert traces.found_in(site)["fact"] == 2
    site.memory.delete(written.id)
    site.run_jobs()
    site.clock.advance(days=1)
    site.run_jobs()
    assert not any(traces.found_in(site).values())
    assert site.sql("SELECT * FROM vault", database="keys") == []


@pytest.mark.parametrize("how", ["delete", "expire"])
@pytest.mark.parametrize("user", ["mia", None])
@pytest.mark.embedded_only("it searches SQLite's files and the cores' folders")
def test_one_memory_is_purged_with_the_values_that_only_it_used(site, how, user):
    kept = site.memory.remember("Mia Chen rows", user_id=user)
    written = []

    def write():
        text = "Mia Chen is on 415-555-0142"
        written.append(site.memory.remember(text, user_id=user, ttl_seconds=60))

    vectors = write_around(site, write)
    ((body,),) = site.sql("SELECT sealed FROM bodies WHERE idx=?", written[0].audit[1])
    needles = {"body": [body[:48]]}
    if user:
        subject = site.call(routes.SUBJECT, user_id=user).subject
        rows = site.sql(
            "SELECT sealed FROM vault WHERE subject=? ORDER BY id", subject, database="keys"
        )
        (name,), (phone,) = rows
        needles["phone"] = [phone]
    traces = Traces(needles, vectors)
    assert vectors and traces.found_in(site) == traces.counts()

    if how == "delete":
        site.memory.delete(written[0].id)
    site.clock.advance(seconds=60)
    with refused("not_found"):
        site.memory.get(written[0].id)
    site.run_jobs()
    site.clock.advance(days=1)
    site.run_jobs()

    assert not any(traces.found_in(site).values())
    if user:
        assert files_with(site.folder, name)
        assert site.memory.get(kept.id, reveal=True, purpose="test").text == "Mia Chen rows"
        assert site.memory.remember("On 415-555-0199", user_id=user).text == "On <PHONE_NUMBER_2>"
    site.assert_sound()


def test_no_field_reaches_a_file_a_log_or_the_embedder_in_clear(site, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    phone, memory, embedded = "415-555-0142", site.memory, []
    encoder = site.service.index.encoder
    embed = encoder.embed
    for way in ("embed", "embed_stored"):
        monkeypatch.setattr(encoder, way, lambda texts: embedded.extend(texts) or embed(texts))
    fields = dict.fromkeys(("speaker", "source", "session_id", "idempotency_key"), phone)
    for user in (phone, None):
        metadata = {phone: [phone], "number": 4155550142}
        written = memory.remember(
            f"A xylocarp: {phone}", user_id=user, kind="note", metadata=metadata, **fields
        )
        assert "0142" not in memory.get(written.id).model_dump_json()
        memory.recall(phone, user_id=user, filters={phone: phone})
    here = {"user_id": phone, "session_id": phone}
    records = [
        memory.add_fact("rings", phone, subject=phone, user_id=phone),
        memory.set_block("human", phone, user_id=phone),
        memory.set_state({phone: [phone]}, **here),
        memory.offload(phone, action=phone, result=phone, **here),
        memory.facts(entity=phone, user_id=phone),
        memory.context(phone, budget=2000, **here),
    ]
    for user in (phone, "unknown"):
        site.request(
            "access", user, defer=True, **dict.fromkeys(("contact", "reference", "note"), phone)
        )
    site.key("agent", user_id=phone)
    memory.export(phone)
    with refused("invalid") as caught:
        memory.remember("x", ttl_seconds=phone)
    site.run_jobs()

    seen = [str(caught.value), caplog.text, *embedded]
    seen += [record.model_dump_json() for record in records]
    seen += [entry.model_dump_json(include={"body"}) for entry in memory.trail(limit=1000)]
    assert any("xylocarp" in text for text in embedded)
    assert not any(phone in text or "4155550142" in text for text in seen)
    site.call(routes.HOLD, user_id=phone, reason=f"Court says {phone}")
    assert not holds_text(site, phone)
    assert not holds_text(site, "4155550142")
    assert not holds_text(site, "ylocarp")
    assert holds_text(site, written.id)
