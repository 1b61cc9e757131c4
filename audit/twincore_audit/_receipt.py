"""Receipts: a signed statement about an erasure, with proof of its entries. No I/O."""

from collections.abc import Mapping, Sequence
from typing import Any

from ._checkpoint import Checkpoint, open_checkpoint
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
from ._entry import Entry, Header
from ._errors import AuditError, Malformed, Tampered
from ._notes import Signer, VerifierKey

_FORMAT = "twincore-receipt-1"
_NOT_ITS_OWN = "the receipt's entries are not the erasure of its own subject and request"


def write_receipt(
    signer: Signer,
    head: Checkpoint,
    proven: Sequence[tuple[Entry, list[bytes]]],
    statement: Mapping[str, Any],
) -> dict[str, Any]:
    if "proof" in statement:
        raise AuditError("a receipt's statement cannot have a field named proof")
    if not _records_erasure(statement, [entry.header for entry, _ in proven]):
        raise AuditError(_NOT_ITS_OWN)
    proof = {
        "format": _FORMAT,
        "checkpoint": head.note,
        "entries": [
            {"leaf": entry.leaf.decode(), "proof": write_proof(path)} for entry, path in proven
        ],
    }
    signature = sign_document(signer, "receipt", {**statement, "proof": proof})
    return {**statement, "proof": {**proof, "signature": signature}}


def verify_receipt(receipt: Mapping[str, Any] | bytes, keys: Sequence[VerifierKey]) -> None:
    """Raise `Tampered` or `Malformed` unless the receipt is as one of `keys` signed it.

    Pass a file as its bytes: that also refuses a field that is given twice.
    """
    # 1. The shape.
    document = parse_json(receipt, "receipt") if isinstance(receipt, bytes) else receipt
    if not isinstance(document, Mapping):
        raise Malformed("a receipt must be an object")
    name, note, listed, signature = members(
        document.get("proof"), "a receipt's proof", "format", "checkpoint", "entries", "signature"
    )
    if name != _FORMAT:
        raise Malformed(f"the receipt is not in the format {_FORMAT}")

    # 2. Every field is as it was signed.
    unsigned = {"format": name, "checkpoint": note, "entries": listed}
    check_document(signature, keys, "receipt", {**document, "proof": unsigned})

    # 3. The entries are in the signed tree.
    head = open_checkpoint(note, keys)
    headers = []
    for item in items(listed, "a receipt's entries"):
        leaf, proof = members(item, "an entry", "leaf", "proof")
        headers.append(proven_header(utf8(leaf, "a leaf"), read_proof(proof), head))

    # 4. They record this erasure, not someone else's.
    if not _records_erasure(document, headers):
        raise Tampered(None, _NOT_ITS_OWN)


def _records_erasure(statement: Mapping[str, Any], headers: Sequence[Header]) -> bool:
    if statement.get("subject") is None and (subjects := statement.get("subjects")):
        # A value was erased from these subjects' memories.
        return (
            statement.get("request") is not None
            and all(header.ref == statement["request"] for header in headers)
            and sorted(h.subject or "" for h in headers if h.action == "erase.value") == subjects
        )
    claimed = (statement.get("subject"), statement.get("request"))
    return (
        None not in claimed
        and all((header.subject, header.ref) == claimed for header in headers)
        and any(header.action == "erase" for header in headers)
    )
