"""Extraction by an LLM, against a mock endpoint on loopback."""

import json
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support.deployment import refused

from twincore.engine import tokens
from twincore.operations.facts import llm as client
from twincore.operations.facts.extraction import extract
from twincore.operations.jobs import schedule
from twincore.settings import Settings


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        mock = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        assert (self.path, self.headers["Authorization"]) == (mock.path, "Bearer k")
        mock.seen.append(json.loads(body["messages"][1]["content"]))
        mock.meanwhile()
        content = mock.content or f"```json\n{json.dumps({'facts': mock.facts})}\n```"
        with suppress(ConnectionError):
            self.send_response(mock.status)
            for header in mock.headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": content}}]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def llm():
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as mock:
        vars(mock).update(seen=[], facts=[], content=None, status=200, meanwhile=lambda: None)
        vars(mock).update(path="/v1/chat/completions", headers={})
        mock.url = f"http://127.0.0.1:{mock.server_port}/v1"
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        yield mock
        mock.shutdown()


@pytest.fixture
def site(deploy, tmp_path, llm):
    with deploy(tmp_path, llm_url=llm.url, llm_model="m", llm_key="k") as deployment:
        yield deployment
        llm.meanwhile = lambda: None


def ask(url, **settings):
    settings = Settings(Path(), llm_url=url, llm_model="m", llm_key="k", **settings)
    found = client.ask(settings, [("user", "I am 34")])
    return [(one.turn, one.value, one.confidence) for one in found]


def fact(relation, value, turn=1, subject="user", confidence=0.9):
    return locals()


def say(site, text, **more):
    return site.memory.remember(text, user_id="u", session_id="s", **more)


def owed(site):
    return len(site.sql("SELECT * FROM extractions"))


def test_turns_are_read_sooner_at_first_then_in_fives_and_when_it_falls_quiet(site, llm):
    for n in range(20):
        say(site, f"Turn {n}")
        extract(site.service)
    assert [len(turns) for turns in llm.seen] == [1, 1, 2, 4, 5, 5]
    site.restart()
    site.clock.advance(minutes=5)
    extract(site.service)
    assert [turn["text"] for turn in llm.seen[-1]] == ["Turn 18", "Turn 19"]
    assert site.actions().count("extract") == 7


def test_it_sees_masked_text_and_its_answer_is_checked(site, llm):
    first = say(site, "Omar Haddad, my brother, can be reached on 415-555-0142")
    second = say(site, "Another early start on the river, oars and all")
    say(site, "Grade nine", readers=["payroll"])
    llm.facts = [
        fact("brother", "<PERSON_1>"),
        fact("phone", "<PHONE_NUMBER_1>", subject="<PERSON_1>"),
        fact("likes", "rowing", turn=2),
        fact("likes", "mornings", turn=2, confidence=0.5),
        fact("phone", "415-555-0199"),
        fact("sister", "<PERSON_7>"),
        fact("likes", "tea", subject="a stranger"),
        fact("likes", "tea", turn=9),
        fact("Not A Slug", "tea"),
        "nonsense",
    ]
    extract(site.service)

    (sent,) = llm.seen
    assert not any(word in json.dumps(sent) for word in ("Omar", "0142", "Grade"))
    found = site.memory.facts(user_id="u", reveal=True, purpose="care")
    assert [(f.subject, f.value, f.origin, f.sources) for f in found] == [
        ("user", "Omar Haddad", "stated", [first.id]),
        ("Omar Haddad", "415-555-0142", "stated", [first.id]),
        ("user", "rowing", "inferred", [second.id, first.id]),
    ]
    site.assert_sound()
    site.memory.delete(first.id)
    assert not site.memory.facts(user_id="u", history=True)


@pytest.mark.parametrize("change", ["delete", "correct", "restrict", "withdraw", "erase"])
def test_nothing_lands_if_the_source_changed_while_the_llm_was_reading(site, llm, change):
    written = say(site, "The asthma is back", purpose="care")
    llm.facts = [fact("condition", "asthma")]
    llm.meanwhile = {
        "delete": lambda: site.memory.delete(written.id),
        "correct": lambda: site.memory.update(written.id, "All is well"),
        "restrict": lambda: site.request("restriction", "u"),
        "withdraw": lambda: site.request("withdrawal", "u", purpose="care"),
        "erase": lambda: site.memory.erase("u"),
    }[change]
    extract(site.service)
    assert len(llm.seen) == 1 and "derive" not in site.actions()

    llm.facts, llm.meanwhile = [], lambda: None
    site.clock.advance(hours=1)
    site.run_jobs()
    assert "asthma" not in json.dumps(llm.seen[1:])
    assert owed(site) == (change == "restrict")


def test_leased_turns_are_not_read_by_a_second_worker(site, llm):
    say(site, "The asthma is back")
    llm.facts, llm.meanwhile = [fact("condition", "asthma")], lambda: extract(site.service)
    extract(site.service)
    assert (len(llm.seen), site.actions().count("derive")) == (1, 1)


