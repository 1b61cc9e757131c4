"""Markdown from a web page."""

import re

from bs4 import BeautifulSoup, Tag
from bs4.element import NavigableString
from markdownify import MarkdownConverter

from twincore.interfaces.importing._problem import parsing
from twincore.interfaces.importing.documents import _furniture
from twincore.interfaces.importing.documents._layout import HAN, RAISED

_NOT_CONTENT = ["title", "script", "style", "template", "noscript", "nav", "svg", "select", "img"]
_HEADINGS = [f"h{level}" for level in range(1, 7)]
_BLOCKS = [
    *("main", "header", "footer", "aside", "address", "center", "figure", "form", "fieldset"),
    *("legend", "details", "summary", "button"),
]
_WIDEST_SPAN = 50
_ROW_END = "\0"  # which no parsed page holds. The converter would take a newline for a space
_WRAPPED_HAN = re.compile(rf"(?<=[{HAN}])[ \t]*\r?\n\s*(?=[{HAN}])")


def from_html(html: str) -> str:
    with parsing("a web page"):
        page = BeautifulSoup(html, "lxml")
        title = " ".join(page.head.title.text.split()) if page.head and page.head.title else ""
        for tag in page.find_all(_NOT_CONTENT):
            tag.decompose()
        _furniture.strip(page)
        for tag in page.find_all("summary"):
            if tag.text.strip() and not tag.find(_HEADINGS):  # it heads what it unfolds
                tag.string = " ".join(tag.text.split())
                tag.name = "b"
                tag.wrap(page.new_tag("p"))
        for tag in page.find_all("sup"):  # or a price and its footnote would be one number
            if re.fullmatch(r"[-−+]?\d+(?:, ?\d+)*", tag.text.strip()):
                tag.string = tag.text.translate(RAISED)
        for run in page.find_all(string=_WRAPPED_HAN):
            if type(run) is NavigableString and not run.find_parent("pre"):
                run.replace_with(_WRAPPED_HAN.sub("", run))
        for tag in page.find_all(_BLOCKS):
            tag.name = "div"  # or the converter would run their words together
        for tag in page.find_all("font"):
            tag.unwrap()  # old pages leave these open, hundreds deep
        for table in page.find_all("table"):
            _unwrap_if_layout(table)
        _plain_inline(page)
        converter = MarkdownConverter(
            heading_style="atx",
            bullets="-",
            # A backslash inside an address or a key would hide it from the guard.
            escape_asterisks=False,
            escape_underscores=False,
            wrap=True,
            wrap_width=None,
        )
        for table in page.find_all("table"):
            _write_table(page, table, converter)
        text = converter.convert_soup(page).replace("\xad", "")
        text = re.sub(r"\n(?:[ \xa0]*\n)+", "\n\n", text.replace(_ROW_END, "\n")).strip()
    return f"# {title}\n\n{text}" if title and text and not page.h1 else text


def _unwrap_if_layout(table: Tag) -> None:
    """Inside a table of Markdown, headings and paragraphs would be lost."""
    if table.find(["table", "h1", "h2", "h3"]) or table.get("role") == "presentation":
        parts = table.find_all(["thead", "tbody", "tfoot", "tr", "td", "th"])
        for tag in [table, *(part for part in parts if part.find_parent("table") is table)]:
            tag.name = "div"


def _write_table(page: BeautifulSoup, table: Tag, converter: MarkdownConverter) -> None:
    """The first row is the header. A cell that spans rows is repeated, so each row reads alone."""

    def span(cell: Tag, name: str) -> int:
        count = re.match(r"[1-9]\d{0,3}", str(cell.get(name)))
        return min(int(count[0]), _WIDEST_SPAN) if count else 1

    rows: list[dict[int, str]] = [{} for _ in table.find_all("tr")]
    # A header has two rows if a cell in the first groups those below it.
    first: list[list[Tag]] = [list(row.find_all(["td", "th"])) for row in table("tr", limit=2)]
    top, second = [*first, [], []][:2]
    grouped = len(rows) > 2 and len(top) > 1 and any(span(cell, "colspan") > 1 for cell in top)
    grouped &= any(span(c, "rowspan") == 2 for c in top) or all(c.name == "th" for c in second)
    for number, row in enumerate(table.find_all("tr")):
        column = 0
        for cell in row.find_all(["td", "th"]):
            cell.name = "div"
            text = " ".join(converter.convert_soup(cell).split()).replace("|", "\\|")
            while column in rows[number]:
                column += 1
            for covered in rows[number : number + span(cell, "rowspan")]:
                beside = text if grouped and number == 0 else ""
                covered |= {column + n: beside if n else text for n in range(span(cell, "colspan"))}
        row.extract()
    if grouped:
        above, below = rows.pop(0), rows[0]
        for n, group in above.items():
            below[n] = ": ".join(filter(None, dict.fromkeys([group, below.get(n)])))
    width = max((max(row, default=0) + 1 for row in rows), default=0)
    lines = [[row.get(n, "") for n in range(width)] for row in rows if any(row.values())]
    if width > 1 and lines:
        lines = [["", *cells, ""] for cells in (lines[0], ["---"] * width, *lines[1:])]
    written = page.new_tag("p", string=_ROW_END.join(" | ".join(cells).strip() for cells in lines))
    table.name = "div"  # what is left is its caption
    table.insert_after(written)


def _plain_inline(page: BeautifulSoup) -> None:
    """Marks inside a name or a number would split it. A bold line may be a heading, and stays."""
    for tag in page.find_all(["a", "b", "strong", "i", "em"]):
        line = tag.parent
        if tag.name == "a":
            stays = str(tag.get("href")).startswith("http") and not tag.find_parent(_HEADINGS)
        else:
            whole = line is not None and line.name == "p" and line.text.strip() == tag.text.strip()
            stays = whole and tag.name in ("b", "strong")
        if not stays:
            tag.name = "span"
