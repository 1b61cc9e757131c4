import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from presidio_analyzer import EntityRecognizer
from support.deployment import http

from twincore.schemas.fields import MAX_BODY_BYTES

PHONE = "415-555-0142"


@pytest.fixture(scope="module")
def served(deploy, tmp_path_factory):
    with deploy(tmp_path_factory.mktemp("api")) as site, site.serving() as url:
        site.url, site.agent_key = url, site.key("agent", "curator")
        with http(url, site.agent_key) as site.client:
            yield site


def body(**fields):
    return json.dumps({"text": f"call {PHONE}", "user_id": "u1", **fields}).encode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (body(text=" "), "text: must not be empty"),
        (body(text=[PHONE]), "text:"),
        (body(txet=PHONE), "txet: unknown field"),
        (body(**{PHONE: 1}), "unknown field"),
        (body(text=f"{PHONE}\0"), "NUL"),
        (body(text=f"{PHONE}\ud800"), "surrogate"),
        (body(user_id=f"{PHONE}\ud800"), "user_id"),
        (body(text=PHONE * 50_000), "at most"),
        (body(occurred_at=PHONE), "occurred_at"),
        (body(purpose=PHONE), "purpose"),
        (body(metadata=json.loads('{"a":' * 20 + f'"{PHONE}"' + "}" * 20)), "nested"),
        (body()[:-1], "not JSON"),
        (body()[:-1] + b', "text": "again"}', "twice"),
        (body()[:-1] + b', "importance": NaN}', "NaN"),
        (body().replace(b"call", b"\xff"), "UTF-8"),
        (b"[" * 100_000, "nested"),
        (json.dumps(PHONE).encode(), "JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_a_problem_that_names_the_cause_and_not_the_value(served, content, cause):
    size = served.size()
    answer = served.client.post("/v1/memories", content=content)
    assert answer.status_code == 422
    assert answer.headers["content-type"] == "application/problem+json"
    assert answer.json()["code"] == "invalid"
    assert cause in answer.json()["detail"]
    assert "0142" not in answer.text
    assert served.size() == size


def test_a_reused_idempotency_key_is_a_conflict(served):
    assert served.client.post("/v1/memories", content=body(idempotency_key="k")).status_code == 201
    other = served.client.post("/v1/memories", content=body(idempotency_key="k", text="other"))
    assert other.status_code == 409


def test_a_user_id_is_not_taken_from_a_url(served):
    answer = served.client.post("/v1/memories/list?user_id=u1", json={})
    assert answer.status_code == 422


@pytest.mark.parametrize(("with_key", "status"), [(True, b"413"), (False, b"401")])
def test_a_body_past_the_limit_is_refused_before_it_is_sent(served, with_key, status):
    key = f"Authorization: Bearer {served.agent_key}\r\n" if with_key else ""
    head = f"POST /v1/memories HTTP/1.1\r\nHost: x\r\n{key}Content-Length: {MAX_BODY_BYTES + 1}"
    with socket.create_connection(("127.0.0.1", urlsplit(served.url).port), 60) as connection:
        connection.sendall(f"{head}\r\n\r\n".encode())
        assert connection.recv(100).split()[1] == status


def test_a_body_of_unknown_length_is_cut_off_at_the_limit(served):
    chunks = (b" " * 2**20 for _ in range(MAX_BODY_BYTES // 2**20 + 1))
    assert served.client.post("/v1/memories", content=chunks).status_code == 413


def test_a_limited_key_is_told_when_to_retry(served):
    with http(served.url, served.key("agent", rate_per_minute=1)) as client:
        first, second = (client.post("/v1/memories/list", json={}) for _ in range(2))
    assert (first.status_code, second.status_code) == (200, 429)
    assert second.headers["retry-after"] == "60"


def test_health_metrics_and_the_reference_need_no_key_and_name_nobody(served):
    served.client.post("/v1/memories", content=body(user_id="mia@example.com"))
    if served.settings.server:  # where the lag is that of a worker's replay
        served.run_jobs()
    with http(served.url) as client:
        assert client.get("/healthz").json() == {"status": "ok"}
        assert client.get("/readyz").json()["status"] == "ready"
        assert "/v1/recall" in client.get("/openapi.json").json()["paths"]
        metrics = client.get("/metrics").text
    assert 'twincore_findings_total{type="PHONE_NUMBER"}' in metrics
    assert 'twincore_stage_seconds_count{stage="guard"}' in metrics
    assert 'twincore_index_lag{core="user"} 0.0' in metrics
    assert PHONE not in metrics and "mia@" not in metrics


class Stalls(EntityRecognizer):
    def __init__(self):
        super().__init__(["STALL"])
        self.entered, self.released = threading.Event(), threading.Event()

    def load(self):
        pass

    def analyze(self, text, entities, nlp_artifacts=None):
        if "stall here" in text:
            self.entered.set()
            self.released.wait(120)
        return []


def test_one_slow_write_stalls_nobody_else(deploy, tmp_path):
    stalls = Stalls()
    with (
        deploy(tmp_path, recognizers=[stalls]) as site,
        site.serving() as url,
        http(url, site.key("agent")) as client,
        ThreadPoolExecutor() as pool,
    ):
        slow = pool.submit(client.post, "/v1/memories", content=body(text="stall here"))
        try:
            assert stalls.entered.wait(120)
            assert client.get("/healthz").status_code == 200
            assert client.post("/v1/memories", content=body(user_id="u2")).status_code == 201
            assert client.post("/v1/recall", json={"query": "call", "user_id": "u2"}).json()[
                "items"
            ]
            assert not slow.done()
        finally:
            stalls.released.set()
        assert slow.result().status_code == 201
