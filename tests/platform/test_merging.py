"""A visitor signs in, and what they have joins their account."""

from contextlib import closing
from uuid import uuid4

import pytest
from support.deployment import Deployment, refused
from support.interleaving.internals import remains_of, restore_backup
from support.tables import table_with

from twincore.operations.memory import pipeline
from twincore.operations.subjects import erasure, merging
from twincore.schemas import routes
from twincore.storage.owner import Owner

REVEALED = {"reveal": True, "purpose": "test"}


@pytest.fixture(scope="module")
def site(deploy, tmp_path_factory):
    with deploy(tmp_path_factory.mktemp("merging")) as deployment:
        yield deployment
        deployment.run_jobs()
        deployment.assert_sound()


@pytest.fixture
def users():
    return f"visitor-{uuid4()}", f"account-{uuid4()}"


def subject_of(site, user):
    return site.call(routes.SUBJECT, user_id=user).subject


def test_tokens_are_renumbered_and_all_else_stays(site, memory, users):
    visitor, account = users
    memory.remember("Mia Chen is on mia@example.com", user_id=account)
    said = {"user_id": visitor, "session_id": "chat-1", "ttl_seconds": 3600, "readers": ["agent"]}
    tagged = {"omar@example.com": ["mia@example.com", 4155550142], "phone": 4155550142}
    first = memory.remember("Ask Omar Haddad", metadata=tagged, **said)
    memory.update(first.id, "Ask Omar Haddad or Mia Chen, at mia@example.com")
    memory.remember("Dear <PERSON_1> and <PERSON_7>, see <H_1>", speaker="assistant", **said)
    memory.remember("I live in Leeds", **said)
    before = memory.list(user_id=visitor, **REVEALED).items
    versions = memory.history(first.id, **REVEALED).items
    facts = memory.facts(user_id=visitor).items
    site.clock.advance(minutes=5)

    done = site.agent().merge(visitor, account)

    assert (done.memories, done.records, done.indexed) == (3, len(facts), True)
    assert site.texts(visitor) == []
    assert site.texts(account)[1:3] == [
        "Ask <PERSON_2> or <PERSON_1>, at <EMAIL_ADDRESS_1>",
        "Dear <PERSON_2> and <PERSON>, see <H_1>",
    ]
    assert memory.get(first.id).metadata["<EMAIL_ADDRESS_2>"][0] == "<EMAIL_ADDRESS_1>"
    assert memory.list(user_id=account, session_id="chat-1", **REVEALED).items[::2] == before[::2]
    assert memory.history(first.id, **REVEALED).items == versions
    assert memory.recall("Omar Haddad", user_id=account)[0].id == first.id
    assert "Leeds" in memory.profile(user_id=account).text
    assert memory.merge(visitor, account).memories == 0
    assert memory.remember("Ring Priya Nair", user_id=visitor).text == "Ring <PERSON_1>"

    memory.delete(memory.list(user_id=account)[-1].id)
    assert "Leeds" not in memory.profile(user_id=account).text


def test_two_people_who_share_a_given_name_stay_two(site, memory, users):
    visitor, account = users
    memory.remember("Mia Chen rang. Mia will ring again", user_id=account)
    memory.remember("Mia Wong wrote. Mia will write again", user_id=visitor)
    memory.merge(visitor, account)
    assert site.texts(account)[1] == "<PERSON_2> wrote. <PERSON_2> will write again"


