"""`twincore import` on one deployment, through its server. Each test has a tenant of its own."""

import itertools
import json
import shutil
from pathlib import Path

import pytest
import yaml
from support.commands import Commands

import twincore_routing
from twincore import Forbidden
from twincore.interfaces.client.local import Local
from twincore.interfaces.importing import published
from twincore.interfaces.importing.documents.folder import find
from twincore.interfaces.importing.documents.sync import Sync
from twincore.interfaces.importing.run import Source
from twincore.schemas import routes

SAVED = Path(__file__).with_name("saved")
TENANTS = itertools.count()
COUNTS = ("stored", "updated", "already_stored", "removed")


@pytest.fixture(scope="module")
def served(deploy, tmp_path_factory):
    with deploy(tmp_path_factory.mktemp("importing")) as site, site.serving() as url:
        yield site, url


@pytest.fixture
def tenant(served, tmp_path):
    site, url = served
    return Tenant(site, url, tmp_path)


class Tenant:
    def __init__(self, site, url, folder):
        self.folder = folder / "policies"
        self.folder.mkdir()
        key = site.key("agent", "curator", tenant=f"t{next(TENANTS)}", reveal=True)
        self.memory = site.as_key(key)
        self.command = Commands(folder)
        self.command.env = {"TWINCORE_URL": url, "TWINCORE_KEY": key}

    def save(self, files):
        for name, content in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(content)

    def run(self, *flags, path=None, exits=0):
        return self.command.json("import", path or self.folder, *flags, exits=exits)

    def counts(self, *flags, **options):
        done = self.run(*flags, **options)
        return {name: done[name] for name in COUNTS if done.get(name)}

    def stored(self, **options):
        return {one.source: one for one in self.memory.list(**options)}


def test_a_folder_is_stored_once_and_only_what_changed_is_updated(tenant):
    style = "# Style\n\nBe brief.\n\n## Text\n\n```text\nok\n```\n"
    tenant.save({"style.md": style, "fees/late.txt": "Six pounds. Ring +44 20 7946 0018."})
    tenant.save({"logo.png": "", "~$style.docx": "", ".git/notes.md": "old"})
    assert tenant.run()["left_out"] == ["logo.png"]
    before = tenant.stored()
    assert before.keys() == {"style.md", "fees/late.txt"} and before["style.md"].text == style
    assert tenant.counts() == {"already_stored": 2}

    elsewhere = shutil.copytree(tenant.folder, tenant.folder.parent / "checkout" / "policies")
    assert tenant.counts(path=elsewhere) == {"already_stored": 2}
    assert tenant.counts(path=elsewhere / "style.md") == {"already_stored": 1}
    assert tenant.stored() == before

    tenant.memory.update(before["style.md"].id, importance=0.9)
    for text in ("Be bold.", style):
        tenant.save({"style.md": text})
        assert tenant.counts() == {"updated": 1, "already_stored": 1}
        now = tenant.stored()["style.md"]
        assert (now.id, now.text, now.importance) == (before["style.md"].id, text, 0.9)


def test_two_files_with_one_masked_source_stay_apart(tenant):
    tenant.save({"to ana@example.com.md": "Desk one.", "to bo@example.com.md": "Desk two."})
    tenant.run()
    assert len(tenant.stored()) == 1
    tenant.save({"to bo@example.com.md": "Desk six."})
    assert tenant.counts() == {"updated": 1, "already_stored": 1}
    assert [one.text for one in tenant.memory.list()] == ["Desk one.", "Desk six."]


def test_a_user_s_document_follows_a_masked_value_and_gives_no_facts(tenant):
    for digit, counts in (("8", "stored"), ("8", "already_stored"), ("9", "updated")):
        tenant.save({"letter.md": f"I live in Lagos. Ring +44 20 7946 001{digit}."})
        assert tenant.counts("--user", "u1") == {counts: 1}
    assert "0019" in tenant.stored(user_id="u1", reveal=True, purpose="test")["letter.md"].text
    assert not tenant.stored() and not tenant.memory.facts(user_id="u1").items


