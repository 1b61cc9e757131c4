"""Record what a release promises.

python tests/promises/record.py surface   add the new public names to surface.txt
python tests/promises/record.py format    store a data directory, once for each format
"""

import json
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from support import surface  # noqa: E402
from support.deployment import Deployment  # noqa: E402
from support.tables import table_with  # noqa: E402

from twincore.schemas import routes  # noqa: E402
from twincore.storage.directory import FORMAT  # noqa: E402


def record_surface():
    path = HERE / "surface.txt"
    lines = {*(path.read_text().splitlines() if path.exists() else ()), *surface.lines()}
    path.write_text("".join(f"{line}\n" for line in sorted(lines)))


def fill(site):
    """Invented data of every kind. Returns what a later release must still give."""
    memory, mia, talk = site.memory, {"user_id": "mia"}, {"user_id": "mia", "session_id": "s1"}
    site.activate(table_with("{id: no-ads, when: {purpose: ads}, refuse: Not for ads.}"))
    first = memory.remember("I'm Mia Chen, vegetarian, on 415-555-0142", speaker="Mia", **talk)
    memory.update(first.id, metadata={"floor": 5})
    memory.remember("I live in Shanghai", idempotency_key="once", path=["home"], **talk)
    memory.remember("周五下午去苏州取修好的相机，找王小明", anchor="task", **talk)
    memory.delete(memory.remember("soon deleted", **mia).id)
    memory.remember("The canteen opens at noon", source="handbook")
    memory.add_fact("likes", "rowing", **mia)
    memory.set_block("persona", "Be brief.", **mia)
    memory.set_state({"step": 2}, **talk)
    memory.offload("3 passed", action="run the tests", **talk)
    site.call(routes.PUT_AGENT_CHECKPOINTS, items=[{"path": ["thread"], "data": "exact"}], **mia)
    site.request("withdrawal", "mia", purpose="research")
    site.call(routes.HOLD, reason="a dispute", **mia)
    memory.remember("to be erased", user_id="gone")
    receipt, checkpoint = memory.erase("gone", block=True), site.call(routes.LEDGER_CHECKPOINT)
    site.call(routes.ROTATE_SIGNER)
    return {
        "key": site.key("agent"),
        "checkpoint": checkpoint,
        "receipt": receipt.model_dump(),
        "export": memory.export("mia"),
    }


def record_format():
    archive = HERE / f"format-{FORMAT}.tar.xz"
    with tempfile.TemporaryDirectory() as name:
        with closing(Deployment(Path(name))) as site:
            expected = fill(site)
        (site.folder / "expected.json").write_text(json.dumps(expected))
        with tarfile.open(archive, "x:xz") as tar:
            tar.add(site.folder, ".")


if __name__ == "__main__":
    {"surface": record_surface, "format": record_format}[sys.argv[1]]()
