"""Each way to forge masked text, or to store something without the pipeline, fails.

The guard's tests cover constructing a `Masked`, and the router's cover making, changing and
subclassing a `Decision`.
"""

import ast
import copy
import dataclasses
import subprocess
import sys
from dataclasses import FrozenInstanceError, replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.tables import table_with

from twincore.operations.memory import pipeline
from twincore.schemas.actions import Action, Does
from twincore.schemas.kinds import MemoryBody
from twincore.schemas.memories import Write
from twincore.storage.versions import Placed, Routed, Version
from twincore_guard import Content, GuardError, Masked, claim_restore

ROOT = Path(__file__).parents[2]
RAW = "Write to mia@example.com"
DROPS_CHATTER = (
    "{id: user-write, when: {operation: write, user: true}, core: user, skip_chatter: true}"
)


@pytest.fixture(scope="module")
def site(deploy, tmp_path_factory):
    with deploy(tmp_path_factory.mktemp("forgery")) as deployment:
        deployment.activate(table_with(DROPS_CHATTER))
        deployment.memory.remember("I like tea", user_id="u1")
        yield deployment


def through_the_pipeline(site, content):
    owner = site.store.keys.find_subject(site.service.operator().tenant, "u1")
    draft = pipeline.Draft(Write(text=content.text), owner, content, MemoryBody(kind="message"))
    (outcome,) = pipeline.store(site.service, site.service.operator(), [draft])
    return outcome


@pytest.fixture(scope="module")
def stored(site):
    return through_the_pipeline(site, Content(RAW, metadata={"to": [RAW]}))


@pytest.fixture
def version(stored):
    return stored.version


@pytest.fixture
def masked(version):
    return version.masked


@pytest.fixture
def placed(site, stored):
    return site.service.record(lambda commit: commit.placed(stored.record))


def look_alike(original, **changes):
    fields = {one.name: getattr(original, one.name) for one in dataclasses.fields(original)}
    return SimpleNamespace(**fields | changes)


@pytest.mark.parametrize("name", ["text", "speaker", "source", "metadata", "content", "other"])
@pytest.mark.parametrize("which", [lambda same: same, copy.copy, copy.deepcopy])
def test_neither_masked_content_nor_a_copy_can_be_assigned_to(masked, which, name):
    target = which(masked)
    with pytest.raises(AttributeError):
        setattr(target, name, RAW)


def test_masked_content_cannot_be_copied_with_changes(masked):
    with pytest.raises(TypeError):
        replace(masked, text=RAW)


def test_masked_content_cannot_be_initialised_again(masked):
    with pytest.raises(TypeError, match="Only the guard"):
        masked.__init__(object(), Content(RAW), ())


def test_masked_content_has_no_subclass():
    with pytest.raises(TypeError, match="Only the guard"):
        type("Forged", (Masked,), {"text": RAW})


def test_changing_what_masked_content_gave_out_does_not_change_it(masked):
    for metadata in (masked.metadata, masked.content.metadata, masked.stored()["metadata"]):
        metadata["to"].append(RAW)
        metadata["more"] = RAW
    assert masked.metadata == {"to": ["Write to <EMAIL_ADDRESS_1>"]}


def test_a_statements_label_cannot_carry_text(masked):
    with pytest.raises(GuardError):
        masked.statement(RAW, 0, 5, by_speaker=False)


def test_only_the_ledger_can_restore_masked_content():
    with pytest.raises(GuardError, match="Only the ledger"):
        claim_restore()


@pytest.mark.parametrize("raw", [RAW, Content(RAW), SimpleNamespace(text=RAW)])
def test_a_version_holds_only_masked_content(version, raw):
    with pytest.raises(TypeError, match="needs masked content"):
        Version(version.placement, raw, version.body)
    with pytest.raises(TypeError, match="needs masked content"):
        replace(version, masked=raw)
    with pytest.raises(FrozenInstanceError):
        version.masked = raw


