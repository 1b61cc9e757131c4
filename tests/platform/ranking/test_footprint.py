import re
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from twincore.storage.cores.contract import Point
from twincore.storage.cores.qdrant import QdrantCore

MAPS = Path("/proc/self/smaps")


def resident_megabytes(folder):
    found = re.findall(rf"{re.escape(str(folder))}/.*\n(?:.*\n)*?Rss: *(\d+)", MAPS.read_text())
    return sum(map(int, found)) / 1024


@pytest.mark.skipif(not MAPS.exists(), reason="needs Linux's account of mapped files")
def test_an_open_shard_does_not_page_in_its_empty_room(tmp_path):
    vector = np.eye(384, dtype=np.float32)[0]
    with closing(QdrantCore(tmp_path, 384)) as core:
        core.put([Point("subject", "memory", 1, 0, vector, {1: 1.0})])
    with closing(QdrantCore(tmp_path, 384)) as core:
        assert resident_megabytes(tmp_path) == 0
        core.open_shards()
        assert 0 < resident_megabytes(tmp_path) < 16
        assert len(core.nearest("subject", vector, 5).ids) == 1
