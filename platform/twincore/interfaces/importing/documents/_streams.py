"""A limit on what a PDF's streams expand to. pdfminer has none, and expands each in one call."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from io import BytesIO

from pdfminer import pdfparser, pdftypes
from pdfminer.ascii85 import ascii85decode, asciihexdecode
from pdfminer.lzw import LZWDecoder
from pdfminer.runlength import rldecode

from twincore.interfaces.importing._problem import ImportProblem

MAX_EXPANDED_BYTES = 100 * 2**20  # pictures do not count, since they are never expanded

_STEP = 2**12
_ZLIB_HEADER = 2
_END_OF_RUNS = 128  # ISO 32000-1, 7.4.5


@dataclass
class _Allowance:
    left: int

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise ImportProblem(
                f"it expands to more than {MAX_EXPANDED_BYTES // 2**20} MB: split it"
            )


_allowance: ContextVar[_Allowance | None] = ContextVar("allowance", default=None)


@contextmanager
def limited() -> Iterator[None]:
    """Raises `ImportProblem` if the streams that this block reads expand past the limit."""
    token = _allowance.set(allowance := _Allowance(MAX_EXPANDED_BYTES))
    try:
        yield
    finally:
        _allowance.reset(token)
        allowance.spend(0)  # the parsers wrap some errors, and swallow others


class _Stream(pdftypes.PDFStream):
    def decode(self) -> None:
        """Expand it in small steps first, and count them."""
        if (allowance := _allowance.get()) and (data := self.rawdata):
            if self.decipher and self.objid is not None and self.genno is not None:
                data = self.decipher(self.objid, self.genno, data, self.attrs)
            for name, _ in self.get_filters():
                parts = []
                for part in _expanded(name, data):
                    allowance.spend(len(part))
                    parts.append(part)
                data = b"".join(parts)
        super().decode()


def _expanded(name: object, data: bytes) -> Iterator[bytes]:
    if name in pdftypes.LITERALS_FLATE_DECODE:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)  # raw: pdfminer forgives a wrong checksum
        with suppress(zlib.error):
            for at in range(_ZLIB_HEADER, len(data), _STEP):
                yield inflater.decompress(data[at : at + _STEP])
                if inflater.eof:
                    break
    elif name in pdftypes.LITERALS_LZW_DECODE:
        yield from LZWDecoder(BytesIO(data)).run()
    elif name in pdftypes.LITERALS_RUNLENGTH_DECODE:
        at = 0
        while at < len(data) and data[at] != _END_OF_RUNS:
            start, at = at, at + 2 + (data[at] if data[at] < _END_OF_RUNS else 0)
            yield rldecode(data[start:at])
    elif name in pdftypes.LITERALS_ASCII85_DECODE:
        yield ascii85decode(data)
    elif name in pdftypes.LITERALS_ASCIIHEX_DECODE:
        yield asciihexdecode(data)


# The parser takes no class to use. Outside `limited`, this one does just what its base does.
vars(pdfparser)["PDFStream"] = _Stream
