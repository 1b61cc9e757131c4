"""Ed25519 keys and signed notes, as in c2sp.org/signed-note."""

import base64
import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from ._errors import Malformed, Tampered

MAX_NOTE_CHARACTERS = 1_000_000
MAX_SIGNATURES = 100

_NAME = re.compile(r"[^\s+\x00-\x1f\ud800-\udfff]+")
_FORBIDDEN = re.compile(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]")
_SIGNATURE_LINE = re.compile(rf"— ({_NAME.pattern}) (\S+)")


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def from_base64(text: object, what: str) -> bytes:
    """Accept only the one canonical spelling, so that no changed character goes unnoticed."""
    if isinstance(text, str):
        with suppress(ValueError):
            data = base64.b64decode(text, validate=True)
            if to_base64(data) == text:
                return data
    raise Malformed(f"{what} is not base64")


@dataclass(frozen=True)
class VerifierKey:
    """A named public key. `str(key)` is what an outsider needs to check anything we sign."""

    name: str
    public: bytes

    _TYPE: ClassVar[bytes] = b"\x01"
    _KIND: ClassVar[str] = "an Ed25519 key"

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise Malformed("a key name must not be empty or hold a space or a plus sign")
        if len(self.public) != 32:
            raise Malformed("an Ed25519 public key is 32 bytes")

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = text.removeprefix("\ufeff").strip().split("+", 2)
        if len(parts) != 3:
            raise Malformed("a verifier key has the form NAME+ID+KEY")
        name, key_id, encoded = parts
        material = from_base64(encoded, "the verifier key")
        if not material.startswith(cls._TYPE):
            raise Malformed(f"the verifier key is not {cls._KIND}")
        key = cls(name, material[1:])
        if key.id.hex() != key_id:
            raise Malformed("the verifier key's id does not match its name and key")
        return key

    @cached_property
    def id(self) -> bytes:
        return hashlib.sha256(self.name.encode() + b"\n" + self._TYPE + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{to_base64(self._TYPE + self.public)}"


class Signer:
    """The private key of a ledger. Its name is the origin line of the checkpoints it signs."""

    def __init__(self, origin: str, seed: bytes) -> None:
        if len(seed) != 32:
            raise Malformed("an Ed25519 seed is 32 bytes")
        self.origin = origin
        self.seed = seed
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.verifier = VerifierKey(origin, self._key.public_key().public_bytes_raw())

    @classmethod
    def generate(cls, origin: str) -> Self:
        return cls(origin, os.urandom(32))

    @classmethod
    def from_seed(cls, origin: str, seed: bytes) -> Self:
        return cls(origin, seed)

    def sign_note(self, text: str) -> str:
        return join_note(text, self.verifier, self.signature(text))

    def signature(self, text: str) -> bytes:
        """The bare signature that `sign_note` would attach to `text`."""
        if not text.endswith("\n") or _FORBIDDEN.search(text):
            raise Malformed("a note's text ends in a newline and has no other control character")
        return self._key.sign(text.encode())


def join_note(text: str, key: VerifierKey, signature: bytes) -> str:
    return f"{text}\n{signature_line(key, signature)}"


def signature_line(key: VerifierKey, signature: bytes) -> str:
    return f"— {key.name} {to_base64(key.id + signature)}\n"


def is_signed(text: str, key: VerifierKey, signature: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(key.public).verify(signature, text.encode())
    except InvalidSignature:
        return False
    return True


def open_note(note: str, keys: Iterable[VerifierKey]) -> str:
    """Return the text of a note that one of `keys` signed. Other signatures are ignored."""
    return open_with_signers(note, keys)[0]


def open_with_signers(note: str, keys: Iterable[VerifierKey]) -> tuple[str, list[VerifierKey]]:
    text, signatures = split_note(note)
    trusted = list(keys)
    signers: list[VerifierKey] = []
    for name, key_id, signature in signatures:
        named = [key for key in trusted if (key.name, key.id) == (name, key_id)]
        valid = [key for key in named if is_signed(text, key, signature)]
        if named and not valid:
            raise Tampered(None, "the signature does not match the signed text")
        signers += valid
    if not signers:
        raise Tampered(None, "the note is not signed by a trusted key")
    return text, signers


def split_note(note: object) -> tuple[str, list[tuple[str, bytes, bytes]]]:
    """The text, and each signature's key name, key id and bytes. Nothing is verified."""
    if not isinstance(note, str) or len(note) > MAX_NOTE_CHARACTERS:
        raise Malformed(f"a note is text of at most {MAX_NOTE_CHARACTERS} characters")
    if _FORBIDDEN.search(note):
        raise Malformed("the note holds a control character (were its line ends changed?)")
    text, blank, block = note.rpartition("\n\n")
    if not blank or not block.endswith("\n"):
        raise Malformed("a note is text, a blank line and signature lines that end in a newline")
    lines = block[:-1].split("\n")
    if len(lines) > MAX_SIGNATURES:
        raise Malformed(f"a note has at most {MAX_SIGNATURES} signatures")
    signatures = []
    for line in lines:
        match = _SIGNATURE_LINE.fullmatch(line)
        if match is None:
            raise Malformed("a signature line has the form '— NAME SIGNATURE'")
        data = from_base64(match[2], "a signature")
        if len(data) <= 4:
            raise Malformed("a signature is too short")
        signatures.append((match[1], data[:4], data[4:]))
    return text + "\n", signatures