@pytest.mark.parametrize("knows_ids", [True, False])
def test_records_and_conversations_stay_addressable(site, memory, users, monkeypatch, knows_ids):
    visitor, account = users
    memory.set_block("human", "Prefers tea", user_id=account)
    memory.set_state({"cart": 9}, user_id=account, session_id="other")
    with monkeypatch.context() as patch:
        if not knows_ids:  # as the first release stored them
            patch.setattr(Owner, "seal_id", lambda *_: None)
        here = {"user_id": visitor, "session_id": "chat"}
        memory.remember("Two nights, please", path=["trips", "one"], **here)
        memory.set_block("human", "Ring 415-555-0142", user_id=visitor)
        memory.set_state({"nights": 1}, **here)
        memory.set_state({"nights": 2}, **here)
        step = memory.offload("3 rooms", action="search", **here)
        items = [{"path": ["t", "1"], "data": "opaque"}]
        site.call(routes.PUT_AGENT_CHECKPOINTS, user_id=visitor, items=items)
    between = uuid4().hex
    memory.merge(visitor, between)
    memory.merge(between, account)

    here = {"user_id": account, "session_id": "chat"}
    blocks = {one.name: one.text for one in memory.blocks(user_id=account, **REVEALED)}
    assert blocks == {"human": "Prefers tea", "human-2": "Ring 415-555-0142"}
    assert memory.set_state({"guests": 3}, **here).variables == {"nights": 2, "guests": 3}
    assert [one.version for one in memory.state(limit=9, **here)] == [3, 2, 1]
    assert [one.id for one in memory.steps(**here)] == [step.id]
    assert "Two nights" in memory.context("capital of Peru", budget=900, **here).text
    assert len(memory.scenes(**here)) == len(memory.list(user_id=account, path=["trips"])) == 1
    (checkpoint,) = site.call(routes.AGENT_CHECKPOINTS, user_id=account, path=["t"])
    assert checkpoint.data == "opaque"
    with refused("path_taken"):
        memory.remember("Again", user_id=account, path=["trips", "one"])
    assert memory.delete_many(**here).deleted == 1
    assert not memory.steps(**here).items and not memory.state(**here).items


def test_the_accounts_own_state_and_threads_keep_their_places(site, memory, users):
    visitor, account = users
    for user in users:
        memory.set_state({"cart": user[:7]}, user_id=user, session_id="chat")
        paths = [["both", user], [user, "1"], [user, "2"]]
        items = [{"path": path, "data": user} for path in paths]
        site.call(routes.PUT_AGENT_CHECKPOINTS, user_id=user, items=items)
    memory.merge(visitor, account)

    def thread(name):
        return [one.data for one in site.call(routes.AGENT_CHECKPOINTS, user_id=account, path=name)]

    assert (thread(["both"]), thread([visitor])) == ([account], [visitor, visitor])
    assert memory.state(user_id=account, session_id="chat")[0].variables == {"cart": "account"}
    assert len(memory.export(account)["records"]) == 8
    later = {"user_id": account, "session_id": "later"}
    memory.remember("What is in the cart?", **later)
    assert memory.set_state({}, inherit=True, **later).variables == {"cart": "account"}


@pytest.mark.parametrize("merges_again", [False, True])
def test_what_was_displaced_goes_with_its_conversation(site, memory, users, merges_again):
    visitor, account = users
    for user in users:
        memory.set_state({"of": user[:7]}, user_id=user, session_id="chat")
        items = [{"path": ["thread", "1"], "data": user}]
        site.call(routes.PUT_AGENT_CHECKPOINTS, user_id=user, items=items)
    memory.merge(visitor, account)
    if merges_again:
        memory.delete(memory.state(user_id=account, session_id="chat")[0].id)
        memory.merge(account, account := uuid4().hex)
        assert not memory.state(user_id=account, session_id="chat").items

    memory.delete_many(user_id=account, session_id="chat")
    site.call(routes.DROP_AGENT_CHECKPOINTS, user_id=account, path=["thread"])
    assert memory.export(account)["records"] == []


def test_a_town_is_matched_with_an_address_from_the_other_side(site, memory, users):
    visitor, account = users

    def addresses_after(text):
        site.clock.advance(minutes=1)
        memory.remember(text, user_id=account)
        return [one.value for one in memory.facts(user_id=account, relation="address")]

    memory.remember("my address is 8 Victoria Road, Leeds LS6 1AS", user_id=visitor)
    memory.merge(visitor, account)
    assert addresses_after("We moved to Leeds") == ["<STREET_ADDRESS_1>"]
    assert addresses_after("We moved to York") == []


