"""A header as it is stored: its ids as bytes, without the names of its fields. No I/O.

What is hashed, proved and exported is always the whole header, which `unpack` gives back.
"""

from ._entry import Fields, read_leaf, write_leaf

_TIME, _OPTIONAL = 192, 212  # where they begin among the hex digits
_OPTIONAL_DIGITS = (64, 32, 32, 32)  # of the commitment, the memory, the ref and the subject


def _places(present: int) -> tuple[list[slice | None], int]:
    """Where the optional ids are among the hex digits, and how many bytes all the digits take."""
    places, at = list[slice | None](), _OPTIONAL
    for bit, digits in enumerate(_OPTIONAL_DIGITS):
        places.append(slice(at, at := at + digits) if present >> bit & 1 else None)
    return places, at // 2


# The first byte is 1, where a whole header has a brace. The second says which ids are present.
_PLACES = {bytes([1, present]): _places(present) for present in range(16)}


def pack_fields(fields: Fields) -> bytes:
    action, actor, commitment, core, index, log, memory = fields[:7]
    previous, ref, rule, subject, table, tenant, t = fields[7:]
    present = bool(commitment) | bool(memory) << 1 | bool(ref) << 2 | bool(subject) << 3
    time = f"{t[:4]}{t[5:7]}{t[8:10]}{t[11:13]}{t[14:16]}{t[17:19]}{t[20:26]}"
    digits = f"01{present:02x}{actor}{tenant}{table}{previous}{time}"
    ids = f"{commitment}{memory}{ref}{subject}"
    return bytes.fromhex(digits + ids) + f'{index}"{action}"{log}"{core}"{rule}'.encode()


def pack(leaf: bytes) -> bytes:
    """Anything that is not a header is stored as it is, so a copy hides no damage."""
    fields = read_leaf(leaf)
    return pack_fields(fields) if fields else leaf


def unpack(stored: bytes) -> bytes:
    """The first release stored headers whole. Those come back unchanged, and so does rubbish."""
    if type(stored) is not bytes or stored[:2] not in _PLACES:
        return stored
    places, size = _PLACES[stored[:2]]
    words = stored[2 + size :].decode("latin-1").split('"')
    if len(words) != 5:
        return stored
    (index, action, log, core, rule), digits = words, stored[2 : 2 + size].hex()
    commitment, memory, ref, subject = [digits[place] if place else "" for place in places]
    t = digits[_TIME:_OPTIONAL]
    time = f"{t[:4]}-{t[4:6]}-{t[6:8]}T{t[8:10]}:{t[10:12]}:{t[12:14]}.{t[14:]}Z"
    actor, tenant, table, previous = digits[:32], digits[32:64], digits[64:128], digits[128:_TIME]
    first = action, actor, commitment, core, index, log, memory
    return write_leaf((*first, previous, ref, rule, subject, table, tenant, time))
