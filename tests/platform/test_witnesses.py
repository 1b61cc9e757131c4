"""Checkpoints are cosigned by witnesses, who refuse a fork."""

import json
import shutil
import threading
import time
from contextlib import closing

import pytest
from support.deployment import Deployment, deployed, refused
from support.witness import Witness

from twincore.operations.admin import doctor
from twincore.operations.admin.recovery import Overrides
from twincore.operations.admin.restore import restore
from twincore.operations.audit import watch, witnesses
from twincore.operations.audit.verify import verify_witnessed
from twincore.operations.jobs import posting, publishing, witnessing
from twincore.operations.runtime import Runtime
from twincore.schemas import routes
from twincore.settings import Settings
from twincore_audit import Tampered, WitnessPolicy


@pytest.fixture
def ana():
    with Witness("ana.test").serving("/token-s3cret") as witness:
        yield witness


@pytest.fixture
def bo():
    with Witness("bo.test").serving() as witness:
        yield witness


@pytest.fixture
def site(request, tmp_path, ana, bo, monkeypatch):
    """Embedded, unless the test asks for both modes."""
    is_server = getattr(request, "param", None) == "server"
    cluster = request.getfixturevalue("cluster") if is_server else None
    monkeypatch.setattr(doctor, "_embedder", lambda _: "it would load the model")
    listed = tmp_path / "witnesses"
    text = f"# Ours\r\nwitness ana {ana.key} {ana.url}/\r\n\r\nwitness bo {bo.key} {bo.url}\r\n"
    listed.write_bytes(text.encode("utf-8-sig"))
    folder = str(tmp_path / "published")
    with deployed(cluster, tmp_path, witnesses=listed, checkpoints=folder) as site:
        for witness in (ana, bo):
            witness.trust(site.call(routes.VERIFIER_KEY))
        yield site


def grow(site, entries=1):
    for _ in range(entries):
        site.key("agent")


def job(site, **later):
    site.clock.advance(**later)
    publishing.publish_if_due(site.service)


def witnessed(site, *demanded):
    policy = WitnessPolicy.parse("\n".join(witness.key for witness in demanded))
    return verify_witnessed(site.store, policy)[1].size


def faults(site):
    found = doctor.examine(site.settings)
    ours = ("witness", "checkpoints")
    return {one.check: one.detail for one in found if not one.ok and one.check.startswith(ours)}


def published(site):
    return [path.read_text() for path in sorted((site.folder / "published").iterdir())]


@pytest.mark.both_modes
def test_each_checkpoint_is_cosigned_and_published_with_its_cosignatures(site, ana, bo):
    assert "cosigned" not in site.call(routes.BUNDLE)["scope"]
    for entries in (1, 2, 5):
        grow(site, entries)
        job(site, hours=1)
        assert witnessed(site, ana, bo) == site.size()
    assert published(site)[-1] == site.call(routes.LEDGER_CHECKPOINT)
    assert [note.count("\n— ") for note in published(site)] == [3, 3, 3]
    job(site, hours=1)  # it has not grown
    site.call(routes.PUBLISH)
    grow(site)
    job(site, minutes=59)
    assert ana.statuses == bo.statuses == [200] * 4


def test_a_lost_answer_or_a_race_is_no_fork(site, ana, bo):
    job(site)
    grow(site, 2)
    early = site.store.ledger.query(site.store.chain.head)
    grow(site)
    job(site, hours=1)
    listed = witnesses.configured(site.settings)
    assert "later checkpoint" in witnessing.ask(site.service, listed[:1], early)[0]
    site.store.set(witnesses.property_of(listed[1].key), None)
    grow(site)
    job(site, hours=1)
    assert ana.statuses[-2:] == bo.statuses[-2:] == [409, 200]
    assert witnessed(site, ana, bo) == site.size()
    assert watch.read(site.service).sign is None


