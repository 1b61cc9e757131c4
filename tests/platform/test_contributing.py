"""The examples in CONTRIBUTING.md work as printed, and the map of the code names what exists."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "platform" / "twincore"

TRIAL = """
import sys
from contextlib import closing
from pathlib import Path

from support.deployment import Deployment, http, refused

import twincore

folder = Path(sys.argv[1])
assert Path(twincore.__file__).is_relative_to(folder)
user, said, masked = {"user_id": "u1"}, "Ask mia@example.com", "Ask <EMAIL_ADDRESS_1>"

with closing(Deployment(folder / "site")) as site:
    key = site.key("agent")
    with site.serving() as url, http(url, key) as client:
        added = client.post("/v1/bookmarks", json={"text": said, **user})
        assert (added.status_code, added.json()["text"]) == (201, masked), added.text
        site.memory.remember("A memory may still have this kind", kind="bookmark", **user)

        site.memory.set_block("persona", said, **user)
        with twincore.Twincore.connect(url, key) as remote:
            assert remote.block("persona", **user).text == masked
            with refused("not_found"):
                remote.block("person", **user)

    site.restart()
    with site.serving() as url, http(url, key) as client:

        def listed(user_id):
            page = client.post("/v1/bookmarks/list", json={"user_id": user_id}).json()
            return [(one["id"], one["text"]) for one in page["items"]]

        bookmark = added.json()["id"]
        assert (listed("u1"), listed("u2")) == ([(bookmark, masked)], [])
        export = site.memory.export("u1")
        (exported,) = (one for one in export["records"] if one["id"] == bookmark)
        assert (exported["kind"], exported["text"]) == ("record:bookmark", said)
        assert [bookmark] in [read["memories"] for read in export["reads"]]
        site.assert_sound()

        row = "SELECT id FROM memories WHERE id = ?", bookmark
        assert site.sql(*row)
        assert site.memory.erase("u1").status == "completed"
        assert (listed("u1"), site.sql(*row)) == ([], [])
        site.assert_sound()
"""


def patched(source, diff):
    """A hunk's old lines must stand once in the source. The last may be a line's beginning."""
    for hunk in diff.split("@@\n"):
        lines = hunk.splitlines()
        old, new = ("".join(f"\n{one[1:]}" for one in lines if one[0] != sign) for sign in "+-")
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    return source


def apply(example, package):
    """Each code block is for the last file that the text before it names. Gives those files."""
    touched = set()
    for text, language, code in re.findall(r"(.*?)^```(\w+)\n(.*?)^```$", example, re.M | re.S):
        file = package / re.findall(r"`([\w/]+\.py)`", text)[-1]
        assert file.exists() == (language == "diff"), file
        file.write_text(patched(file.read_text(), code) if language == "diff" else code)
        touched.add(file)
    return touched


@pytest.mark.slow
def test_a_record_kind_and_a_route_take_four_files_each_and_work(tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "twincore")
    sections = (ROOT / "CONTRIBUTING.md").read_text().split("\n## ")
    examples = [section for section in sections if section.startswith("Example: ")]
    assert [len(apply(example, package)) for example in examples] == [4, 4]

    path = [str(tmp_path), str(ROOT / "tests"), *filter(None, [os.environ.get("PYTHONPATH")])]
    done = subprocess.run(
        [sys.executable, "-c", TRIAL, tmp_path],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_the_map_names_files_and_functions_that_exist():
    page = (ROOT / "docs" / "code.md").read_text()
    paths = re.findall(r"`(\w+/[\w/.]*)`", page)
    assert [p for p in paths if not ((ROOT / p).exists() or (PACKAGE / p).exists())] == []
    functions = re.findall(r"`(\w+)` in\s`([\w/]+\.py)`", page)
    assert {"store", "recall", "erase"} <= {name for name, _ in functions}
    assert [f for f, file in functions if f"def {f}(" not in (PACKAGE / file).read_text()] == []
