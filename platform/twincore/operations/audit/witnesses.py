"""The ledger's witnesses: who they are, and what each last cosigned or answered."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from hashlib import sha256
from urllib.parse import urlsplit

from twincore.errors import SetupError
from twincore.operations.audit.setback import Setback
from twincore.schemas.stored import Stored
from twincore.settings import Settings
from twincore.storage.database import Connection
from twincore.storage.tables import properties
from twincore.storage.tables.properties import Property
from twincore_audit import Checkpoint, Malformed, Witness, WitnessKey, WitnessPolicy

_PREFIX = "witness."


class Standing(Stored):
    # The last checkpoint that it cosigned, with that cosignature. A restore leaves it true.
    note: str | None = None
    # The rest is of this origin only, since to a witness each origin is another log.
    origin: str = ""
    size: int = 0
    time: float = 0
    setback: Setback | None = None
    fork: str | None = None

    def under(self, origin: str) -> "Standing":
        return self if self.origin == origin else Standing(note=self.note, origin=origin)


def configured(settings: Settings) -> tuple[Witness, ...]:
    """Those in the file of `TWINCORE_WITNESSES`. Raises `SetupError`, which names a bad line."""
    if (path := settings.witnesses) is None:
        return ()
    try:
        content = path.read_bytes()
        is_wide = content.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
        # Only a comment is likely to be in another encoding, and a key has a checksum.
        text = content.decode("utf-16" if is_wide else "utf-8", errors="replace")
        listed = WitnessPolicy.parse(text).witnesses
        for witness in listed:
            if not _is_web_address(witness.url or ""):
                raise Malformed(f"line {witness.line}: an http or https URL must follow the key")
    except OSError as error:
        cause = f"{path} cannot be read: {error.strerror}"
    except Malformed as error:
        cause = f"{path}, {error}"
    else:
        return listed
    raise SetupError(f"TWINCORE_WITNESSES: {cause}.", code="bad_setting")


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def property_of(key: WitnessKey) -> Property[Standing]:
    return Property(_PREFIX + sha256(str(key).encode()).hexdigest()[:32], Standing)


def standing(connection: Connection, key: WitnessKey, origin: str) -> Standing:
    return (property_of(key).get(connection) or Standing()).under(origin)


def cosigned(connection: Connection) -> list[str]:
    """The last checkpoint that each witness cosigned, whether or not it is still listed."""
    standings = properties.named(connection, _PREFIX, Standing).values()
    return sorted(one.note for one in standings if one.note)


def with_cosignatures(connection: Connection, head: Checkpoint) -> str:
    """The head's note, with the line of each witness that cosigned this very checkpoint."""
    notes = [note for note in cosigned(connection) if note.startswith(head.note)]
    return head.note + "".join(note.removeprefix(head.note) for note in notes)