def test_a_silent_witness_stops_nobody_and_is_asked_less_and_less(
    site, ana, bo, monkeypatch, caplog
):
    site.call(routes.PUBLISH)
    before, woken = site.size(), threading.Event()
    grow(site)
    with monkeypatch.context() as patch:
        patch.setattr(posting, "SECONDS", 1)
        patch.setattr(ana, "add_checkpoint", lambda _: (woken.wait(30), (503, ""))[1])
        started = time.monotonic()
        job(site, hours=1)
        assert time.monotonic() - started < 10
        woken.set()
    assert (witnessed(site, ana), witnessed(site, bo)) == (before, site.size())
    assert "bo.test" in published(site)[-1]

    asked, failed = [], site.clock()
    with monkeypatch.context() as patch:
        patch.setattr(ana, "add_checkpoint", lambda _: (asked.append(site.clock()), (503, ""))[1])
        for _ in range(21):
            job(site, seconds=5)
    assert [(when - failed).seconds for when in asked] == [15, 45, 105]
    assert list(faults(site)) == ["witness ana.test"]
    assert "answered 503" in caplog.text
    assert "s3cret" not in caplog.text + str(faults(site))

    job(site, minutes=2)
    assert (witnessed(site, ana, bo), faults(site)) == (site.size(), {})
    assert sorted(note.count("\n— ") for note in published(site)) == [2, 3, 3]
    assert bo.statuses == [200, 200]


def test_a_failing_folder_or_a_bad_edit_of_the_list_stops_only_itself(site, ana, bo, caplog):
    (site.folder / "published").touch()
    with refused("publish_failed"):
        job(site)
    job(site, seconds=14)
    assert witnessed(site, ana, bo) == site.size()
    assert list(faults(site)) == ["checkpoints"]
    (site.folder / "published").unlink()
    site.settings.witnesses.write_text(f"\n{ana.key} ftp://s3cret.test")
    job(site, seconds=1)
    assert len(published(site)) == 1
    assert list(faults(site)) == ["witnesses"]
    assert "line 2: an http or https URL" in faults(site)["witnesses"]
    assert "line 2" in caplog.text
    assert "s3cret" not in caplog.text


def test_only_a_true_cosignature_by_the_listed_key_is_kept(site, ana, bo, monkeypatch):
    note = site.call(routes.LEDGER_CHECKPOINT)
    text = note.partition("\n\n")[0] + "\n"
    wrong = ("", "<html>", bo.cosign(text), ana.cosign(f"x{text}"), f"\n{ana.cosign(note)}")
    for answer in (*((200, body) for body in wrong), (409, "soon"), (422, ""), (302, "")):
        monkeypatch.setattr(ana, "add_checkpoint", lambda _, answer=answer: answer)
        with refused("publish_failed") as caught:
            site.call(routes.PUBLISH)
        assert "ana.test did not cosign" in str(caught.value)
    with pytest.raises(Tampered, match=r"no cosignature of ana\.test"):
        witnessed(site, ana)
    both = Witness("unknown.test").cosign(text) + ana.cosign(text)
    monkeypatch.setattr(ana, "add_checkpoint", lambda _: (200, both))
    site.call(routes.PUBLISH)
    assert witnessed(site, ana) == site.size()
    assert "unknown.test" not in site.call(routes.LEDGER_CHECKPOINT)


@pytest.mark.parametrize(
    ("entries", "said"),
    [(1, "and the ledger has"), (2, "another root"), (3, "refuses the proof")],
)
def test_a_rollback_or_a_fork_is_refused_and_raises_the_alarm(
    site, ana, tmp_path_factory, caplog, entries, said
):
    job(site)
    site.close()
    # With the journal, which would otherwise refuse the start.
    copy = shutil.copytree(site.folder, tmp_path_factory.mktemp("copy") / "site")
    site.start()
    grow(site, 2)
    job(site, hours=1)
    true = dict(ana.latest)
    with closing(Deployment(copy, site.clock, witnesses=site.settings.witnesses)) as fork:
        grow(fork, entries)
        job(fork, hours=1)
        assert ana.latest == true
        assert said in faults(fork)["witness ana.test"]
        assert said in watch.read(fork.service).sign
        with pytest.raises(Tampered, match=said):
            witnessed(fork, ana)

        asked = len(ana.statuses)
        caplog.clear()
        grow(fork)
        job(fork, hours=1)
        assert len(ana.statuses) == asked
        assert [record.levelname for record in caplog.records] == ["ERROR"] * 2
        with refused("publish_failed"):
            fork.call(routes.PUBLISH)
        assert "a fork or a rollback" in faults(fork)["witness ana.test"]


