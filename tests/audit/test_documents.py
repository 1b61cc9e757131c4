"""Checkpoints, bundles and receipts, checked with the public key alone."""

import json
from dataclasses import replace
from itertools import count

import pytest

from twincore_audit import (
    AuditError,
    Entry,
    Malformed,
    Signer,
    Tampered,
    VerifierKey,
    open_checkpoint,
    open_note,
    verify_bundle,
    verify_receipt,
)

STRANGER = Signer.generate("example.test/ledger")
SAVED = {
    "BOM": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "no last newline": str.rstrip,
    "blank lines": lambda text: f"\n{text}\n\n",
}


def export(site, checkpoints=()):
    trail = site.call("search", subject=site.mia, limit=99)
    return site.call("bundle", trail, site.key_for, {"subject": site.mia}, checkpoints)


def check(site, bundle, checkpoints=()):
    return verify_bundle(json.dumps(bundle).encode(), site.public, checkpoints)


@pytest.fixture
def receipt(site):
    statement = {"subject": site.mia, "request": site.request, "removed": {"bodies": 21}}
    return site.call("receipt", statement, [site.erase(site.mia)])


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(site, receipt, save):
    head = site.call("head")
    keys = [VerifierKey.parse(save(f"{site.signer.verifier}\n"))]
    assert open_checkpoint(save(head.note), keys) == head
    assert verify_bundle(save(json.dumps(export(site), indent=2)).encode(), keys) == 22
    verify_receipt(save(json.dumps(receipt, indent=2, sort_keys=True)).encode(), keys)


def test_a_witness_may_cosign_a_checkpoint(site):
    head = site.call("head")
    text = open_note(head.note, site.public)
    cosigned = head.note + Signer.generate("witness.test").sign_note(text).splitlines()[-1] + "\n"
    assert open_checkpoint(cosigned, site.public).root == head.root


def test_a_checkpoint_needs_our_key_our_origin_and_its_own_text(site):
    note = site.call("head").note
    text = open_note(note, site.public)
    for forged in (
        STRANGER.sign_note(text),
        note.replace("\n42\n", "\n41\n"),
        site.signer.sign_note(text.replace("example.test", "other.test")),
    ):
        with pytest.raises(Tampered):
            open_checkpoint(forged, site.public)


@pytest.mark.parametrize("rest", ["", "042\nROOT\n", "-1\nROOT\n", "４\nROOT\n", "4\nAAAA\n"])
def test_a_signed_text_that_is_no_checkpoint(empty, rest):
    text = f"{empty.signer.origin}\n" + rest.replace("ROOT", "A" * 43 + "=")
    with pytest.raises(Malformed):
        open_checkpoint(empty.signer.sign_note(text), empty.public)


def test_a_note_past_its_limits_is_refused():
    note = STRANGER.sign_note("text\n")
    for large in ("x" * 1_000_000 + note, note + note.splitlines(keepends=True)[-1] * 100):
        with pytest.raises(Malformed, match="at most"):
            open_note(large, [STRANGER.verifier])


def test_a_bundle_shows_its_own_bodies_and_nothing_of_other_subjects(site):
    bundle = export(site)
    assert check(site, bundle) == 21
    assert json.loads(bundle["entries"][1]["body"]) == {"text": "<PERSON_1> 喜欢 tea"}
    assert site.bo not in json.dumps(bundle)
    with pytest.raises(Tampered, match="trusted key"):
        verify_bundle(json.dumps(bundle).encode(), [STRANGER.verifier])


@pytest.mark.parametrize("purge", [False, True])
def test_an_erased_subjects_bundle_has_headers_only(site, purge):
    site.erase(site.mia, purge)
    bundle = export(site)
    assert check(site, bundle) == 22
    assert {(entry["body"], entry["salt"]) for entry in bundle["entries"]} == {(None, None)}


def test_an_empty_ledger_exports_an_empty_bundle(empty):
    assert check(empty, export(empty)) == 0


@pytest.mark.slow
def test_too_large_a_bundle_is_refused_before_it_is_built(site):
    [entry] = site.call("entries", [0])
    endless = (Entry(replace(entry.header, index=n), entry.leaf, None) for n in count())
    with pytest.raises(AuditError, match="at most 100,000 entries"):
        site.call("bundle", endless, None, {})


def test_the_current_key_alone_verifies_a_bundle(site):
    site.rotate()
    assert verify_bundle(json.dumps(export(site)).encode(), [site.signer.verifier]) == 21


@pytest.mark.parametrize(
    ("forge", "index"),
    [
        (lambda rows: rows[1].update(body=rows[1]["body"].replace("tea", "gin")), 1),
        (lambda rows: rows[3].update(leaf=rows[3]["leaf"].replace("write", "wrote")), 6),
        (lambda rows: rows[3].update(proof=rows[2]["proof"]), 6),
        (lambda rows: rows[3].update(salt=rows[2]["salt"]), 6),
        (lambda rows: rows.insert(3, rows.pop(4)), 6),
        (lambda rows: rows.insert(3, rows[3]), 6),
        (lambda rows: rows.pop(3), None),
        (lambda rows: rows[3].update(body=None, salt=None), None),
    ],
)
def test_a_changed_bundle(site, forge, index):
    bundle = export(site)
    forge(bundle["entries"])
    with pytest.raises(Tampered) as caught:
        check(site, bundle)
    assert caught.value.index == index


def test_a_bundle_is_tied_to_an_earlier_checkpoint(site):
    held = [site.call("head").note]
    site.write(site.bo)
    assert check(site, export(site, held), held) == 21
    with pytest.raises(AuditError, match="export it again") as caught:
        check(site, export(site), held)
    assert not isinstance(caught.value, Tampered)


def test_a_bundle_from_a_fork_is_refused(site):
    before = site.path.read_bytes()
    site.write(site.bo)
    published = [site.call("head").note]
    site.path.write_bytes(before)
    site.write(site.mia)
    ours = [site.call("head").note]
    site.write(site.bo)
    with pytest.raises(Tampered):
        export(site, published)
    with pytest.raises(Tampered, match="forks"):
        check(site, export(site, ours), published)


@pytest.mark.parametrize(
    "change", [{"removed": {"bodies": 22}}, {"subject": "2" * 32}, {"remains": []}]
)
def test_a_changed_receipt(site, receipt, change):
    verify_receipt(receipt, site.public)
    with pytest.raises(Tampered, match="changed after it was signed"):
        verify_receipt({**receipt, **change}, site.public)


def test_a_receipt_cannot_show_one_value_and_prove_another(site, receipt):
    doubled = b'{"removed": {"bodies": 99}, ' + json.dumps(receipt).encode()[1:]
    with pytest.raises(Malformed, match="repeats"):
        verify_receipt(doubled, site.public)


def test_no_receipt_is_signed_without_its_own_erasure(site):
    [asked] = site.commit(site.draft(action="request", subject=site.bo, ref=site.request))
    for indexes in ([], [asked], [asked, site.erase(site.mia)]):
        with pytest.raises(AuditError, match="not the erasure"):
            site.call("receipt", {"subject": site.bo, "request": site.request}, indexes)
