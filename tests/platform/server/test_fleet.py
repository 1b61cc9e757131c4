import pytest
from support import chaos
from support.cluster import wait_until

pytestmark = pytest.mark.slow


def test_real_processes_lose_nothing_while_each_part_is_killed(cluster, tmp_path):
    with chaos.Fleet(cluster, tmp_path) as fleet:
        # Nothing that this leaves connected may spoil the check after the broker's restart.
        wait_until(lambda: "2 answering" in fleet.twincore("doctor", exits=None).output, "workers")
        counts, _ = chaos.run(fleet, 150)
        assert counts["erased"] and counts["failed"]

        checks = {one["check"]: one for one in fleet.twincore.json("doctor")["checks"]}
        assert checks["workers"]["detail"] == "2 answering"

        lines = fleet.log_lines()
        requests = [line for line in lines if line["message"] == "request"]
        assert {"/v1/memories", "/v1/memories/{id}"} <= {line["route"] for line in requests}
        assert len({line["request_id"] for line in requests}) == len(requests)
        assert not any("example.com" in log.read_text() for log in tmp_path.glob("*.log"))

        assert [process.stop() for process in (*fleet.apis, *fleet.workers)] == [0] * 4
        assert not fleet.twincore.json("doctor", exits=1)["ok"]