def test_a_bad_file_is_named_and_loses_nothing(tenant):
    tenant.save({"a.md": "First.", "b.md": "Second.", "c.md": "Third."})
    tenant.run()
    (tenant.folder / "c.md").unlink()
    shutil.copy(SAVED / "locked.pdf", tenant.folder / "c.pdf")
    tenant.save({"a.md": "long " * 110_000, "rows.txt": "text\tuser_id\nhi\tu1", "z.md": "Last."})
    said = tenant.command("import", tenant.folder, "--prune", exits=1)
    for words in ("a.md: its text is over 512 kB", "c.pdf: it is encrypted", "rows.txt: it"):
        assert words in said.stderr
    assert "1 stored, 0 updated, 1 already there, 3 failed" in said.stdout
    assert [one.text for one in tenant.memory.list()] == ["First.", "Second.", "Third.", "Last."]


def test_a_file_that_always_fails_keeps_only_its_own_document_from_being_pruned(tenant):
    old = {"gone.md": "Withdrawn.", "moved.md": "Moved.", "to ana@example.com x.md": "Masked."}
    tenant.save(old)
    tenant.run()
    for name in old:
        (tenant.folder / name).unlink()
    tenant.save({"scan.pdf": "", "new/moved.md": "", "to ana@example.com x.docx": ""})
    assert tenant.counts("--prune", exits=1) == {"removed": 1}
    assert {one.text for one in tenant.memory.list()} == {"Moved.", "Masked."}


def test_a_removed_file_is_reported_until_it_is_pruned(tenant):
    tenant.save({"a.md": "First.", "b.md": "Second.", "../other/c.md": "Third."})
    tenant.run(path=tenant.folder.parent / "other")
    tenant.run()
    (tenant.folder / "b.md").unlink()
    assert tenant.run()["missing"] == ["b.md"] and "b.md" in tenant.stored()
    assert tenant.counts("--prune") == {"already_stored": 1, "removed": 1}
    assert tenant.stored().keys() == {"a.md", "c.md"}


def test_a_namesake_from_another_folder_is_replaced_only_by_an_edition_of_it(tenant):
    def imported(team, files):
        folder = tenant.folder / team / "docs"
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text)
        said = tenant.command("import", folder, "--prune").stderr
        return said, {one.text for one in tenant.memory.list()}

    leave = "Staff get {} days of leave a year.".format
    imported("hr", {"faq.md": leave(25), "pay.md": "Pay day is Friday."})
    said, texts = imported("it", {"faq.md": "Restart it first."})
    assert "both are kept" in said
    assert texts == {leave(25), "Pay day is Friday.", "Restart it first."}
    assert imported("it", {"faq.md": "Ask the desk."})[1] ^ texts == {
        "Restart it first.",
        "Ask the desk.",
    }
    said, texts = imported("hr-moved", {"faq.md": leave(28)})
    assert "replaced a similar" in said and texts == {leave(28), "Ask the desk."}


def test_published_keeps_contact_details_and_replaces_the_masked_document(tenant):
    shutil.copy(SAVED / "policy_en.pdf", tenant.folder)
    tenant.run()
    (masked,) = tenant.memory.list()
    assert "7946" not in masked.text
    tenant.memory.update(masked.id, editors=["curator"])
    assert tenant.counts("--kind", "published") == {"updated": 1}
    (whole,) = tenant.memory.list()
    assert whole.text == (SAVED / "policy_en.md").read_text().strip()
    assert whole.editors == ["curator"]
    tenant.command("import", tenant.folder, "--kind", "published", "--user", "u1", exits=2)


def test_published_waits_for_the_rule_that_it_shows_and_then_follows_the_table(site, saved):
    def imported():
        published.require_rule(local)
        Sync(Source(path, kind="published"), local, print).run(find(path, None), int, prune=False)
        return site.texts()

    def activate():
        proposal = site.call(routes.PROPOSE, table=yaml.safe_dump(table), reason="a test")
        site.call(routes.APPROVE, reviewer, id=proposal.id)
        site.call(routes.ACTIVATE, id=proposal.id)

    path = saved("Write to help@example.com", "a.md")
    local, reviewer = Local(site.runtime), site.key("reviewer")
    table = yaml.safe_load(twincore_routing.default_table()) | {"examples": []}
    table["rules"] = [rule for rule in table["rules"] if "keep" not in rule]
    activate()
    with pytest.raises(Forbidden) as refusal:
        imported()
    table["rules"][:0] = yaml.safe_load(str(refusal.value).split("\n\n")[1])
    activate()
    assert imported() == ["Write to help@example.com"]
    table["rules"][0]["keep"] = ["PHONE_NUMBER"]
    activate()
    assert imported() == ["Write to <EMAIL_ADDRESS>"]