def test_a_witness_needs_the_new_key_after_a_rotation(site, ana, bo):
    job(site)
    site.call(routes.ROTATE_SIGNER)
    bo.trust(key := site.call(routes.VERIFIER_KEY))
    job(site, hours=1)
    assert key in faults(site)["witness ana.test"]
    ana.trust(key)
    job(site, seconds=15)
    assert (ana.statuses, witnessed(site, ana, bo)) == ([200, 403, 200], site.size())


def test_a_restore_keeps_the_cosignatures_and_is_a_new_log_to_a_witness(site, ana, bo):
    job(site)
    before, folders = site.size(), (site.folder / "backup-data", site.folder / "backup-keys")
    ana.latest[site.store.origin] = before, bytes(32)  # a fork belongs to its origin
    with refused("publish_failed"):
        site.call(routes.PUBLISH)
    site.call(routes.BACKUP, data=str(folders[0]), keys=str(folders[1]))
    grow(site, 3)
    job(site, hours=1)
    site.close()
    key = restore(site.settings, *folders, Overrides(True), clock=site.clock).verifier_key
    site.start()
    job(site)
    assert (ana.statuses[-1], witnessed(site, ana, bo)) == (404, before)
    assert key in faults(site)["witness ana.test"]
    ana.trust(key)
    job(site, seconds=15)
    assert witnessed(site, ana) == site.size()
    assert watch.read(site.service).sign is None


def test_the_command_demands_cosignatures_of_a_ledger_and_of_a_bundle(site, ana, bo, twincore):
    grow(site, 2)
    bo.time += 60
    job(site)
    size, bundle, policy = site.size(), site.folder / "bundle.json", site.settings.witnesses
    entries = {"until": site.clock().replace(year=2026).isoformat()}
    site.clock.advance(days=400)
    grow(site)
    bundle.write_text(json.dumps(site.call(routes.BUNDLE, **entries)))
    offline = ("--bundle", bundle, "--key", site.call(routes.VERIFIER_KEY))
    for what in ((), offline):
        said = twincore.json("audit", "verify", *what, "--witness", policy)
        assert said["witnessed"] == {"size": size, "time": "2027-01-15T08:01:00Z"}
        stranger = ("--witness", ana.key, "--witness", Witness("cy.test").key)
        assert "of cy.test" in twincore("audit", "verify", *what, *stranger, exits=1).stdout
    text = twincore("audit", "verify", "--witness", ana.key).stdout
    assert f"Witnessed up to entry {size - 1} at 2027-01-15T08:00:00Z. Not yet witnessed: " in text
    bundle.write_text(json.dumps(site.call(routes.BUNDLE)))
    assert twincore.json("audit", "verify", *offline, "--witness", policy, exits=1)["index"] == size
    twincore("audit", "verify", "--receipt", bundle, "--witness", policy, exits=2)

    # The published files serve when the database has lost its copies.
    site.sql("DELETE FROM marks WHERE name LIKE 'witness.%'")
    twincore("audit", "verify", "--witness", policy, exits=1)
    (note,) = (site.folder / "published").iterdir()
    twincore("audit", "verify", "--witness", policy, "--checkpoint", note)


def test_a_bad_list_is_refused_at_the_start(tmp_path):
    settings = Settings(tmp_path / "data", tmp_path / "master.key", witnesses=tmp_path / "list")
    with refused("bad_setting"):
        Runtime(settings)
    settings.witnesses.write_text(f"# café\nwitness a {Witness('a.test').key}\n", "utf-16")
    with refused("bad_setting") as caught:
        Runtime(settings)
    assert "line 2: an http or https URL" in str(caught.value)
    assert not settings.data.exists()