def test_a_draft_cannot_swap_its_masked_content_for_raw(site, version):
    raw = SimpleNamespace(text=RAW, findings=(), categories=(), held=list, content=Content(RAW))
    draft = pipeline.Draft(
        Write(text=RAW), version.owner, Content(RAW), version.body, finish=lambda _: raw
    )
    size = site.size()
    with pytest.raises(TypeError, match="needs masked content"):
        pipeline.store(site.service, site.service.operator(), [draft])
    assert site.size() == size


def test_a_made_up_decision_places_nothing(version):
    routed = version.placement
    with pytest.raises(TypeError, match="Only a table's decision"):
        replace(routed, decision=look_alike(routed.decision, retention_days=None))


def test_a_decision_for_the_other_core_places_nothing(site, version):
    tenant = site.store.keys.tenant(version.owner.tenant)
    assert (version.placement.core, tenant.core) == ("user", "system")
    with pytest.raises(ValueError, match="another core"):
        replace(version.placement, owner=tenant)


def test_a_made_up_placement_makes_no_version(version):
    lax = type("Lax", (Routed,), {"__post_init__": lambda _: None})
    for placement in (look_alike(version.placement), lax(**vars(version.placement))):
        with pytest.raises(TypeError, match="a placement"):
            replace(version, placement=placement)


def test_only_a_commit_says_how_a_version_was_placed(placed):
    with pytest.raises(TypeError, match="Only a commit"):
        Placed(object(), **vars(placed))
    # Python 3.13 changed which error `replace` raises for the missing argument.
    with pytest.raises((TypeError, ValueError), match="maker"):
        replace(placed, is_correction=True)


def test_a_memory_cannot_inherit_a_placement_instead_of_being_routed(version, placed):
    with pytest.raises(TypeError, match="Only the table"):
        replace(version, placement=placed)


@pytest.mark.parametrize("action", Action.that(Does.CHANGES))
@pytest.mark.parametrize(("method", "rest"), [("log", [{}]), ("log_header", [None, None])])
def test_a_change_cannot_be_logged_without_being_made(site, action, method, rest):
    caller, size = site.service.operator(), site.size()
    with pytest.raises(TypeError, match="changes only through"):
        site.service.record(lambda commit: getattr(commit, method)(caller, action, *rest))
    assert site.size() == size


def test_what_the_table_dropped_cannot_be_put(site):
    skipped, size = through_the_pipeline(site, Content("ok")).version, site.size()
    assert skipped.action is Action.SKIP
    with pytest.raises(TypeError, match="dropped"):
        site.service.record(lambda commit: commit.put(site.service.operator(), skipped))
    assert site.size() == size


def test_only_a_commit_changes_a_memory():
    """Types cannot stop a direct call of what a commit is made of, so the source is searched."""
    allowed = {
        "chain.appender": {"storage/store.py"},
        "store.appender": {"storage/recorder.py"},
        "chain.destroy_memory_bodies": {"storage/commit.py"},
        "catalogue.update": {"storage/commit.py"},
        # The expiries follow a shortening that has committed.
        "catalogue.set_expiry": {"operations/memory/retention.py"},
        # A repair makes the catalogue say again what the ledger says.
        "catalogue.new": {"storage/commit.py", "operations/admin/catalogue_check.py"},
        "catalogue.drop": {"operations/admin/catalogue_check.py"},
        # An erasure has committed before it purges.
        "catalogue.drop_owner": {"operations/subjects/erasure.py"},
        "chain.destroy_subject_bodies": {"operations/subjects/erasure.py"},
    }
    package, users = ROOT / "platform" / "twincore", {name: set() for name in allowed}
    for file in package.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Attribute):
                holder = getattr(node.value, "id", None) or getattr(node.value, "attr", None)
                if (name := f"{holder}.{node.attr}") in users:
                    users[name].add(file.relative_to(package).as_posix())
    assert users == allowed


@pytest.mark.slow
def test_mypy_rejects_each_forgery():
    command = [sys.executable, "-m", "mypy", "--warn-unused-ignores", "tests/platform/forgeries.py"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
