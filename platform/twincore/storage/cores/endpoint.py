"""Where a core's server is, and how to be let in."""

import math
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from twincore.errors import SetupError

# Milvus's rule for collection names, which is the stricter of the two.
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,254}")
_SECRET = re.compile(r"[!-~]([ -~]*[!-~])?")


@dataclass(frozen=True)
class Endpoint:
    """`name` is the collection's. `secret` is Qdrant's API key, or Milvus's `user:password`.

    An https URL is checked against `ca_file`, or else against the default authorities.
    """

    url: str
    name: str = "twincore"
    secret: str | None = field(default=None, repr=False)
    ca_file: Path | None = None
    timeout_seconds: float = 10.0

    def __post_init__(self) -> None:
        if problem := self._problem():
            raise SetupError(f"A core's server is set up wrongly: {problem}.", code="bad_endpoint")

    def _problem(self) -> str | None:
        """Never the value itself: a mistyped URL may hold a password."""
        try:
            parts = urlsplit(self.url)
            sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            sound = False
        if not sound or parts.query or parts.fragment or re.search(r"\s", self.url):
            return "the URL must look like https://host:port or http://host:port"
        if "@" in parts.netloc:
            return "the key or token has a setting of its own, and must not be in the URL"
        if not _NAME.fullmatch(self.name):
            return "a collection's name is letters, digits and underscores, with no digit first"
        if self.secret and not _SECRET.fullmatch(self.secret):
            return "the key or token must be printable ASCII, with no space at either end"
        if self.ca_file and parts.scheme != "https":
            return "a CA file is given, but the URL is not https"
        if self.ca_file and not Path(self.ca_file).is_file():
            return f"there is no CA file at {self.ca_file}"
        if self.ca_file and not holds_certificates(self.ca_file):
            return f"the CA file {self.ca_file} cannot be read as PEM certificates"
        if not 0 < self.timeout_seconds < math.inf:
            return "the timeout must be a positive number of seconds"
        return None


def holds_certificates(path: Path) -> bool:
    try:
        ssl.create_default_context(cafile=path)
    except OSError:
        return False
    return True
