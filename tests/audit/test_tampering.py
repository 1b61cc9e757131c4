"""What someone with the file but without the keys can do. Each is caught and located."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
import rfc8785
import sqlalchemy as sa

from twincore_audit import Ledger, Signer, Tampered, leaf_hash
from twincore_audit._checkpoint import checkpoint_text
from twincore_audit._merkle import Frontier
from twincore_audit._packing import unpack

PLACES = [0, 1, 15, 16, 20, 40, 41]
both_depths = pytest.mark.parametrize("depth", [{}, {"key_for": None}], ids=["full", "headers"])


def finding(site, **options):
    with pytest.raises(Tampered) as caught:
        site.verify(**options)
    return caught.value


def edit(site, at, *, rehash=True, **changes):
    [(leaf,)] = site.sql("SELECT leaf FROM entries WHERE idx = ?", at)
    leaf = rfc8785.dumps({**json.loads(unpack(leaf)), **changes})
    site.sql("UPDATE entries SET leaf = ? WHERE idx = ?", leaf, at)
    if rehash:
        site.sql("UPDATE entries SET hash = ? WHERE idx = ?", leaf_hash(leaf), at)
    return leaf_hash(leaf)


def recompute(site, signer=None):
    """Mend every index, link, node and root, as a forger who has read the format would."""
    frontier, previous = Frontier(), bytes(32)
    site.sql("DELETE FROM nodes")
    for index in range(site.sql("SELECT count(*) FROM entries")[0][0]):
        previous = edit(site, index, index=index, previous=previous.hex())
        for height, node in list(enumerate(frontier.push(previous)))[4:]:
            site.sql("INSERT INTO nodes VALUES (?, ?)", (index + 1) * 64 + height, node)
        site.sql("UPDATE commits SET root = ? WHERE size = ?", frontier.root(), index + 1)
    if signer:
        for size, root in site.sql("SELECT size, root FROM commits"):
            signature = signer.signature(checkpoint_text(signer.origin, size, root))
            site.sql("UPDATE commits SET signature = ? WHERE size = ?", signature, size)


def shift(site, start, by):
    for table in ("entries", "bodies"):
        site.sql(f"UPDATE {table} SET idx = -1 - (idx + ?) WHERE idx >= ?", by, start)
        site.sql(f"UPDATE {table} SET idx = -1 - idx WHERE idx < 0")


def truncate(site, size):
    for statement in (
        "DELETE FROM entries WHERE idx >= ?",
        "DELETE FROM bodies WHERE idx >= ?",
        "DELETE FROM commits WHERE size > ?",
        "DELETE FROM nodes WHERE id / 64 > ?",
    ):
        site.sql(statement, size)


def test_the_forgers_tools_alone_change_nothing(site):
    before = site.verify()
    recompute(site, site.signer)
    assert site.verify() == before
    assert (before.entries, before.bodies, before.destroyed) == (42, 42, 0)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE entries SET leaf = x'00' WHERE idx = 3",
        "UPDATE entries SET subject = NULL",
        "DELETE FROM entries WHERE idx = 41",
        "DELETE FROM entries",
        "REPLACE INTO entries SELECT * FROM entries WHERE idx = 3",
        "INSERT INTO entries SELECT * FROM entries WHERE true ON CONFLICT DO UPDATE SET log = 'x'",
        "UPDATE nodes SET hash = x'00'",
        "DELETE FROM nodes",
        "UPDATE commits SET root = x'00'",
        "DELETE FROM commits",
    ],
)
def test_the_database_itself_refuses(site, statement):
    with (
        closing(sqlite3.connect(site.path)) as db,
        pytest.raises(sqlite3.IntegrityError, match="append-only"),
    ):
        db.execute(statement)
    assert site.verify().entries == 42


@both_depths
@pytest.mark.parametrize("at", PLACES)
def test_an_edited_header(site, at, depth):
    edit(site, at, rehash=False, actor="f" * 32)
    assert finding(site, **depth).index == at


@pytest.mark.parametrize("at", PLACES)
@pytest.mark.parametrize("change", [{"actor": "f" * 32}, {"previous": "f" * 64}, {"index": 7}])
def test_an_edited_header_with_its_hash_mended(site, at, change):
    edit(site, at, **change)
    assert finding(site).index == at
    assert at - at % 3 <= finding(site, key_for=None).index <= at


@pytest.mark.parametrize("value", ["x''", "'text'", "7", "CAST(x'ff' AS TEXT)"])
def test_a_header_replaced_by_rubbish(site, value):
    site.sql(f"UPDATE entries SET leaf = {value} WHERE idx = 20")
    assert finding(site).index == 20


@pytest.mark.parametrize(
    "value",
    [
        "CAST(substr(sealed, 1, 20) || zeroblob(8) || substr(sealed, 29) AS BLOB)",
        "substr(sealed, 1, 10)",
        "'text'",
        "(SELECT sealed FROM bodies WHERE idx = 13)",
    ],
    ids=["edited", "cut", "retyped", "another of the same subject"],
)
def test_an_edited_body(site, value):
    site.sql(f"UPDATE bodies SET sealed = {value} WHERE idx = 19")
    assert finding(site).index == 19


def test_a_body_resealed_by_someone_with_the_subjects_key(site):
    [entry] = site.call("entries", [19])
    key, context = site.seal_keys[site.mia], b"twincore body v1\n" + leaf_hash(entry.leaf)
    forged = key.seal(key.open(entry.sealed, context).replace(b"tea", b"gin"), context)
    site.sql("UPDATE bodies SET sealed = ? WHERE idx = 19", forged)
    assert str(finding(site)) == "entry 19: its body does not match the header's commitment"


@both_depths
@pytest.mark.parametrize("at", PLACES)
@pytest.mark.parametrize("renumber", [False, True])
def test_a_dropped_entry(site, at, renumber, depth):
    site.sql("DELETE FROM entries WHERE idx = ?", at)
    site.sql("DELETE FROM bodies WHERE idx = ?", at)
    if renumber:
        shift(site, at, -1)
    assert finding(site, **depth).index == at


@both_depths
@pytest.mark.parametrize("at", [0, 16, 21, 42])
def test_an_inserted_entry(site, at, depth):
    cited = site.sql("SELECT hash FROM entries WHERE idx = ?", at - 1) or [(bytes(32),)]
    [row] = site.sql("SELECT * FROM entries WHERE idx = 5")
    shift(site, at, 1)
    site.sql("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", at, *row[1:])
    edit(site, at, index=at, previous=cited[0][0].hex(), time="2027-01-01T00:00:00.000000Z")
    assert finding(site, **depth).index == at


@both_depths
@pytest.mark.parametrize(("first", "second"), [(0, 1), (19, 20), (4, 37), (40, 41)])
def test_swapped_entries(site, first, second, depth):
    for table in ("entries", "bodies"):
        for old, new in ((first, -1), (second, first), (-1, second)):
            site.sql(f"UPDATE {table} SET idx = ? WHERE idx = ?", new, old)
    assert finding(site, **depth).index == first


@pytest.mark.parametrize("at", PLACES)
def test_a_body_removed_with_no_erasure(site, at):
    site.sql("DELETE FROM bodies WHERE idx = ?", at)
    found = finding(site)
    assert found.index == at
    assert "no erasure" in found.reason


def test_an_erasure_covers_only_its_own_subjects_earlier_entries(site):
    site.erase(site.mia)
    site.write(site.mia)
    site.seal_keys.pop(site.mia)
    assert finding(site).index == 43
    site.sql("DELETE FROM bodies WHERE idx = 4")
    assert finding(site).index == 4


@pytest.mark.parametrize("action", ["delete", "expire"])
@pytest.mark.parametrize("at", [0, 2, 7])
def test_a_deletion_covers_only_its_own_semantic_bodies(site, action, at):
    site.delete(site.mia, site.memories[0], action)
    assert site.verify().destroyed == 1
    site.sql("DELETE FROM bodies WHERE idx = ?", at)
    assert finding(site).index == at


def test_a_key_destroyed_with_no_erasure(site):
    del site.seal_keys[site.bo]
    assert finding(site).index == 3


def test_search_columns_cannot_fake_an_erasure(site):
    site.sql("DELETE FROM bodies WHERE idx = 4")
    site.sql("UPDATE entries SET action = 'erase' WHERE idx = 41")
    assert finding(site).index == 4


def test_a_hidden_erasure_is_blamed_rather_than_the_bodies_it_covers(site):
    erasure = site.erase(site.mia)
    site.sql("UPDATE entries SET subject = NULL WHERE idx = ?", erasure)
    assert finding(site).index == erasure


@pytest.mark.parametrize("at", [18, 19, 20])
@pytest.mark.parametrize("column", ["log", "action", "tenant", "actor", "subject", "memory", "ref"])
def test_an_entry_hidden_from_searches(site, column, at):
    site.sql(f"UPDATE entries SET {column} = 'x' WHERE idx = ?", at)
    assert finding(site).index == at


def test_two_entries_hidden_by_making_their_change_a_lone_entry(site):
    site.sql("UPDATE entries SET log = 'operation' WHERE idx = 18")
    assert finding(site).index == 19


@pytest.mark.parametrize(("later", "blamed"), [(0, 42), (2, 43)])
def test_a_lone_entry_passed_off_as_a_change(site, later, blamed):
    site.commit(*[site.draft(action="recall")] * (1 + later))
    site.sql("UPDATE entries SET log = (SELECT log FROM entries WHERE idx = 0) WHERE idx = 42")
    assert finding(site).index == blamed


def test_a_planted_body(site):
    [bare] = site.commit(site.draft(action="recall"))
    site.sql("INSERT INTO bodies VALUES (99, x'01')")
    assert finding(site).index == 99
    site.sql("INSERT INTO bodies VALUES (?, x'01')", bare)
    assert finding(site).index == bare


@pytest.mark.parametrize("at", [0, 20, 41])
@pytest.mark.parametrize("resign", [False, True])
def test_a_chain_recomputed_without_the_key(site, at, resign):
    edit(site, at, rule="another-rule")
    recompute(site, Signer.generate(site.signer.origin) if resign else None)
    # A forger who signs every commit anew has changed the first one too.
    assert finding(site).index == (0 if resign else at)
    assert finding(site, key_for=None).index == (0 if resign else at - at % 3)


def test_a_chain_recomputed_with_the_key_forks_from_a_checkpoint(new_site):
    site = new_site(4)
    early = site.call("head").note
    site.write(site.mia)
    late = site.call("head").note
    edit(site, 13, rule="another-rule")
    recompute(site, site.signer)
    assert site.verify(key_for=None, checkpoints=[early]).entries == 15
    assert finding(site, key_for=None, checkpoints=[late, early]).index == 12


@both_depths
def test_a_truncated_tail_that_leaves_its_commit(site, depth):
    site.sql("DELETE FROM entries WHERE idx >= 37")
    assert finding(site, **depth).index == 37


@both_depths
@pytest.mark.parametrize("size", [0, 15, 39])
def test_a_cleanly_truncated_tail_shows_only_against_a_checkpoint(site, size, depth):
    published = site.call("head").note
    truncate(site, size)
    assert site.verify(**depth).entries == size
    assert finding(site, checkpoints=[published], **depth).index == size


@both_depths
def test_a_restored_older_file(site, tmp_path, depth):
    older = site.call("head").note
    shutil.copy(site.path, tmp_path / "old.db")
    site.write(site.mia)
    published = site.call("head").note
    shutil.copy(tmp_path / "old.db", site.path)
    assert finding(site, checkpoints=[published], **depth).index == 42
    # Growing past the published size does not hide it.
    site.write(site.bo)
    site.write(site.bo)
    assert finding(site, checkpoints=[older, published], **depth).index == 42


def test_a_rollback_to_before_a_key_rotation_needs_no_checkpoint(site):
    site.rotate()
    truncate(site, 39)
    assert finding(site).index == 39


def test_a_retired_key_cannot_extend_the_chain(site):
    retired = Ledger(list(site.keys), site.signer)
    site.rotate()
    current, site.ledger = site.ledger, retired
    site.commit(site.draft())
    site.ledger = current
    assert finding(site).index == 42


@pytest.mark.parametrize(
    ("statement", "index"),
    [
        ("UPDATE nodes SET hash = zeroblob(32) WHERE id = 32 * 64 + 4", 16),
        ("DELETE FROM nodes WHERE id = 16 * 64 + 4", 0),
        ("UPDATE commits SET signature = zeroblob(64) WHERE size = 21", 18),
        ("UPDATE commits SET root = 'text' WHERE size = 42", 39),
        ("DELETE FROM commits WHERE size = 42", 39),
        ("DROP TABLE commits", 0),
    ],
)
def test_a_changed_node_or_commit(site, statement, index):
    site.sql(statement)
    assert finding(site).index == index


@pytest.mark.parametrize("keep", [0.5, 0.01])
def test_a_file_cut_short(site, keep):
    data = site.path.read_bytes()
    site.path.write_bytes(data[: int(len(data) * keep)])
    site.engine = sa.create_engine(site.engine.url, poolclass=sa.NullPool)  # with no PRAGMA
    assert "damaged" in finding(site).reason


@pytest.mark.parametrize(
    "forge",
    [
        lambda site: edit(site, 41, actor="f" * 32),
        lambda site: (edit(site, 20, actor="f" * 32), recompute(site)),
        lambda site: site.sql("DELETE FROM entries WHERE idx = 41"),
        lambda site: site.sql("DELETE FROM commits"),
    ],
)
def test_a_writer_does_not_sign_on_top_of_a_forged_head(site, forge):
    forge(site)
    site.restart()
    with pytest.raises(Tampered):
        site.write(site.mia)


def test_a_writer_checks_a_head_that_is_not_the_one_it_signed(site):
    site.write(site.mia)
    site.call("head")
    site.sql("UPDATE commits SET root = zeroblob(32)")
    with pytest.raises(Tampered, match="not signed"):
        site.call("head")


def test_a_forged_entry_is_neither_authenticated_nor_exported(site):
    edit(site, 20, actor="f" * 32)
    forged = site.call("entries", [20])
    for method, *arguments in (("authenticate", forged), ("bundle", forged, None, {})):
        with pytest.raises(Tampered, match="entry 20"):
            site.call(method, *arguments)
