"""Erasing a person from other people's memories."""

import shutil
from contextlib import closing

import pytest
from support.deployment import Deployment, refused
from support.interleaving.internals import restore_backup

from twincore.engine.rulebook import Rulebook
from twincore.engine.vaults import Vaults
from twincore.errors import Unavailable
from twincore.schemas import routes
from twincore_audit import Tampered, verify_receipt

NAME, CLAIM = "Priya Nair", "Priya Nair hit my car, and Omar Haddad saw it."
ERASED = "<PERSON_1> hit my car, and Omar Haddad saw it."
CLEAR = {"reveal": True, "purpose": "test"}


def erase(site, *users, value=NAME):
    found = [one.subject for one in site.memory.search_subjects(value) if one.user_id in users]
    assert len(found) == len(users)
    return site.memory.erase_value(value, found)


def said(site, user):
    return site.texts(user, **CLEAR)


@pytest.mark.both_modes
def test_the_value_goes_in_every_spelling_and_the_memories_stay(site):
    memory, here = site.memory, {"user_id": "ben", "session_id": "s"}
    claim = memory.remember(CLAIM, metadata={"driver": NAME}, **here)
    memory.remember("Priya has not paid.", **here)
    memory.add_fact("sues", NAME, user_id="ben")
    memory.set_state({"against": NAME}, **here)
    memory.set_block("human", f"Angry with {NAME}.", user_id="ben")
    memory.remember("Priya Nair is my dentist.", user_id="eva")
    other = site.as_key(site.key("officer", tenant="other"))
    with refused("unknown_subject"):
        other.erase_value(NAME, [memory.subject("ben").subject])

    request = erase(site, "ben")
    assert (request.status, request.subjects) == ("completed", [memory.subject("ben").subject])
    receipt, keys = request.receipt.model_dump(), [key for key, _ in site.store.verifier_keys]
    verify_receipt(receipt, keys)
    assert [part["count"] for part in receipt["removed"]] == [2, 5]
    with pytest.raises(Tampered):
        verify_receipt({**receipt, "subjects": [memory.subject("eva").subject]}, keys)
    assert said(site, "ben") == [ERASED, "<PERSON_1> has not paid."]
    assert said(site, "eva") == ["Priya Nair is my dentist."]
    assert [one.user_id for one in memory.search_subjects(NAME)] == ["eva"]
    assert memory.erase_value(NAME, request.subjects).status == "no_data"

    # Everything that reads or edits those memories goes on, and none brings the value back.
    assert memory.recall("car", user_id="ben", **CLEAR)[0].text == ERASED
    assert memory.unmask("<PERSON_1>", user_id="ben", purpose="test").unfilled == ["<PERSON_1>"]
    assert memory.update(claim.id, pinned=True).text == claim.text
    memory.set_state({"step": 2}, **here)
    memory.set_block("human", "Calm now.", user_id="ben", append=True)
    assert "Priya" not in memory.context("car", budget=900, **here, **CLEAR).text
    assert memory.merge("ben", "eva").memories == 2
    site.run_jobs()
    assert said(site, "eva")[1] == ERASED.replace("_1", "_2")
    assert str(memory.export("eva")).count("Priya") == str(memory.export("eva")).count("dentist")
    site.assert_sound()


def test_a_hold_makes_its_own_vault_wait_even_through_a_merge(site):
    for user in ("ben", "eva", "kept"):
        site.memory.remember(CLAIM, user_id=user)
    hold, kept = (site.memory.place_hold(user, "A claim") for user in ("ben", "kept"))
    request, refusal = erase(site, "ben", "eva"), erase(site, "kept")
    assert (request.status, request.receipt) == ("held", None)
    assert site.memory.complete_request(request.id).status == "held"
    site.memory.refuse_request(refusal.id, "Needed for a legal claim")
    site.memory.remember("Priya has not paid.", user_id="ben")
    site.memory.merge("ben", "account")
    site.run_jobs()
    assert (said(site, "account")[0], said(site, "eva")) == (CLAIM, [ERASED])
    site.assert_sound()
    site.sql("UPDATE value_erasures SET state='refused' WHERE state='held'")
    assert [fault.store for fault in site.call(routes.FSCK, repair=True).faults] == ["choices"]

    for one in (hold, kept):
        site.memory.release_hold(one.id)
    assert site.memory.get_request(request.id).receipt.removed[0]["count"] == 3
    assert said(site, "account") == [ERASED, "<PERSON_1> has not paid."]
    assert said(site, "kept") == [CLAIM]
    site.assert_sound()


