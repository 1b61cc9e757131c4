"""Extraction by an LLM, against a mock endpoint on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support.deployment import refused

from twincore.operations.facts.extraction import extract
from twincore.operations.jobs import schedule


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        mock = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        assert (self.path, self.headers["Authorization"]) == ("/v1/chat/completions", "Bearer k")
        mock.seen.append(json.loads(body["messages"][1]["content"]))
        mock.meanwhile()
        content = mock.content or f"```json\n{json.dumps({'facts': mock.facts})}\n```"
        self.send_response(mock.status)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": content}}]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def llm():
    with HTTPServer(("127.0.0.1", 0), Endpoint) as mock:
        vars(mock).update(seen=[], facts=[], content=None, status=200, meanwhile=lambda: None)
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        yield mock
        mock.shutdown()


@pytest.fixture
def site(deploy, tmp_path, llm):
    url = f"http://127.0.0.1:{llm.server_port}/v1"
    settings = {"llm_url": url, "llm_model": "m", "llm_key": "k"}
    with deploy(tmp_path, **settings) as deployment:
        yield deployment
        llm.meanwhile = lambda: None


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
    assert (len(llm.seen), owed(site)) == (3, 0)
    assert "left out" in caplog.text and "asthma" not in caplog.text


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
