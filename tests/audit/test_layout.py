"""Headers are stored packed, and a change is indexed once. No answer may show it."""

import itertools
import random

import pytest

from twincore_audit._columns import LOGS, SEARCH_COLUMNS
from twincore_audit._packing import pack, unpack


def as_first_released(site):
    """Store every row as format 1 did: its header whole, and its own columns."""
    names = ", ".join(f"{name} = ?" for name in SEARCH_COLUMNS)
    for entry in site.call("entries", range(site.call("head").size)):
        values = entry.leaf, *(getattr(entry.header, name) for name in SEARCH_COLUMNS)
        site.sql(f"UPDATE entries SET leaf = ?, {names} WHERE idx = ?", *values, entry.header.index)


def mixed(site, seed, commits=12):
    chance = random.Random(seed)
    for _ in range(commits):
        about = {"subject": chance.choice([site.mia, site.bo, None]), "body": {"n": 1}}
        action = chance.choice(["write", "recall"])
        logs = chance.choice([LOGS, LOGS, LOGS[:1], LOGS[:2], LOGS[1:], LOGS + LOGS[:1]])
        site.commit(*(site.draft(log, action, **about) for log in logs))


def test_every_shape_of_header_packs_to_under_half_and_back(empty):
    optional = {"memory": "d" * 32, "ref": "e" * 32, "subject": empty.mia, "core": "user"}
    optional |= {"rule": "a rule, {odd}", "body": {}}
    for size in range(len(optional) + 1):
        chosen = itertools.combinations(optional.items(), size)
        empty.commit(*(empty.draft(**dict(fields)) for fields in chosen))
    for index, stored in empty.sql("SELECT idx, leaf FROM entries"):
        [entry] = empty.call("entries", [index])
        assert unpack(stored) == entry.leaf == unpack(entry.leaf)
        assert pack(entry.leaf) == stored
        assert 2 * len(stored) < len(entry.leaf)
    assert empty.verify().entries == 64


@pytest.mark.parametrize("seed", range(3))
def test_searches_agree_with_the_headers_in_a_ledger_of_both_layouts(empty, seed):
    site = empty
    mixed(site, seed)
    as_first_released(site)
    site.restart()
    mixed(site, seed + 100)
    every = [entry.header for entry in site.call("entries", range(site.verify().entries))]
    assert site.sql("SELECT count(*) FROM entries WHERE action = ''") != [(0,)]
    choices = {
        "log": [None, *LOGS, "\\"],
        "action": [None, "write"],
        "subject": [None, site.mia],
        "newest_first": [False, True],
        "limit": [1, 2, 50],
    }
    for values in itertools.product(*choices.values()):
        *wanted, newest_first, _ = values
        asked, found = dict(zip(choices, values, strict=True)), []
        while page := site.call("search", **asked, after=found[-1] if found else None):
            found += [entry.header.index for entry in page]
        tests = [(name, value) for name, value in zip(choices, wanted, strict=False) if value]
        passing = [h.index for h in every if all(getattr(h, n) == value for n, value in tests)]
        assert found == sorted(passing, reverse=newest_first), asked


def test_an_erasure_destroys_just_its_subjects_bodies_in_both_layouts(empty):
    site = empty
    mixed(site, 1)
    as_first_released(site)
    site.restart()
    mixed(site, 2)
    size = site.erase(site.mia)
    for entry in site.call("entries", range(size)):
        assert (entry.sealed is None) == (entry.header.subject == site.mia)
    assert site.verify().destroyed > 7
