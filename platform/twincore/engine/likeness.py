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
    r"(?:turn|message|msg)[ _-]?(?:id|no|num|number|index|idx)"
    r"|ts|timestamp|(?:created|sent)[ _-]?at",
    re.IGNORECASE,
)
# These say so only with a number. A `position` can also be a job.
_COUNTER = re.compile(r"[ni]|turn|idx|index|seq|sequence|position", re.IGNORECASE)


def _places(key: str, value: object) -> bool:
    return bool(_PLACE.fullmatch(key) or (_COUNTER.fullmatch(key) and str(value).isdecimal()))


def of(content: Content, path: Sequence[str]) -> int:
    text = unicodedata.normalize("NFKC", content.text).casefold()
    words = _PUNCTUATION.sub(" ", _APOSTROPHE.sub("", text)).split()
    about = {key: value for key, value in content.metadata.items() if not _places(key, value)}
    whence = path[-1:], content.source or "", content.speaker or "user"
    parts = whence, about, _SPACE_IN_HAN.sub("", " ".join(words)) or text
    digest = hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest()
    return int.from_bytes(digest[:8], signed=True)
