"""An embeddings endpoint: a mock on loopback, which answers with the real encoder's vectors."""

import json
import threading
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.deployment import deployed, refused

import twincore_encoders
from twincore.engine import embedding
from twincore.schemas import routes
from twincore.settings import Settings


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        mock = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        assert (self.path, self.headers["Authorization"]) == ("/v1/embeddings", "Bearer k")
        assert body["model"] == "m" and all(body["input"])
        mock.seen += body["input"]
        mock.answering.wait()
        if len(body["input"]) > mock.most or any("zither" in text for text in body["input"]):
            self.send_error(400)
            return
        # Shorter than the local model's, not of unit length, and out of order.
        vectors = 3 * mock.encoder.embed(body["input"])[:, :256]
        data = [{"index": n, "embedding": one} for n, one in enumerate(vectors.tolist())][::-1]
        with suppress(ConnectionError):
            self.send_response(mock.status)
            self.end_headers()
            self.wfile.write(mock.body or json.dumps({"data": data}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        vars(mock).update(seen=[], status=200, most=32, body=None, answering=threading.Event())
        mock.encoder = twincore_encoders.load(twincore_encoders.GUARD_MODEL)
        mock.url = f"http://127.0.0.1:{mock.server_port}/v1"
        mock.answering.set()
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        yield mock
        mock.answering.set()
        mock.shutdown()


@pytest.fixture
def site(request, deploy, tmp_path, endpoint):
    if mode := getattr(request, "param", None):
        deploy = partial(deployed, request.getfixturevalue("cluster") if mode == "server" else None)
    with deploy(tmp_path, embedder="m", embedder_url=endpoint.url, embedder_key="k") as deployment:
        yield deployment


def test_it_sees_only_masked_text_and_its_outage_loses_nothing(site, endpoint):
    texts = ["I keep bees", "I row boats. Ring 415-555-0142", "Mia Chen"]
    _, boats, _ = site.memory.remember_many({"text": text, "user_id": "u"} for text in texts)
    assert site.memory.recall("water sports, 415-555-0142", user_id="u")[0].id == boats.id
    assert "I keep bees" in endpoint.seen
    assert not any("0142" in text or "Chen" in text for text in endpoint.seen)

    endpoint.status = 500
    cello = site.memory.remember("I play the cello", user_id="u")
    assert not cello.indexed
    site.restart()
    site.runtime.warm()
    found = site.memory.recall("boats", user_id="u")
    assert (found[0].id, found.degraded) == (boats.id, True)
    with refused("model_unavailable"):
        site.call(routes.REINDEX)
    site.memory.remember("I paint", user_id="other")
    assert site.memory.erase("other").status == "completed"

    endpoint.status = 200
    found = site.memory.recall("musical instrument", user_id="u")
    assert (found[0].id, found.degraded) == (cello.id, False)
    site.assert_sound()

    site.settings = replace(site.settings, embedder=None, embedder_url=None)
    site.restart()
    with refused("embedder_mismatch"):
        site.runtime.warm()
    assert "granite" in site.call(routes.REINDEX).message
    assert site.memory.recall("musical instrument", user_id="u")[0].id == cello.id


@pytest.mark.both_modes
def test_a_refused_text_or_batch_holds_up_no_other_memory(site, endpoint):
    endpoint.most = 10
    site.runtime.warm()
    endpoint.status = 500
    texts = ["I keep bees", "I restore a zither", "I row boats"]
    written = site.memory.remember_many({"text": text, "user_id": "u"} for text in texts)
    assert not any(one.indexed for one in written)

    endpoint.status = 200
    found = site.memory.recall("water sports", user_id="u")
    assert (found[0].text, found.degraded) == (texts[2], False)
    found = site.memory.recall("zither", user_id="u")
    assert (found[0].text, found.degraded) == (texts[1], True)
    assert site.memory.remember("I sold the zither", user_id="u").indexed
    site.assert_sound()


def test_a_bad_answer_is_named_and_a_silent_endpoint_is_waited_for_once(endpoint, tmp_path):
    settings = Settings(tmp_path, embedder_key="k")
    with closing(embedding.remote(settings, endpoint.url, "m")) as embedder:
        for data, cause in [
            ("<html>", "not a list of embeddings"),
            ([], "0 vectors for 1 texts"),
            ([{"embedding": [1, 2]}], "vectors of 2 numbers, and the cores hold 256"),
            ([{"embedding": [0] * 256}], "zero or not finite"),
        ]:
            endpoint.body = json.dumps({"data": data}).encode()
            with pytest.raises(embedding.EmbedderDown, match=cause):
                embedder.embed(["a"])

    endpoint.seen.clear()
    endpoint.answering.clear()
    settings = replace(settings, embedder_timeout_seconds=0.5)
    with closing(embedding.remote(settings, endpoint.url, "m", embedder.identity)) as embedder:
        for text in "ab":
            with pytest.raises(embedding.EmbedderDown, match="in time"):
                embedder.embed([text])
    assert "b" not in endpoint.seen