def test_an_outage_keeps_the_work_and_nonsense_gives_it_up(site, llm, caplog):
    say(site, "The asthma is back")
    llm.status = 503
    with refused("llm_failed"):
        extract(site.service)
    extract(site.service)
    assert (len(llm.seen), owed(site)) == (1, 1)

    llm.status, llm.content = 200, "I cannot discuss asthma"
    for _ in range(3):
        site.clock.advance(hours=1)
        extract(site.service)
    assert (len(llm.seen), owed(site)) == (4, 0)
    assert "left out" in caplog.text and "asthma" not in caplog.text


def test_a_400_for_a_bad_key_loses_nothing(site, llm):
    say(site, "The asthma is back")
    llm.status, llm.facts = 400, [fact("condition", "asthma")]
    for _ in range(5):
        with refused("llm_failed"):
            extract(site.service)
        site.clock.advance(hours=1)
    llm.status = 200
    extract(site.service)
    assert [one.value for one in site.memory.facts(user_id="u")] == ["asthma"]


def test_a_400_for_one_turn_loses_only_that_turn(site, llm):
    for text in ("A filtered remark", "The asthma is back"):
        say(site, text)

    def filtering():
        llm.status = 400 if "filtered" in json.dumps(llm.seen[-1]) else 200

    llm.meanwhile, llm.facts = filtering, [fact("condition", "asthma")]
    for _ in range(3):
        extract(site.service)
        site.clock.advance(hours=1)
    assert [one.value for one in site.memory.facts(user_id="u")] == ["asthma"]
    assert owed(site) == 0


def test_retry_after_holds_back_every_conversation(site, llm):
    say(site, "The asthma is back")
    llm.status, llm.headers = 429, {"Retry-After": "900"}
    with refused("llm_failed"):
        extract(site.service)
    llm.status = 200
    site.memory.remember("I row", user_id="other", session_id="s")
    site.clock.advance(seconds=899)
    extract(site.service)
    assert len(llm.seen) == 1
    site.clock.advance(seconds=1)
    extract(site.service)
    assert (len(llm.seen), owed(site)) == (3, 0)


def test_a_batch_fits_a_small_models_context(site, llm):
    for n in range(4):
        say(site, f"{n} " + "We rowed down the river at dawn. " * 60)
    say(site, "清晨我们沿着河划船。" * 200)
    site.clock.advance(minutes=5)
    extract(site.service)
    assert sum(map(len, llm.seen)) == 5
    assert max(tokens.count(json.dumps(turns, ensure_ascii=False)) for turns in llm.seen) < 2500


def test_a_text_that_the_model_is_too_slow_for_is_a_bad_answer(llm):
    over = threading.Event()
    llm.meanwhile = lambda: "34" in json.dumps(llm.seen[-1]) and over.wait(30)
    with refused("llm_bad_answer") as error:
        ask(llm.url, llm_timeout_seconds=1)
    over.set()
    assert "TWINCORE_LLM_TIMEOUT_SECONDS" in str(error.value)


@pytest.mark.parametrize("given", ["", "/", "/chat/completions"])
def test_a_query_in_the_url_is_kept(llm, given):
    llm.path = "/v1/a%20b/chat/completions?api-version=2024-10-21"
    assert ask(f"{llm.url}/a%20b{given}?api-version=2024-10-21") == []


def test_a_private_authority_is_trusted_only_when_it_is_named(llm, tmp_path, monkeypatch):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), timedelta(days=1)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(loopback, critical=False).sign(key, hashes.SHA256())
    pem, path = serialization.Encoding.PEM, tmp_path / "both.pem"
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + secret)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    llm.socket = context.wrap_socket(llm.socket, server_side=True)
    url = llm.url.replace("http", "https")
    with refused("llm_failed"):
        ask(url)
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    assert ask(url) == []


AGE = '{"turn": "1", "subject": "user", "relation": "age", "value": 34, "confidence": "0.9"}'


@pytest.mark.parametrize(
    "content",
    [
        f"[{AGE}]",
        f'In the form {{"facts": []}} or {{so}}, see [1]: {{"facts": [{AGE}]}} {{done}}',
        [{"type": "thinking", "thinking": []}, {"type": "text", "text": f'{{"facts": [{AGE}]}}'}],
    ],
)
def test_answers_are_read_as_models_write_them(llm, content):
    llm.content = content
    assert ask(llm.url) == [(1, "34", 0.9)]


def test_a_slow_job_does_not_hold_up_the_others(site):
    started, other_ran = threading.Event(), threading.Event()
    waited = []

    def slow(_):
        started.set()
        waited.append(other_ran.wait(30))

    jobs = {
        "slow": schedule.Job(slow, 60, apart=True),
        "other": schedule.Job(lambda _: started.wait(30) and other_ran.set(), 60),
    }
    scheduler = schedule.Scheduler(site.service, jobs)
    other_ran.wait(30)
    scheduler.stop()
    assert waited == [True]