def test_a_chat_that_has_grown_adds_only_its_new_turns(tenant):
    turns = [("user", "I live in Leeds"), ("assistant", "I live in Paris"), ("user", "I row")]
    for length, counts in ((2, {"stored": 2}), (3, {"stored": 1, "already_stored": 2})):
        lines = (json.dumps({"role": role, "content": text}) for role, text in turns[:length])
        tenant.save({"chat.jsonl": "\n".join(lines)})
        assert tenant.counts("--user", "u1", path=tenant.folder / "chat.jsonl") == counts
    assert [(one.speaker, one.text) for one in tenant.memory.list(user_id="u1")] == turns
    assert [fact.value for fact in tenant.memory.facts(user_id="u1")] == ["Leeds"]


def test_a_chat_with_no_id_shows_no_digest_by_which_to_guess_a_masked_value(tenant):
    tenant.save({"chat.json": json.dumps([{"role": "user", "content": "Ring 415-555-0142"}])})
    tenant.run("--user", "u1", path=tenant.folder / "chat.json")
    (turn,) = tenant.memory.list(user_id="u1")
    assert (turn.text, turn.session_id) == ("Ring <PHONE_NUMBER_1>", None)


def test_speakers_are_tidied_and_rows_from_before_that_are_not_stored_twice(tenant):
    tenant.memory.remember("hello", user_id="u1", speaker=" user ", idempotency_key="k")
    rows = "text,speaker,importance,idempotency_key\nhello, user ,,k\n"
    tenant.save(
        {"a.csv": rows + "I live in Leeds, user ,n/a,\nI live in Paris,ａｓｓｉｓｔａｎｔ,,\n"}
    )
    counts = tenant.counts("--user", "u1", path=tenant.folder / "a.csv")
    assert counts == {"stored": 2, "already_stored": 1}
    assert [one.speaker for one in tenant.memory.list(user_id="u1")][1:] == ["user", "assistant"]
    facts = tenant.memory.facts(user_id="u1")
    assert [(fact.subject, fact.value) for fact in facts] == [("user", "Leeds")]


QUESTIONS = {
    "what number do I call if I break down?": "+44 20 7946 0018",
    "what is your email address?": "help_desk@harbourlight.example",
    "who handles complaints?": "Maria Schneider",
    "how big is the deposit?": "80 pounds",
    "do I pay for a helmet?": "free of charge",
    "what if I bring the bike back late?": "6 pounds",
    "price of an electric bike for a week": "140 pounds",
    "can you fix a puncture?": "while you wait",
    "how long does a service take?": "three working days",
    "is bike theft covered?": "900 pounds",
    "can I cancel my booking?": "until noon",
    "weight limit of a child seat": "22 kilograms",
    "值班电话是多少？": "13812345678",
    "押金多少钱？": "三百元",
    "还车晚了怎么收费？": "十五元",
    "电助力车租一天多少钱？": "九十元",
    "保养要多久？": "五个工作日",
    "保养包括什么？": "清洗链条",
    "什么时候开发票？": "七天内",
    "下暴雨能改期吗？": "免费改期",
}


def test_policies_answer_through_context_and_after_an_edit_give_only_the_new_answer(tenant):
    def context(question):
        # Too small for either document whole.
        return tenant.memory.context(question, user_id="u1", intent="answer", budget=250)

    policies = {path.name: path.read_text() for path in SAVED.glob("policy_*.md")}
    tenant.save(policies)
    assert tenant.counts("--kind", "published") == {"stored": 2}
    missed = [asked for asked, answer in QUESTIONS.items() if answer not in context(asked).text]
    assert len(missed) <= 2  # the first two questions get the Chinese policy's contact details

    edits = {
        "policy_en.md": ("is bike theft covered?", "900 pounds", "650 pounds"),
        "policy_zh.md": ("押金多少钱？", "三百元", "五百元"),
    }
    tenant.save({name: policies[name].replace(old, new) for name, (_, old, new) in edits.items()})
    assert tenant.counts("--kind", "published") == {"updated": 2}
    for name, (asked, old, new) in edits.items():
        given = context(asked)
        assert new in given.text and old not in given.text
        assert name in [citation.source for citation in given.citations]
    shown = tenant.command("recall", "is bike theft covered?", "--limit", "1").stdout
    assert "650 pounds" in shown and "policy_en.md; " in shown and "> Theft; characters" in shown
    assert "Child seats" not in shown
