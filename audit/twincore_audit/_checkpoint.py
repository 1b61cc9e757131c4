"""Signed tree heads, as in c2sp.org/tlog-checkpoint."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ._errors import Malformed, Tampered
from ._notes import Signer, VerifierKey, from_base64, open_with_signers, split_note, to_base64

# Origin, size, root, then any extension lines.
_TEXT = re.compile(r"([^\n]+)\n(0|[1-9][0-9]{0,18})\n([^\n]+)\n(?:[^\n]+\n)*")


@dataclass(frozen=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes
    note: str


def checkpoint_text(origin: str, size: int, root: bytes) -> str:
    return f"{origin}\n{size}\n{to_base64(root)}\n"


def sign_checkpoint(signer: Signer, size: int, root: bytes) -> Checkpoint:
    note = signer.sign_note(checkpoint_text(signer.origin, size, root))
    return Checkpoint(signer.origin, size, root, note)


def open_checkpoint(note: str, keys: Iterable[VerifierKey]) -> Checkpoint:
    """Parse a checkpoint that one of `keys` signed for its own origin.

    It may be as an editor or a shell saved it: with a BOM, CRLF, or blank space around it.
    """
    if isinstance(note, str):
        note = note.removeprefix("\ufeff").replace("\r\n", "\n").strip() + "\n"
    _, signers = open_with_signers(note, keys)
    checkpoint = read_checkpoint(note)
    # A key name has no space, and the first line of all else that we sign has one.
    if all(key.name != checkpoint.origin for key in signers):
        raise Tampered(None, "the checkpoint's origin is not the name of the key that signed it")
    return checkpoint


def read_checkpoint(note: str) -> Checkpoint:
    """Parse a checkpoint, and check no signature."""
    text, _ = split_note(note)
    match = _TEXT.fullmatch(text)
    if match is None:
        raise Malformed("a checkpoint's lines are an origin, a size and a root")
    root = from_base64(match[3], "the checkpoint's root")
    if len(root) != 32:
        raise Malformed("a checkpoint's root is 32 bytes")
    return Checkpoint(match[1], int(match[2]), root, note)
