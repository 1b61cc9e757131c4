import re
from xml.etree import ElementTree

from support.tables import table_with

from twincore.schemas import routes

MARKUP = "</svg><script>alert(1)</script><td>"
REFUND = {
    "id": "refund",
    "description": MARKUP,
    "start": "asked",
    "states": {
        "paid": {"description": MARKUP},
        "asked": {"to": ["checked", "asked"]},
        "checked": {"to": "paid", "back": "asked"},
    },
    "variables": {'金额"&': "asked"},
}


def test_a_workflow_is_drawn_for_review_and_once_in_force(site, visitor):
    proposal = site.call(routes.PROPOSE, table=table_with(workflows=[REFUND]), reason="refunds")
    reviewer = visitor(site.key("reviewer"))
    assert "May go back to" in reviewer.open(f"/rules/proposals/{proposal.id}")
    reviewer.send("approve", digest=proposal.digest)
    site.call(routes.ACTIVATE, id=proposal.id)

    text = reviewer.open("/rules?lang=zh")
    assert "可回退到" in text and '金额"&' in text and MARKUP not in reviewer.page.text
    assert "闲置 900 秒" in text
    assert f"refund {MARKUP}" in text and f"终止 {MARKUP}" in text
    svg = ElementTree.fromstring(re.search('<svg role="img".*?</svg>', reviewer.page.text, re.S)[0])
    assert [one.text for one in svg.iter("text")] == ["asked", "checked", "paid"]
    assert {(g.get("class"), g.find("title").text) for g in svg.iter("g")} == {
        ("move", "asked → checked"),
        ("move", "asked → asked"),
        ("move", "checked → paid"),
        ("way-back", "checked → asked"),
    }