def test_it_answers_the_open_request_of_a_person_who_is_only_mentioned(site):
    memory, address = site.memory, "priya@example.com"
    for user in ("ben", "eva"):
        memory.remember(f"{CLAIM} Write to {address}", user_id=user)
    words = {"reference": "DSR-9", "note": "She rang", "received_at": "2025-01-08T00:00:00Z"}
    asked = memory.create_request("erasure", contact="Priya@Example.com", **words)
    backup = site.folder / "backup-data", site.folder / "backup-keys"
    site.call(routes.BACKUP, data=str(backup[0]), keys=str(backup[1]))
    # While a vault has the address, it may be that user's own request.
    ben = memory.subject("ben").subject
    assert memory.erase_value(NAME, [ben], reference="DSR-9").id != asked.id
    assert erase(site, "ben", value=address).id != asked.id
    done = erase(site, "eva", value=address)
    assert (done.id, done.status, done.due_at) == (asked.id, "completed", asked.due_at)
    assert (done.reference, done.contact, done.notes) == ("DSR-9", None, [])
    assert "On 8 January 2025 we received" in memory.letter(done.id).html

    by_name = memory.create_request("erasure", contact="omar@example.com", reference="DSR-10")
    assert memory.erase_value("Omar Haddad", [ben], reference="DSR-10").id == by_name.id
    site.assert_sound()
    restore_backup(site, *backup, site.folder / "restored")
    with closing(Deployment(site.folder / "restored", site.clock)) as restored:
        again = restored.memory.get_request(asked.id)
        assert (again.status, again.reference, again.contact) == ("completed", "DSR-9", None)
        restored.assert_sound()


def test_a_restore_repeats_it_and_reaches_nothing_else(site):
    for user in ("ben", "visitor", "before", "namesake", "held", "later"):
        site.memory.remember("Hello" if user == "later" else CLAIM, user_id=user)
    unsigned = site.memory.create_request("access", contact=NAME)
    site.memory.refuse_request(unsigned.id, "Unsigned")
    backup = site.folder / "backup-data", site.folder / "backup-keys"
    site.call(routes.BACKUP, data=str(backup[0]), keys=str(backup[1]))
    site.memory.remember(CLAIM, user_id="later")
    site.memory.merge("visitor", "account")
    hold = site.memory.place_hold("held", "A claim")
    done, waiting = erase(site, "ben", "account", "before", "later"), erase(site, "held")
    site.memory.merge("before", "namesake")

    restore_backup(site, *backup, site.folder / "restored")
    with closing(Deployment(site.folder / "restored", site.clock)) as restored:
        assert [said(restored, user) for user in ("ben", "account")] == [[ERASED]] * 2
        assert said(restored, "namesake") == [CLAIM, ERASED.replace("_1", "_3")]
        assert said(restored, "held") == [CLAIM]
        assert restored.memory.get_request(done.id).receipt.subjects == done.subjects
        assert {one.memory.get_request(unsigned.id).contact for one in (site, restored)} == {None}
        # This value gets the id and the token that the erased one had in the lost history.
        restored.memory.remember("Katrin Vogel rows", user_id="later")
        restored.memory.release_hold(hold.id)
        assert restored.memory.get_request(waiting.id).status == "completed"
        assert said(restored, "held") == [ERASED]
        assert restored.call(routes.FSCK, repair=True).faults == []
        assert said(restored, "later") == ["Hello", "Katrin Vogel rows"]


@pytest.mark.embedded_only("it copies the key store's file")
def test_neither_a_failure_nor_an_older_key_store_nor_an_edit_keeps_the_value(site, monkeypatch):
    claim = site.memory.remember(CLAIM, user_id="ben")
    site.memory.remember(CLAIM, user_id="eva")
    site.store.keys.database.copy_to(site.folder)

    def fail(*_):
        raise Unavailable("The disk is full.", code="storage_failed")

    with monkeypatch.context() as patch, refused("storage_failed"):
        patch.setattr(Vaults, "erase", fail)
        erase(site, "eva")
    assert site.memory.requests()[0].status == "pending"
    with refused("request_closed"):
        site.memory.refuse_request(site.memory.requests()[0].id, "Too late")
    site.run_jobs()
    assert (site.memory.requests()[0].status, said(site, "eva")) == ("completed", [ERASED])

    def erase_meanwhile(rules, contents):
        monkeypatch.undo()
        erase(site, "ben")
        return rules.scan(contents)

    monkeypatch.setattr(Rulebook, "scan", erase_meanwhile)
    site.memory.update(claim.id, pinned=True)
    assert said(site, "ben") == [ERASED]

    site.close()
    shutil.copy(site.folder / "keys.db", site.settings.data)
    site.start()
    assert said(site, "ben") == said(site, "eva") == [ERASED]
    site.assert_sound()
