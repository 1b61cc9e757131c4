"""Pages as a help centre keeps them: only what a visitor reads as the article is stored."""

import pytest

from twincore import Invalid
from twincore.interfaces.importing.documents import formats

LINKS = "<ul><li><a href='https://a.example/'>Home</a><li><a href='/r'>Returns and refunds</a></ul>"
ARTICLE = "<h1>Fees<a href='https://a.example/f#top'>¶</a></h1><p>None"
CODE = "```html\n<!-- kept -->\n\nimport A from 'a';\n\n# b {#c}\n```\n\nType `<!--` and `-->`."


@pytest.fixture
def text_of(saved):
    return lambda content, name, note=print: formats.read(saved(content, name), None, note).strip()


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("source", "text"),
    [
        ('---\n# by legal\ntitle: "Fees: all"\nslug: /f\n---\n\nNone', "# Fees: all\n\nNone"),
        (
            "\ufeff---\ntitle: 2026\ndescription: >\n  Our\n  fees\n---\nNone",
            "# 2026\n\nOur fees\n\nNone",
        ),
        ('+++\ntitle = "A"\ndescription = "All"\n+++\n# Fees\nNone', "# Fees\n\nAll\n\nNone"),
        ("---\nid: 1\n---\nimport A from '@theme/A';\n\n## Fees {#fees}\nNone", "## Fees\nNone"),
        ("<!-- or 90\n\n# days\n-->Thirty{/* ask */} days<!-- x -->.", "Thirty days."),
        *((same, same) for same in (CODE, "---\n\nNote: a\n\n---\nb", "a <!-- b", "import duty")),
    ],
    ids=range(9),
)
def test_markdown_is_read_as_its_site_shows_it(text_of, source, text, ending):
    assert text_of(source.replace("\n", ending), "a.md") == text


def test_a_picture_inside_markdown_is_no_text(text_of):
    data = "data:image/png;base64," + "iVBO" * 300_000
    assert text_of(f"Press ![Save]({data}).\n\n[image1]: <{data}>\n", "a.md") == "Press Save."


def test_a_draft_is_pointed_out_and_broken_front_matter_is_refused(text_of):
    notes = []
    assert text_of("---\ndraft: true\n---\nSoon", "a.md", notes.append) == "Soon"
    assert "draft" in notes[0]
    with pytest.raises(Invalid, match="front matter"):
        text_of("---\ntitle: Fees: all\n---\nNone", "a.md")


@pytest.mark.parametrize(
    "page",
    [
        f"<p>Sale!<main>{ARTICLE}</main><aside><h3>Related</h3>Warranty</aside><footer>© Us",
        "<header><h1>Fees</h1>Sale!</header><div role=main><p>None</div>",
        f"<a class=skip-link href=#m>Skip</a><header>Us{LINKS}</header>{ARTICLE}<footer>{LINKS}",
        f"<div id=top_menu>{LINKS}</div><div role=navigation>Help</div>{ARTICLE}",
        f"<div id=cookie-banner><h2>Privacy</h2><button>OK</button></div>{ARTICLE}",
        f"<div class=has-sidebar>{ARTICLE}<div class=sidebar>{LINKS}</div></div><dialog>Join",
        f"<main><aside><h3>Other articles in this section</h3>{LINKS}</aside>{ARTICLE}",
    ],
    ids=range(7),
)
def test_what_a_site_puts_around_an_article_is_left_out(text_of, page):
    assert text_of(page, "a.html") == "# Fees\n\nNone"


@pytest.mark.parametrize(
    "page",
    [
        "<ul class=menu><li>Soup, 4 euros</ul>",
        "<aside>Soup is extra: <a href=/p>prices</a></aside>",
        "<footer><a href=mailto:a@a.example>Soup desk</a></footer>",
        "<button>Lunch?</button><div hidden>Soup</div>",
        "<section id=cookie-notice><p>Soup <a href=/p>here</a></section>",
        "<main></main><p>Soup",
        "<div class=card-header><a href=#one>Soup?</a></div><div id=one>Yes</div>",
        "<a class=accordion-header href=#one>Soup?</a><div id=one>Yes</div>",
        "<table><tr class=header><th><a href=?a>Soup</a><th><a href=?b>Bread</a><tr><td>4<td>1",
    ],
    ids=range(9),
)
def test_content_that_looks_like_it_stays(text_of, page):
    assert "Soup" in text_of(page, "a.html")


@pytest.mark.parametrize(
    "header",
    [
        "<tr><td rowspan=2>To<td colspan=2>Price<tr><td>Slow<td>Fast",
        "<tr><th><th colspan=2>Price<tr><th>To<th>Slow<th>Fast",
    ],
)
def test_a_header_of_two_rows_names_each_column_in_one(text_of, header):
    assert text_of(f"<table>{header}<tr><td>Oslo<td>4<td>9</table>", "a.html") == (
        "| To | Price: Slow | Price: Fast |\n| --- | --- | --- |\n| Oslo | 4 | 9 |"
    )