def test_a_task_goes_on_and_goes_back_under_its_workflow(site, memory, users):
    visitor, account = users
    states = {"open": {"to": "booked"}, "booked": {"back": "open"}}
    stay = {"id": "stay", "start": "open", "states": states, "variables": {"mail": "open"}}
    site.activate(table_with(workflows=[stay]))
    memory.remember("Write to mia@example.com", user_id=account)
    here = {"user_id": visitor, "session_id": "chat"}
    memory.set_state({"mail": "omar@example.com"}, workflow="stay", **here)
    memory.set_state({"mail": "noor@example.com"}, to="booked", **here)
    memory.merge(visitor, account)

    here["user_id"] = account
    with refused("variable_frozen"):
        memory.set_state({"mail": "<EMAIL_ADDRESS_2>"}, **here)
    back = memory.set_state({}, back_to="open", if_version=2, **here)
    assert (back.state, back.variables) == ("open", {"mail": "<EMAIL_ADDRESS_2>"})
    assert memory.state(**here, **REVEALED)[0].variables == {"mail": "omar@example.com"}


def test_a_value_that_was_only_masked_moves_and_lasts_its_day(site, memory, users):
    visitor, account = users
    agent = site.agent()
    agent.mask("mia@example.com", user_id=account)
    agent.mask("omar@example.com", user_id=visitor)
    memory.merge(visitor, account)
    site.run_jobs()

    assert "omar@example.com" in str(memory.export(account)["records"])
    assert agent.mask("omar@example.com", user_id=account).text == "<EMAIL_ADDRESS_2>"
    site.clock.advance(days=1, minutes=1)
    site.run_jobs()
    owner = site.store.keys.subject(subject_of(site, account))
    assert site.service.vaults.values(owner) == {}


def test_holds_and_the_stricter_choices_are_kept(site, memory, users):
    visitor, account = users
    for user in users:
        memory.remember("Likes shoes", user_id=user, purpose="marketing")
    site.request("withdrawal", visitor, purpose="marketing")
    site.request("withdrawal", account, purpose="research")
    site.request("restriction", visitor)
    hold = site.call(routes.HOLD, user_id=visitor, reason="a dispute")
    bound = site.agent(user_id=visitor)
    site.clock.advance(days=3)

    memory.merge(visitor, account)

    summary = site.call(routes.SUBJECT, user_id=account)
    assert summary.restricted and summary.withdrawn_purposes == ["marketing", "research"]
    assert summary.holds == [hold.model_copy(update={"subject": summary.subject})]
    with refused("key_revoked"):
        bound.list()
    assert memory.erase(account).status == "held"
    site.call(routes.RELEASE, id=hold.id)
    assert site.texts(account) == []


def test_what_must_not_be_merged_is_refused_and_left_whole(site, memory, users, monkeypatch):
    visitor, account = users
    memory.remember("Likes tea", user_id=visitor)
    with refused("other_user"):
        site.agent(user_id=account).merge(visitor, account)
    with refused("invalid"):
        memory.merge(visitor, visitor)
    memory.erase(blocked := uuid4().hex, block=True)
    with refused("user_blocked"):
        memory.merge(visitor, blocked)
    with monkeypatch.context() as patch, refused("too_large"):
        patch.setattr(merging, "MAX_VERSIONS", 0)
        memory.merge(visitor, account)
    for user in users:
        request = site.request("erasure", user, defer=True)
        with refused("request_open"):
            memory.merge(visitor, account)
        site.call(routes.REFUSE, id=request.id, reason="withdrawn")
    assert site.texts(visitor) == ["Likes tea"]


def test_a_write_that_the_merge_overtakes_is_refused(site, memory, users, monkeypatch):
    visitor, account = users
    memory.remember("Likes tea", user_id=visitor)
    record = pipeline._record

    def overtaken(*arguments):
        memory.merge(visitor, account)
        return record(*arguments)

    monkeypatch.setattr(pipeline, "_record", overtaken)
    with refused("merged"):
        memory.remember("Likes jazz", user_id=visitor)
    assert (site.texts(visitor), site.texts(account)) == ([], ["Likes tea"])


