"""Take from a web page what its site puts around every article.

Hidden text stays, since that is how a page holds its folded answers and its other tabs.
"""

import re

from bs4 import BeautifulSoup, Tag

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_ROLES = ("navigation", "search", "menu", "menubar", "dialog", "alertdialog")
_AROUND = re.compile(
    r"\b(?:(?:top|main|sub|side)?(?:nav|menu)(?:bar|igation)?|sidebar|aside|header|banner|footer"
    r"|contentinfo|breadcrumbs?|toc|related|pagination|skip)\b"
)
_CONSENT = re.compile(r"(?:cookies?|consent|gdpr|onetrust) ?(?:banner|bar|notice|consent|popup)")


def strip(page: BeautifulSoup) -> None:
    """The page's `h1` stays, wherever it stands."""
    mains = [tag for tag in page.select("main, [role=main]") if tag.text.strip()]
    if page.body and len(mains) == 1 and mains[0] is not page.body:
        title = [] if mains[0].h1 or not page.h1 else [page.h1.extract()]
        content = mains[0].extract()
        page.body.clear()
        page.body.extend([*title, content])
    for tag in page.body.find_all() if page.body else []:
        if not tag.decomposed and _is_furniture(tag) and not tag.h1:
            tag.decompose()
    for link in page.select(":is(h1, h2, h3, h4, h5, h6) a[href*='#']"):
        if not re.search(r"\w", link.text):  # the mark that links to the heading itself
            link.extract()


def _is_furniture(tag: Tag) -> bool:
    """A name alone is not enough: a restaurant's `menu` and a note in an `aside` are content."""
    if tag.name == "dialog" or tag.get("role") in _ROLES:
        return True
    if tag.name in (*_HEADINGS, "section", "article", "thead", "tr", "th"):
        return False
    names = f"{tag.name} {tag.get('id')} {tag.get('class')} {tag.get('role')}"
    names = re.sub("[-_]", " ", names.lower())
    if _CONSENT.search(names) and tag.find(["button", "a"]):
        return True
    if not _AROUND.search(names) or tag.find(["main", "article"]):
        return False
    if tag.name == "a":
        return "skip" in names
    # One link is no menu: it may be the question that unfolds an answer.
    links = [link for link in tag.find_all("a") if _letters(link) and not _is_a_contact(link)]
    label = tag.find(_HEADINGS)
    letters = _letters(tag) - (_letters(label) if label and not label.a else 0)
    return len(links) > 1 and sum(map(_letters, links)) > 0.6 * letters


def _letters(tag: Tag) -> int:
    return sum(map(str.isalnum, tag.text))


def _is_a_contact(link: Tag) -> bool:
    return str(link.get("href")).startswith(("mailto:", "tel:"))
