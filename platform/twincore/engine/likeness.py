"""What near-repeats share, so that a recall gives one result for all of them."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Sequence

from twincore_guard import Content

# Not a sign, a symbol or the point in a number: 1.5 is not 15, and C++ is not C.
_PUNCTUATION = re.compile(r"[!?;\"“”«»¡¿。、]|[.,:](?!\d)|(?<=\D)[,:]|(?<=[^\W\d])-(?=[^\W\d])")
_APOSTROPHE = re.compile("['‘’]")
_SPACE_IN_HAN = re.compile("(?<=[\u3400-\u9fff]) | (?=[\u3400-\u9fff])")
# Metadata that says where a message stands in its conversation, and nothing of what it is about.
_PLACE = re.compile(
    r"[ni]|(?:turn|message|msg)[ _-]?(?:id|no|num|number|index|idx)|turn"
    r"|idx|index|seq|sequence|position|ts|timestamp|(?:created|sent)[ _-]?at",
    re.IGNORECASE,
)


def of(content: Content, path: Sequence[str]) -> bytes:
    text = unicodedata.normalize("NFKC", content.text).casefold()
    words = _PUNCTUATION.sub(" ", _APOSTROPHE.sub("", text)).split()
    about = {key: value for key, value in content.metadata.items() if not _PLACE.fullmatch(key)}
    parts = path[-1:], about, content.source or "", _SPACE_IN_HAN.sub("", " ".join(words)) or text
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest()[:16]
