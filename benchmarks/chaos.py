"""Run mixed requests on two API processes and two workers while each part is killed in turn.

python benchmarks/chaos.py [--operations 10000]
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import chaos
from support.cluster import Cluster

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, default=10_000)
    operations = parser.parse_args().operations
    with (
        tempfile.TemporaryDirectory() as name,
        Cluster(Path(name)) as cluster,
        chaos.Fleet(cluster, Path(name)) as fleet,
    ):
        counts, shared = chaos.run(fleet, operations)
    print(
        f"Acknowledged: {counts['stored']:,} writes and updates, {counts['recalled']:,} recalls, "
        f"{counts['deleted']:,} deletions, {counts['erased']:,} erasures and {shared:,} system "
        f"writes. {counts['woken']:,} cold users came back. "
        f"{counts['failed']:,} requests failed while a part was down. None lost, nobody "
        "revived, every erasure completed, verify and fsck clean."
    )
