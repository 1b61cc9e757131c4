import json
import os
import re
import subprocess

import pytest
from support.commands import TWINCORE

pytestmark = pytest.mark.slow


def walk(someone, waiting, seen):
    """Open every kind of page in both languages. Requests and proposals differ by their state."""
    while waiting:
        link = waiting.pop(0)
        path = link.partition("?")[0]
        kind = re.sub("[0-9a-f]{32}", "", path) if "/users/" in path else path
        if kind in seen:
            continue
        seen.add(kind)
        for language, leave in (("en", "Sign out"), ("zh", "退出登录")):
            someone.client.cookies.set("twincore_language", language)
            text = someone.open(link)
            assert leave in text
            assert not re.search(r"\bNone\b(?! yet| given)|%\(|<(a|span|code|td)\b", text), link
        if path.endswith("/receipt"):
            assert 'lang="en"' not in someone.page.text.partition("<main")[2]
        waiting += someone.links()
    return seen


def test_every_page_of_the_demo_opens_and_it_leaves_nothing(tmp_path, visitor):
    command = [TWINCORE, "demo", "--serve", "--port", "0", "--json"]
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        try:
            demo = json.loads(process.stdout.readline())
            url = demo["url"].removesuffix("/console")
            officer, reviewer = (visitor(key["key"], url) for key in demo["keys"][:2])
            assert "offers-agent Stopped after" in officer.text
            seen = walk(officer, ["?charts=1", *map(officer.find, demo["users"])], set())
            assert len(seen) > 20 and any(kind.endswith("/receipt") for kind in seen)
            assert "/rules/new" in walk(reviewer, ["/rules"], set())
            assert list(tmp_path.glob("twincore-*"))
        finally:
            process.terminate()
    assert process.returncode == 0
    assert list(tmp_path.glob("twincore-*")) == []
