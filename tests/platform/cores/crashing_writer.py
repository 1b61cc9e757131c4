"""Applies a fixed history of changes to a core until it is killed. Run by test_damage.py."""

import os
import signal
import sys

import numpy as np

from twincore.storage.cores import Point, _state
from twincore.storage.cores.milvus import MilvusCore
from twincore.storage.cores.qdrant import QdrantCore


def main(engine, directory, steps):
    core = {"QdrantCore": QdrantCore, "MilvusCore": MilvusCore}[engine](directory, 32)
    vectors = np.eye(32, dtype=np.float32)
    core.put([Point("ann", f"m{i}", 1, 0, vectors[i], {7: 1.0}) for i in range(4)])
    core.flush(10)

    def step(action):
        """Die just before or just after the chosen write of the state file."""

        def counted(*arguments):
            for act in (lambda: None, lambda: action(*arguments)):
                act()
                steps[0] -= 1
                if steps[0] < 0:
                    os.kill(os.getpid(), signal.SIGKILL)

        return counted

    _state.write = step(_state.write)
    core.remove("ann", ["m0"])
    core.put([Point("ann", "m1", 2, 0, vectors[9], {8: 1.0})])
    core.put([Point("bob", "m4", 1, 0, vectors[4], {7: 1.0})])
    core.flush(20)
    core.vacuum(["ann"])
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], [int(sys.argv[3])])
