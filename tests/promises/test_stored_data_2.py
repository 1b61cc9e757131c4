"""What format 2 added to a data directory, and the way up to it."""

import json
import tarfile
from contextlib import closing
from pathlib import Path

from promises.test_stored_data import holds
from support.commands import Commands
from support.deployment import Deployment

from twincore.storage.directory import FORMAT, MANIFEST


def unpack(version, folder):
    with tarfile.open(Path(__file__).with_name(f"format-{version}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return json.loads((folder / "expected.json").read_text())


def test_an_upgraded_directory_says_so_to_earlier_releases(tmp_path):
    unpack(1, tmp_path)
    Deployment(tmp_path).close()
    assert json.loads((tmp_path / "data" / MANIFEST).read_text())["format"] == FORMAT


def test_looking_at_an_earlier_releases_directory_does_not_upgrade_it(tmp_path):
    unpack(1, tmp_path)
    twincore, before = Commands(tmp_path), (tmp_path / "data" / MANIFEST).read_text()
    assert "first back it up" in twincore("doctor", exits=None).output
    assert "no such column" not in twincore("doctor", exits=None).output
    assert twincore("audit", "key").output.startswith("twincore/")
    twincore("audit", "verify")
    assert (tmp_path / "data" / MANIFEST).read_text() == before


def test_a_cold_merged_user_and_a_published_document_open_whole(tmp_path):
    expected = unpack(2, tmp_path)
    with closing(Deployment(tmp_path)) as site:
        memory, revealed = site.memory, {"reveal": True, "purpose": "test"}
        site.runtime.warm()
        site.assert_sound()
        assert site.actions(user_id="noor").count("cool") == 1
        export = memory.export("noor")
        for part in ("memories", "records"):
            assert export[part] and holds(export[part], expected["cold export"][part]), part

        found = memory.recall("insects", user_id="noor", filters={"topic": "bees"})
        assert ([hit.text for hit in found], found.degraded) == (["I keep bees on the roof"], False)
        assert len(memory.recall("anything", user_id="noor")) == 3
        assert "sam@" not in " ".join(site.texts("noor", **revealed))
        assert memory.state(user_id="noor", session_id="s")[0].state == "open"
        token = "<EMAIL_ADDRESS_1>"
        assert memory.unmask(token, user_id="omar", purpose="test").text == "noor@example.org"
        assert "Ana Silva" in memory.recall("returns")[0].text
        assert "The lift is out of order" in site.texts()
        site.clock.advance(days=8)
        assert "The lift is out of order" not in site.texts()