def test_both_trails_are_reached_from_the_account_and_erased_with_it(site, memory, users):
    visitor, account = users
    site.agent(name="widget").remember("I'm on 415-555-0142", user_id=visitor, session_id="chat")
    memory.recall("phone", user_id=visitor, purpose="support")
    request = site.request("access", visitor)
    former = subject_of(site, visitor)
    memory.merge(visitor, account)

    trail = memory.trail(user_id=account, log="operation", limit=100).items
    assert {"write", "recall", "merge"} <= {e.action for e in trail if e.subject == former}
    assert [entry.index for entry in trail] == sorted(entry.index for entry in trail)
    assert request.id in [one.id for one in site.call(routes.REQUESTS, user_id=account)]
    assert site.call(routes.REQUEST, id=request.id).export is None
    export = memory.export(account)
    (told,) = export["memories"]
    assert (told["written_by"], told["session_id"]) == ("widget", "chat")
    assert "support" in [read["purpose"] for read in export["reads"]]

    receipt = memory.erase(account)
    assert receipt.status == "completed" and "merged" in receipt.removed[-1]["what"]
    assert remains_of(site, former) == remains_of(site, receipt.subject) == []


def test_a_crash_after_the_commit_is_finished_by_the_next_start(site, users, monkeypatch):
    visitor, account = users
    site.memory.remember("I keep an axolotl", user_id=visitor)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(erasure, "shred", lambda _: 1 / 0)
        site.memory.merge(visitor, account)
    assert site.memory.remember("Hello, I row", user_id=visitor).id
    site.restart()
    site.runtime.warm()
    assert site.texts(visitor) == ["Hello, I row"]
    assert site.memory.recall("pets", user_id=account)[0].text == "I keep an axolotl"


@pytest.mark.embedded_only("it restores a backup into a folder")
def test_a_restore_repeats_merges_and_what_followed(tmp_path):
    with closing(Deployment(tmp_path / "live")) as site:
        memory = site.memory
        memory.remember("Mia Chen rows", user_id="account")
        kept, gone = (memory.remember(f"Omar Haddad {x}", user_id="a") for x in ("skis", "sings"))
        for user in ("b", "c"):
            memory.remember(f"Mail {user}@example.com", user_id=user)
        released = site.call(routes.HOLD, user_id="a", reason="a dispute")
        hold = site.call(routes.HOLD, user_id="b", reason="a dispute")
        erased, backup = subject_of(site, "c"), [tmp_path / "data", tmp_path / "keys"]
        site.call(routes.BACKUP, data=str(backup[0]), keys=str(backup[1]))

        site.call(routes.RELEASE, id=released.id)
        memory.merge("a", "account")
        memory.delete(gone.id)
        memory.merge("b", "made later")
        site.request("withdrawal", "made later", purpose="marketing")
        memory.merge("c", "erased later")
        memory.erase("erased later")
        restore_backup(site, *backup, tmp_path / "restored")

    with closing(Deployment(tmp_path / "restored", site.clock)) as restored:
        assert restored.texts("account") == ["<PERSON_1> rows", "<PERSON_2> skis"]
        assert restored.memory.get(kept.id, **REVEALED).text == "Omar Haddad skis"
        assert restored.call(routes.SUBJECT, user_id="account").holds == []
        assert restored.texts("made later", **REVEALED) == ["Mail b@example.com"]
        assert [h.id for h in restored.call(routes.SUBJECT, user_id="made later").holds] == [
            hold.id
        ]
        with refused("no_consent"):
            restored.memory.remember("Likes shoes", user_id="made later", purpose="marketing")
        assert not any(map(restored.texts, ("a", "b", "c", "erased later")))
        assert remains_of(restored, erased) == []
        restored.assert_sound()
