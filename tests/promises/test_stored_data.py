"""What users stored with a release opens, whole, in every later one.

Each archive is a data directory of invented data, with its master key. None is ever made again.
"""

import json
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from support.deployment import Deployment, refused

from twincore.operations.audit.verify import verify
from twincore.schemas import routes
from twincore.storage.directory import FORMAT
from twincore_audit import verify_receipt


def holds(found, expected):
    """A later release may add fields, and nothing else."""
    if isinstance(expected, dict):
        return all(name in found and holds(found[name], part) for name, part in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_directory_opens_whole(tmp_path, version):
    with tarfile.open(Path(__file__).with_name(f"format-{version}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    expected = json.loads((tmp_path / "expected.json").read_text())
    with closing(Deployment(tmp_path)) as site:
        site.runtime.warm()
        verify(site.store, [expected["checkpoint"]])
        keys = [key for key, _ in site.store.verifier_keys]
        verify_receipt(json.dumps(expected["receipt"]).encode(), keys)

        export = site.memory.export("mia")
        for part in ("memories", "records", "facts", "profile", "withdrawn_purposes"):
            assert export[part] and holds(export[part], expected["export"][part]), part

        agent = site.as_key(expected["key"])
        assert "vegetarian" in agent.recall("what does Mia eat?", user_id="mia")[0].text
        assert "相机" in agent.recall("苏州", user_id="mia")[0].text
        assert agent.recall("canteen")[0].source == "handbook"
        assert "Be brief." in agent.context("hi", user_id="mia", session_id="s1", budget=900).text
        assert "<PHONE_NUMBER_1>" in agent.remember("Ring 415-555-0142", user_id="mia").text
        again = {"idempotency_key": "once", "path": ["home"], "session_id": "s1"}
        assert agent.remember("I live in Shanghai", user_id="mia", **again).repeated
        assert site.call(routes.AGENT_CHECKPOINTS, user_id="mia", path=[])[0].data == "exact"
        with refused("rule_refused"):
            agent.remember("likes shoes", user_id="mia", purpose="ads")
        with refused("user_blocked"):
            agent.remember("back", user_id="gone")
        assert site.memory.erase("mia").status == "held"
        site.assert_sound()
