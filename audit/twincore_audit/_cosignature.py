"""A witness's Ed25519 cosignatures, as in c2sp.org/tlog-cosignature. No I/O."""

from datetime import UTC, datetime
from typing import NamedTuple

from ._errors import Tampered
from ._notes import VerifierKey, is_signed, signature_line, split_note

_TIME_BYTES = 8
# The end of the year 9999. The specification lets a verifier reject a time in the future.
_LAST_SECOND = 253_402_300_799


class Cosignature(NamedTuple):
    time: datetime
    line: str


class WitnessKey(VerifierKey):
    _TYPE = b"\x04"
    _KIND = "an Ed25519 cosignature key (type 0x04)"

    def cosignature(self, note: str) -> Cosignature | None:
        """This key's cosignature on a checkpoint, if it has one. One that fails is `Tampered`."""
        text, signatures = split_note(note)
        own = [data for name, key_id, data in signatures if (name, key_id) == (self.name, self.id)]
        return min((self._open(text, data) for data in own), default=None)

    def _open(self, text: str, data: bytes) -> Cosignature:
        seconds = int.from_bytes(data[:_TIME_BYTES], "big")
        message = f"cosignature/v1\ntime {seconds}\n{text}"
        if seconds > _LAST_SECOND or not is_signed(message, self, data[_TIME_BYTES:]):
            raise Tampered(None, f"the cosignature of {self.name} does not verify")
        return Cosignature(datetime.fromtimestamp(seconds, UTC), signature_line(self, data))
