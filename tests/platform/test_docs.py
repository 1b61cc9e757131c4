"""The commands and examples in the docs are run as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.commands import TWINCORE

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def run(command, twincore):
    path = f"{Path(TWINCORE).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, **twincore.env, "PATH": path}
    done = subprocess.run(
        command, cwd=twincore.data.parent, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_readmes_example_prints_what_it_says(twincore):
    printed = run([sys.executable, "-c", blocks("README.md", "python")[-1]], twincore).splitlines()
    assert printed == ["I'm <PERSON_1>, vegetarian, on <PHONE_NUMBER_1>", "completed"]
    assert all(f"`{line}`" in (ROOT / "README.md").read_text() for line in printed)


@pytest.mark.slow
def test_the_routing_walkthrough_changes_the_table(twincore):
    script = "".join(blocks("docs/routing.md", "sh"))
    printed = run(["bash", "-euo", "pipefail", "-c", script], twincore)
    assert "Memory is not kept for marketing." in printed
    latest = max(twincore.json("rules", "history")["items"], key=lambda rules: rules["version"])
    assert (latest["version"], latest["author"], latest["approved_by"]) == (2, "ana", ["bo"])
    twincore("remember", "Likes shoes", "--user", "u1", "--purpose", "marketing", exits=1)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_between_pages_leads_somewhere():
    broken = []
    for page in (*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")):
        for link in re.findall(r"\]\((?!https?:)([^)]+)", re.sub(r"`[^`]*`", "", prose(page))):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name} links to {link}")
    assert broken == []
