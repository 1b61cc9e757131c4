"""Bundles: chosen entries with their proofs, to be checked offline. No I/O."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ._checkpoint import Checkpoint, open_checkpoint, read_checkpoint
from ._documents import (
    check_document,
    items,
    members,
    parse_json,
    proven_header,
    read_proof,
    sign_document,
    utf8,
    write_proof,
)
from ._entry import SALT_BYTES, Entry, Header, KeyFor, commit_to, open_body
from ._errors import AuditError, Malformed, Tampered
from ._merkle import EMPTY_ROOT, leaf_hash, root_through, verify_consistency
from ._notes import Signer, VerifierKey, from_base64, to_base64
from ._policy import Witnessed, WitnessPolicy, check_quorum

_FORMAT = "twincore-bundle-1"
_MEMBERS = ("format", "scope", "checkpoint", "consistency", "entries", "signature")
# The member of `scope` that lists cosigned checkpoints. Every verifier of this format lets `scope`
# hold anything, and refuses a new member beside it.
COSIGNED = "cosigned"


class _Proven(NamedTuple):
    indexes: list[int]
    cosigned: list[Checkpoint]


def write_bundle(
    signer: Signer,
    head: Checkpoint,
    proven: Iterable[tuple[Entry, list[bytes]]],
    key_for: KeyFor | None,
    scope: Mapping[str, Any],
    links: Mapping[int, list[bytes]],
) -> dict[str, Any]:
    bundle = {
        "format": _FORMAT,
        "scope": dict(scope),
        "checkpoint": head.note,
        "consistency": {str(size): write_proof(proof) for size, proof in links.items()},
        "entries": [_write_entry(entry, proof, key_for) for entry, proof in proven],
    }
    return {**bundle, "signature": sign_document(signer, "bundle", bundle)}


def _write_entry(entry: Entry, proof: list[bytes], key_for: KeyFor | None) -> dict[str, Any]:
    item = {"leaf": entry.leaf.decode(), "body": None, "salt": None, "proof": write_proof(proof)}
    if entry.sealed is not None and key_for and (key := key_for(entry.header)):
        salt, body = open_body(entry, key)
        # As text, since the commitment is to these very bytes.
        item.update(body=body.decode(), salt=to_base64(salt))
    return item


def verify_bundle(data: bytes, keys: Sequence[VerifierKey], checkpoints: Sequence[str] = ()) -> int:
    """Return how many entries a bundle proves, or raise `Tampered` or `Malformed`.

    A plain `AuditError` means that the bundle has no proof that ties it to one of `checkpoints`.
    """
    return len(_verify(data, keys, checkpoints).indexes)


def verify_witnessed(
    data: bytes, keys: Sequence[VerifierKey], policy: WitnessPolicy, checkpoints: Sequence[str] = ()
) -> tuple[int, Witnessed]:
    """As `verify_bundle`, and raise `Tampered` unless the policy's quorum vouches for every entry.

    Return how many entries the bundle proves, and how far and when its ledger was witnessed.
    """
    indexes, cosigned = _verify(data, keys, checkpoints)
    # A witness keeps one history for each origin, so a fork could be cosigned under another.
    origins = {key.name for key in keys}
    witnessed = check_quorum(policy, (one for one in cosigned if one.origin in origins))
    for index in indexes:
        if index >= witnessed.size:
            reason = f"the ledger was witnessed only {witnessed}"
            raise Tampered(index, f"{reason}: export again after the next checkpoint")
    return len(indexes), witnessed


def _verify(data: bytes, keys: Sequence[VerifierKey], checkpoints: Sequence[str]) -> _Proven:
    # 1. The shape.
    bundle = parse_json(data, "bundle")
    name, scope, note, links, listed, signature = members(bundle, "a bundle", *_MEMBERS)
    if name != _FORMAT or not isinstance(links, dict):
        raise Malformed(f"the bundle is not in the format {_FORMAT}")

    # 2. Each entry is in the signed tree, and each body is the one committed to.
    head = open_checkpoint(note, keys)
    held = [open_checkpoint(checkpoint, keys) for checkpoint in checkpoints]
    held_sizes = {checkpoint.size for checkpoint in held}
    roots = {0: EMPTY_ROOT, head.size: head.root}
    indexes, last = [], -1
    for item in items(listed, "a bundle's entries"):
        text, body, salt, path = members(item, "an entry", "leaf", "body", "salt", "proof")
        leaf, proof = utf8(text, "a leaf"), read_proof(path)
        header = proven_header(leaf, proof, head)
        if header.index <= last:
            raise Tampered(header.index, "it is repeated or out of order")
        last = header.index
        indexes.append(last)
        if body is not None or salt is not None:
            _check_body(header, from_base64(salt, "a salt"), utf8(body, "a body"))
        if last + 1 in held_sizes:
            roots[last + 1] = root_through(leaf_hash(leaf), last, head.size, proof)

    # 3. Nothing was dropped or added since the export. Last, as it cannot name an entry.
    del bundle["signature"]
    check_document(signature, keys, "bundle", bundle)

    # 4. The bundle's tree extends each checkpoint that the verifier holds, or a witness cosigned.
    # The proof ties the latter to the signed head, so a retired key is not needed to open them.
    notes = scope.get(COSIGNED, []) if isinstance(scope, dict) else []
    cosigned = [read_checkpoint(one) for one in items(notes, "the cosigned checkpoints")]
    for checkpoint in (*held, *cosigned):
        _check_link(checkpoint, head, roots.get(checkpoint.size), links.get(str(checkpoint.size)))
    return _Proven(indexes, cosigned)


def _check_body(header: Header, salt: bytes, body: bytes) -> None:
    # With a salt of any length, bytes could move between the salt and the body.
    if len(salt) != SALT_BYTES or commit_to(salt, body) != header.commitment:
        raise Tampered(header.index, "its body does not match the header's commitment")


def _check_link(held: Checkpoint, head: Checkpoint, root: bytes | None, proof: object) -> None:
    if root is not None:
        if root != held.root:
            raise Tampered(None, f"the bundle forks from the checkpoint of size {held.size}")
    elif proof is not None:
        verify_consistency(held.size, head.size, read_proof(proof), held.root, head.root)
    else:
        raise AuditError(
            f"no proof ties the bundle's tree of size {head.size} to the checkpoint of size"
            f" {held.size}: export it again with that checkpoint"
        )
