"""Policies, cosignatures and the bundles that carry them."""

import json
from base64 import b64decode, b64encode

import pytest
from support.witness import Witness

from twincore_audit import (
    AuditError,
    Malformed,
    Signer,
    Tampered,
    WitnessPolicy,
    check_quorum,
    open_checkpoint,
    verify_bundle,
    verify_witnessed,
)
from twincore_audit._checkpoint import sign_checkpoint
from twincore_audit._documents import sign_document

A, B, C = (Witness(f"{name}.test") for name in "abc")
THREE = f"witness a {A.key}\nwitness b {B.key}\nwitness c {C.key}\n"
LOG = Signer.generate("log.test")


def cosigned(note, witness, time=1_800_000_000):
    witness.time = time
    return note + witness.cosign(note.partition("\n\n")[0] + "\n")


def seen(witness, size, time):
    note = cosigned(sign_checkpoint(LOG, size, bytes(32)).note, witness, time)
    return open_checkpoint(note, [LOG.verifier])


def test_a_policy_is_read_as_people_save_it():
    text = f"\ufeff# ours\r\n\r\nlog {LOG.verifier}\r\n"
    text += f"\twitness  a {A.key} https://a.test/x # main\r\n{B.key}"
    listed = WitnessPolicy.parse(text).witnesses
    assert [(str(one.key), one.url) for one in listed] == [
        (A.key, "https://a.test/x"),
        (B.key, None),
    ]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("https://secret.test", "expected"),
        ("witness d https://secret.test", "NAME\\+ID\\+KEY"),
        (f"witness d {LOG.verifier}", "type 0x04"),
        (f"witness d x{A.key}", "id does not match"),
        (f"witness d {A.key}", "line 1 has the same key"),
        ("group a any b", "taken"),
        ("group g 3 a b", "a number from 1"),
        ("group g 0 a b", "a number from 1"),
        ("group g 2 a a", "only once"),
        ("quorum secret", "no earlier line"),
    ],
    ids=range(10),
)
def test_a_bad_line_is_named_and_not_repeated(line, said):
    with pytest.raises(Malformed, match=f"^line 4: .*{said}") as caught:
        WitnessPolicy.parse(THREE + line)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("quorum", "size", "time"),
    [
        ("", 5, 300),
        ("quorum b", 7, 300),
        ("group g any a b c\nquorum g", 9, 200),
        ("group g 2 a b c\nquorum g", 7, 300),
        ("group g any a b\ngroup h all g c\nquorum h", 5, 200),
    ],
)
def test_the_quorum_decides_how_far_and_when(quorum, size, time):
    found = check_quorum(
        WitnessPolicy.parse(THREE + quorum), [seen(A, 9, 200), seen(B, 7, 300), seen(C, 5, 100)]
    )
    assert (found.size, found.time.timestamp()) == (size, time)


def test_a_quorum_cannot_be_met_cheaply():
    twice = [seen(A, 9, 200), seen(A, 8, 100)]
    with pytest.raises(Tampered, match=r"no cosignature of b\.test, c\.test"):
        check_quorum(WitnessPolicy.parse(THREE + "group g 2 a b c\nquorum g"), twice)
    with pytest.raises(Tampered, match=r"no cosignature of b\.test"):
        check_quorum(WitnessPolicy.parse(A.key) & WitnessPolicy.parse(B.key), twice)
    for text in ("", THREE + "quorum none"):
        with pytest.raises(AuditError, match="demands no witness"):
            check_quorum(WitnessPolicy.parse(text), twice)
    with pytest.raises(Malformed, match="already a quorum"):
        WitnessPolicy.parse(THREE + "quorum a\nquorum none")


def test_a_cosignature_covers_its_time_and_its_checkpoint():
    note, other = (sign_checkpoint(LOG, size, bytes(32)).note for size in (9, 10))
    line = cosigned(note, A).removeprefix(note)
    data = bytearray(b64decode(line.split()[2]))
    data[11] ^= 1
    backdated = f"{note}— a.test {b64encode(data).decode()}\n"
    for bad in (backdated, other + line, cosigned(note, A, 2**63 - 1)):
        with pytest.raises(Tampered, match="does not verify"):
            check_quorum(WitnessPolicy.parse(A.key), [open_checkpoint(bad, [LOG.verifier])])


def export(site, indexes, notes):
    entries = site.call("entries", indexes)
    return site.call("bundle", entries, None, {"cosigned": notes}, notes)


def signed_again(site, bundle, notes):
    """What the operator, who has the signing key, can do."""
    bundle = {**bundle, "scope": {"cosigned": notes}}
    del bundle["signature"]
    return {**bundle, "signature": sign_document(site.signer, "bundle", bundle)}


def check(bundle, keys, policy=A.key):
    return verify_witnessed(json.dumps(bundle).encode(), keys, WitnessPolicy.parse(policy))


def test_a_bundle_is_witnessed_only_as_far_as_the_cosigned_tree(site):
    note = cosigned(site.call("head").note, A)
    site.rotate()
    site.write(site.mia)
    entries, witnessed = check(export(site, [0, 41], [note]), site.public[-1:])
    assert (entries, str(witnessed)) == (2, "up to entry 41 at 2027-01-15T08:00:00Z")
    later = export(site, [41, 42], [note])
    assert verify_bundle(json.dumps(later).encode(), site.public) == 2
    with pytest.raises(Tampered, match="entry 42: the ledger was witnessed only up to entry 41"):
        check(later, site.public)
    for notes, policy in (([], A.key), ([note], B.key)):
        with pytest.raises(Tampered, match="no cosignature"):
            check(export(site, [0], notes), site.public, policy)


def test_a_bundle_cannot_borrow_the_cosignature_of_another_tree_or_origin(site):
    head = site.call("head")
    site.write(site.mia)
    bundle = export(site, [0], [head.note])
    forked = sign_checkpoint(site.signer, head.size, bytes(32))
    unproven = sign_checkpoint(site.signer, head.size + 1, bytes(32))
    elsewhere = sign_checkpoint(LOG, head.size, head.root)
    assert check(signed_again(site, bundle, [cosigned(head.note, A)]), site.public)
    for one, said in (
        (forked, "not extend"),
        (unproven, "no proof"),
        (elsewhere, "no cosignature"),
    ):
        with pytest.raises(AuditError, match=said):
            check(signed_again(site, bundle, [cosigned(one.note, A)]), site.public)
    for notes in ("text", [7], ["text"]):
        with pytest.raises(Malformed):
            check(signed_again(site, bundle, notes), site.public)
