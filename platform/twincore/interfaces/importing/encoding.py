"""The encoding of a file that a command reads."""

import codecs
import math
from typing import BinaryIO

import charset_normalizer

_SAMPLE_BYTES = 64 * 1024
_UNICODE = ["utf_8", "utf_16", "utf_32"]
_UNMARKED = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
# The detector always names a winner, and on a few words it may be wrong. So each of these must
# be less chaotic than its rivals by this much. GB2312 is the everyday part of GB18030: few other
# texts fit it, while an accent and the letter after it often make a character in the next two.
_LEADS = {
    "gb2312": {"cp1252": 0.6, "cp950": -0.1, "cp932": -0.1},
    "gb18030": {"cp1252": 0.8, "cp950": 0.05, "cp932": 0},
    "cp950": {"cp1252": 0.8, "gb18030": 0.3},
    "cp1252": {"gb2312": 0.1, "gb18030": 0.1, "cp950": 0.1},
}
_MAX_CHAOS = 0.5


def encoding_of(file: BinaryIO, stated: str | None = None) -> str:
    """The codec to read `file` with. Decode strictly, since only a sample has been seen.

    When in doubt it is UTF-8, so the reader stops at the first line that is not.
    """
    sample = _sample(file)
    matches = charset_normalizer.from_bytes(
        sample,
        steps=1,
        chunk_size=len(sample),
        threshold=math.inf,  # or valid UTF-8 is ruled out for being full of symbols
        cp_isolation=_UNICODE + (_UNMARKED if b"\0" in sample[:2] else [*_LEADS, "cp932"]),
        preemptive_behaviour=False,  # "charset=" in a memory says nothing about the file
    )
    best = matches.best()
    if best and (best.bom or (best.encoding in _UNMARKED and not stated)):
        return best.encoding  # the file's own mark is surer than the flag
    if stated:
        return "gb18030" if codecs.lookup(stated).name in ("gbk", "gb2312") else stated
    chaos = {name: match.chaos for match in matches for name in match.could_be_from_charset}
    if not sample.decode(errors="ignore").isascii():
        chaos.pop("cp1252", None)  # any bytes fit it, those of damaged UTF-8 too
    for name, leads in _LEADS.items():
        rivals = (chaos.get(rival, math.inf) - lead for rival, lead in leads.items())
        if "utf_8" not in chaos and chaos.get(name, math.inf) <= min(_MAX_CHAOS, *rivals):
            return "gb18030" if name == "gb2312" else name
    return "utf-8"


def _sample(file: BinaryIO) -> bytes:
    """The first lines that are not plain ASCII, which reads the same in every candidate."""
    sample = bytearray()
    while len(sample) < _SAMPLE_BYTES and (line := file.readline(_SAMPLE_BYTES)):
        if b"\0" in line or b"\0" in sample or not line.isascii():
            sample += line
    # Half a character at the end would rule the right encoding out.
    if len(sample) >= _SAMPLE_BYTES and b"\0" in sample:
        del sample[_SAMPLE_BYTES:]
        while any(0xD8 <= byte <= 0xDB for byte in sample[-2:]):  # half a surrogate pair
            del sample[-2:]
    elif len(sample) >= _SAMPLE_BYTES:
        sample = sample.rstrip(bytes(range(0x30, 0x100)))  # lower bytes are whole characters
    return bytes(sample)
