"""Under another name the watermark would be lost, and every core rebuilt after an upgrade."""

import json

import pytest

from twincore.storage.cores import _remote


def test_the_state_file_calls_the_watermark_mark(core, directory):
    core.flush(7)
    state = json.loads((directory / "state.json").read_bytes())["state"]
    assert state == {"dimension": 32, "mark": 7, "shards": {}, "torn": False}


@pytest.mark.parametrize("engine", ["qdrant-server"], indirect=True)
def test_a_qdrant_server_calls_the_watermark_mark(core):
    core.flush(7)
    (record,) = core._client.retrieve(core._name, [_remote.WATERMARK])
    assert record.payload.keys() == {"origin", "mark"}
    assert record.payload["mark"] == 7
