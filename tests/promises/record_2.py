"""What `format-2.tar.xz` was made of: the data of format 1, and a sample of all that is new."""

import json
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path
from unittest import mock

from record import HERE, fill
from support.deployment import Clock, Deployment
from support.tables import ERRAND, table_with, user_rule

from twincore.operations.jobs import segments
from twincore.schemas import routes


def table(notice=""):
    when = "{operation: write, user: false, kind: notice}"
    return table_with(
        "{id: no-ads, when: {purpose: ads}, refuse: Not for ads.}",
        user_rule(cold_after_days=0.5, warm_importance=0.9),
        f"{{id: notice, when: {when}, core: system, {notice}}}",
        workflows=[ERRAND],
    )


def fill_the_day_before(site):
    """So that one user has gone cold. Every owner's index is stored, too."""
    memory, shorter = site.memory, table("retention_days: 9")
    site.activate(table())
    memory.remember("The lift is out of order", kind="notice")
    proposal = site.call(routes.PROPOSE, table=shorter, reason="less", apply_to_stored=True)
    site.call(routes.APPROVE, site.key("reviewer"), id=proposal.id)
    site.call(routes.ACTIVATE, id=proposal.id)
    memory.remember("Returns go to Ana Silva, at returns@example.com", kind="published")
    memory.remember("I keep bees on the roof", user_id="visitor", metadata={"topic": "bees"})
    memory.merge("visitor", "noor")
    memory.remember("Honey makes me sneeze", user_id="noor", importance=1)
    memory.remember("My plumber is at sam@example.net", user_id="noor")
    (found,) = memory.search_subjects("sam@example.net")
    memory.erase_value("sam@example.net", [found.subject])
    task = {"session_id": "s", "workflow": "errand", "idle_seconds": 10**6}
    memory.set_state({"note": "milk"}, user_id="noor", **task)
    site.clock.advance(days=1)
    memory.mask("Write to noor@example.org", user_id="omar")
    with mock.patch.object(segments, "BEHIND", 1):
        site.run_jobs()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        (clock := Clock()).advance(days=-1)
        with closing(Deployment(Path(name), clock)) as site:
            fill_the_day_before(site)
            expected = fill(site) | {"cold export": site.memory.export("noor")}
            site.activate(table("retention_days: 9"))
        (site.folder / "expected.json").write_text(json.dumps(expected))
        with tarfile.open(HERE / "format-2.tar.xz", "x:xz") as tar:
            tar.add(site.folder, ".")
