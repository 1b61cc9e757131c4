"""Ask one witness to cosign a checkpoint: `add-checkpoint` of c2sp.org/tlog-witness."""

import re
from base64 import b64encode
from urllib.parse import urlsplit

from twincore.operations.jobs import posting
from twincore.operations.jobs.posting import Undelivered
from twincore.storage.store import Store
from twincore_audit import AuditError, Checkpoint, Witness

# One to learn the witness's size, one to be cosigned, and one more if another process came between.
_REQUESTS = 3
_SIZE = re.compile(r"[0-9]{1,20}")


class Forked(Exception):
    """The witness has cosigned a history that this ledger does not continue."""


def add_checkpoint(store: Store, witness: Witness, head: Checkpoint, old: int) -> str:
    """Return the head's note with the checked cosignature. Raises `Forked` or `Undelivered`.

    `old` is the size that the witness is thought to have.
    """
    prefix = urlsplit(witness.url or "")
    url = prefix._replace(path=f"{prefix.path.rstrip('/')}/add-checkpoint").geturl()
    until = posting.deadline()
    # An old size beyond the head is only a bad request. Zero makes the witness tell its own.
    old = old if old <= head.size else 0
    for _ in range(_REQUESTS):
        proof = store.ledger.query(store.chain.consistency, old, head.size)
        lines = [f"old {old}", *(b64encode(node).decode() for node in proof), "", head.note]
        status, text = posting.post(url, "\n".join(lines), until)
        if status == 200:
            return head.note + _cosignature(witness, head, text)
        if status == 422 and old:
            raise Forked(f"it refuses the proof that {head.size:,} entries extend its {old:,}")
        # litewitness answers 403 for an unknown origin too.
        if status in (403, 404):
            raise Undelivered(
                f"it answered {status}: check its URL, and give its operator the ledger's key, "
                f"{store.verifier_keys[-1][0]}"
            )
        if status != 409:
            raise Undelivered(f"it answered {status}")
        old = _size_in_conflict(store, head, old, text.strip())
    raise Undelivered("the size that it reports keeps changing")


def _size_in_conflict(store: Store, head: Checkpoint, old: int, text: str) -> int:
    known = int(text) if _SIZE.fullmatch(text) else None
    # 409 is also the answer to another root at the same size, and then need not give a size.
    if old == head.size and known in (old, None):
        raise Forked(f"it has cosigned another root for the same {old:,} entries")
    if known is None or known == old:
        raise Undelivered("it answered 409 without a size to start from")
    if known <= head.size:
        return known
    if known <= (size := store.size()):
        raise Undelivered("it was sent a later checkpoint meanwhile")
    raise Forked(f"it has cosigned {known:,} entries, and the ledger has {size:,}")


def _cosignature(witness: Witness, head: Checkpoint, answer: str) -> str:
    """Only the line of the listed key is kept: any other must be ignored."""
    # After an empty line, what came before it would count as the text that was cosigned.
    lines = "".join(f"{line}\n" for line in answer.splitlines() if line)
    try:
        found = witness.key.cosignature(head.note + lines)
    except AuditError as error:
        raise Undelivered(f"its answer is no valid cosignature: {error}") from None
    if found is None:
        raise Undelivered("its answer has no cosignature by the listed key")
    return found.line
