"""Seeded random ledgers, compared with the plainest reading of the specifications."""

import json
import random
from datetime import timedelta
from hashlib import sha256

import pytest
import rfc8785

from twincore_audit import Tampered, leaf_hash, verify_consistency, verify_inclusion

pytestmark = pytest.mark.slow

seeds = pytest.mark.parametrize("seed", range(4))


def split(leaves):
    return 1 << (len(leaves) - 1).bit_length() - 1


def mth(leaves):
    """RFC 9162, section 2.1.1."""
    if len(leaves) == 1:
        return sha256(b"\0" + leaves[0]).digest()
    k = split(leaves)
    return sha256(b"\1" + mth(leaves[:k]) + mth(leaves[k:])).digest()


def path(m, leaves):
    """Section 2.1.3.1."""
    if len(leaves) == 1:
        return []
    k = split(leaves)
    if m < k:
        return [*path(m, leaves[:k]), mth(leaves[k:])]
    return [*path(m - k, leaves[k:]), mth(leaves[:k])]


def subproof(m, leaves, whole):
    """Section 2.1.4.1."""
    if m == len(leaves):
        return [] if whole else [mth(leaves)]
    k = split(leaves)
    if m <= k:
        return [*subproof(m, leaves[:k], whole), mth(leaves[k:])]
    return [*subproof(m - k, leaves[k:], False), mth(leaves[:k])]


def random_fields(rng):
    def ident():
        return rng.choices("abcd", [30, 10, 3, 1])[0] * 32

    return {
        "log": rng.choice(["operation", "semantic", "compliance"]),
        "action": rng.choices(["write", "recall", "hold"], [20, 10, 1])[0],
        **{name: ident() for name in ("tenant", "actor", "subject", "memory", "ref")},
    }


def grow(site, rng, commits):
    names = [None, "user-write", " !#[]~{}:,'/"]
    for _ in range(commits):
        count = rng.choice([1, 1, 3, 16, 33])
        drafts = [site.draft(**random_fields(rng), rule=rng.choice(names)) for _ in range(count)]
        site.commit(*drafts)
        if rng.random() < 0.3:
            site.restart()
    return site.call("entries", range(site.call("head").size))


@seeds
def test_headers_are_canonical_json_in_a_chain(empty, seed):
    previous = bytes(32)
    for index, entry in enumerate(grow(empty, random.Random(seed), 8)):
        header = json.loads(entry.leaf)
        assert rfc8785.dumps(header) == entry.leaf
        assert (header["index"], header["previous"]) == (index, previous.hex())
        previous = leaf_hash(entry.leaf)


@seeds
def test_stored_proofs_are_those_of_the_rfc(empty, seed):
    rng = random.Random(seed)
    leaves = [entry.leaf for entry in grow(empty, rng, 30)]
    assert empty.verify().root == empty.call("head").root == mth(leaves)
    with empty.engine.connect() as conn:
        for _ in range(60):
            size = rng.randint(1, len(leaves))
            index, tree = rng.randrange(size), leaves[:size]
            included = empty.ledger.inclusion(conn, index, size)
            extended = empty.ledger.consistency(conn, index + 1, size)
            assert included == path(index, tree)
            assert extended == subproof(index + 1, tree, True)
            verify_inclusion(leaf_hash(tree[index]), index, size, included, mth(tree))
            verify_consistency(index + 1, size, extended, mth(tree[: index + 1]), mth(tree))


@seeds
def test_paged_searches_equal_a_plain_filter(empty, seed):
    rng, start = random.Random(seed), empty.now
    headers = [entry.header for entry in grow(empty, rng, 40)]
    for _ in range(50):
        filters = dict(rng.sample(sorted(random_fields(rng).items()), rng.randrange(4)))
        since, until = (start + timedelta(seconds=rng.randint(*r)) for r in ((0, 20), (15, 45)))
        newest_first, limit = rng.random() < 0.5, rng.choice([1, 3, 20])
        wanted = [
            header.index
            for header in (headers[::-1] if newest_first else headers)
            if since <= header.time < until and filters.items() <= vars(header).items()
        ]
        options = {"since": since, "until": until, "limit": limit, "newest_first": newest_first}
        found = []
        for _ in range(3):
            page = empty.call("search", **filters, **options, after=found[-1] if found else None)
            found += [entry.header.index for entry in page]
        assert found == wanted[: 3 * limit]


@seeds
def test_any_honest_history_verifies_against_all_its_checkpoints(empty, seed):
    rng, site = random.Random(seed), empty
    subjects, live, notes = [f"{n:032x}" for n in range(3)], {}, [site.call("head").note]
    for step in range(60):
        act = rng.choice(["write"] * 5 + ["update", "delete", "expire", "erase", "rotate"])
        if act == "rotate":
            site.rotate()
        elif act == "write" or not live:
            subject = rng.choice(subjects)
            live[site.write(subject)] = subject
        else:
            memory, subject = rng.choice(list(live.items()))
            if act == "update":
                site.write(subject, memory, act)
            elif act == "erase":
                site.erase(subject, purge=rng.random() < 0.5)
                live = {memory: owner for memory, owner in live.items() if owner != subject}
                subjects[subjects.index(subject)] = f"{100 + step:032x}"
            else:
                site.delete(live.pop(memory), memory, act)
        notes.append(site.call("head").note)
    entries = site.call("entries", range(site.call("head").size))
    result = site.verify(checkpoints=notes)
    assert result.bodies == sum(bool(e.sealed and site.key_for(e.header)) for e in entries)
    assert result.bodies + result.destroyed == sum(bool(e.header.commitment) for e in entries)


@pytest.mark.parametrize(
    ("table", "key", "column", "place"),
    [
        ("entries", "idx", "leaf", lambda index: index),
        ("entries", "idx", "hash", lambda index: index),
        ("bodies", "idx", "sealed", lambda index: index),
        ("nodes", "id", "hash", lambda node: node // 64 - 2 ** (node % 64)),
        ("commits", "size", "root", lambda size: size - 3),
        ("commits", "size", "signature", lambda size: size - 3),
    ],
)
def test_any_flipped_bit_is_located(site, table, key, column, place):
    rng, rows = random.Random(0), site.sql(f"SELECT {key}, {column} FROM {table}")
    update = f"UPDATE {table} SET {column} = ? WHERE {key} = ?"
    for row, value in rng.choices(rows, k=25):
        flipped = bytearray(value)
        flipped[rng.randrange(len(value))] ^= 1 << rng.randrange(8)
        site.sql(update, bytes(flipped), row)
        with pytest.raises(Tampered) as caught:
            site.verify()
        assert caught.value.index == place(row)
        site.sql(update, value, row)
