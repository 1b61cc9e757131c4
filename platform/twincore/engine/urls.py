"""Tell whether a text, as far as it has come, ends inside a URL.

A client fetches an image or a link's preview by itself, so a value in a URL goes to that host.
Where it is unclear whether a URL has ended, it has not.
"""

import re

_START = re.compile(
    # An HTML attribute, a style or a Markdown link, whatever it holds.
    r"(?P<lead>\b(?:href|src|srcset|action|poster|background)\s{0,8}=\s{0,8}(?:\\?[\"'])?"
    r"|\burl\(\s{0,8}[\"']?|\]\(\s{0,8}<?)"
    r"|(?<![a-z0-9])(?:[a-z][a-z0-9+.-]{0,30}:(?:\\?/){2}|(?:https?|mailto):|www\.)"
    r"|(?<![a-z0-9:/])//(?![\s/])"
    # Chat programs make a link of a bare host with a path.
    r"|(?<![a-z0-9@.-])(?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,24}(?::\d{1,5})?[/?#]",
    re.IGNORECASE | re.ASCII,
)
_ENDS = {
    "": re.compile(r"[ \t\r\n]"),
    # A quoted URL in prose or in JSON.
    '"': re.compile(r'[ \t\r\n"]'),
    "'": re.compile(r"[ \t\r\n']"),
    # These may hold spaces.
    '="': re.compile('"'),
    "='": re.compile("'"),
    "=<": re.compile(r"\n|(?<!\d)>"),
}
# What follows a listed beginning must not be able to close the link and open another.
_SCHEME = re.compile(r"[a-z]{1,32}://", re.IGNORECASE)
_ANOTHER = re.compile(r"//|[\s\\\"'()\[\]<>]")
# Longer than any start, and than any beginning that a table can list.
_KEPT = 640


class UrlWatch:
    """It reads what was added only when it is asked, so how the text was cut cannot matter."""

    def __init__(self) -> None:
        self._unread: list[str] = []
        self._end: re.Pattern[str] | None = None  # of the URL that is open
        self._url = ""
        self._is_mixed = False

    def add(self, text: str) -> None:
        self._unread.append(text)

    def current(self) -> str | None:
        """The start of the open URL. It is empty if a second one may have begun inside it."""
        text, at = "".join(self._unread), 0
        self._unread = []
        while True:
            inside = at
            if self._end is None:
                if (start := _START.search(text, at)) is None:
                    self._unread = [text[max(at, len(text) - _KEPT) :]]
                    return None
                at, inside = self._open(text, start)
            if end := self._end and self._end.search(text, at):
                self._end, at = None, end.end()
                continue
            self._url += text[at : at + _KEPT - len(self._url)]
            self._is_mixed |= bool(_ANOTHER.search(text, inside))
            return "" if self._is_mixed else self._url

    def _open(self, text: str, start: re.Match[str]) -> tuple[int, int]:
        """Gives where the URL begins, and where its scheme has ended."""
        if lead := start["lead"]:
            at, self._end = start.end(), _ENDS.get(f"={lead[-1]}", _ENDS[""])
        else:
            at = start.start()
            self._end = _ENDS.get(text[max(at - 1, 0) : at], _ENDS[""])
        self._url, self._is_mixed = "", False
        scheme = _SCHEME.match(text, at)
        return at, scheme.end() if scheme else at
