"""What a power cut leaves in the journal is mended, and what it cannot explain is refused."""

import random
import shutil
from dataclasses import replace

import pytest
from support.deployment import refused

from twincore.operations.admin.recovery import Overrides
from twincore.operations.admin.restore import restore
from twincore.operations.runtime import Runtime
from twincore.storage.choices import Deletion
from twincore.storage.store import Store

pytestmark = pytest.mark.embedded_only("it tears the journal's file")

USERS = ("mia", "omar", "lena")


@pytest.fixture
def stopped(site):
    """Everyone is in the copy `old`, and has since been erased."""
    site.memory.remember_many({"text": "I row", "user_id": user} for user in USERS)
    site.close()
    site.old = shutil.copytree(site.settings.data, site.folder / "old")
    site.start()
    for user in USERS:
        site.memory.erase(user)
    site.close()
    (site.journal,) = site.store.journal.folder.glob("*.journal")
    site.whole = site.journal.read_bytes()
    site.lines = site.whole.splitlines(keepends=True)
    return site


def chosen(settings):
    store = Store.open(settings)
    try:
        return store.journal.read()
    finally:
        store.close()


def blank(content):
    return bytes(len(content))


def restore_old(site):
    restore(site.settings, site.old, site.old, Overrides(True), clock=site.clock)
    site.start()
    assert [site.texts(user) for user in USERS] == [[], [], []]


def test_any_torn_tail_is_dropped(stopped):
    whole, lines, noise = stopped.whole, stopped.lines, random.Random(7).randbytes(9000)
    before = chosen(stopped.settings)
    torn = [whole + bytes(size) for size in (1, 3900, 4095, 4096, 4097, 100_000)]
    torn += [whole + tail for tail in (noise, b"\n\n", b"no\nline {}\n", lines[-1][:150])]
    torn += [whole[:cut] + tail for cut in (0, 40, -200, -2, -1) for tail in (bytes(5000), noise)]
    torn += [whole[:-100], lines[0] + blank(whole[len(lines[0]) :])]
    for content in torn:
        stopped.journal.write_bytes(content)
        assert chosen(stopped.settings) == before
        Runtime(stopped.settings, clock=stopped.clock).close()
        assert stopped.journal.read_bytes() == whole
    stopped.journal.write_bytes(whole + bytes(4096))
    restore_old(stopped)


def test_a_write_whose_later_page_alone_survived_is_mended(stopped):
    first, second, *rest = stopped.lines
    stopped.journal.write_bytes(b"".join([first, blank(second[:-1]), b"\n", *rest]))
    stopped.journal.with_suffix(".count").write_text("1")
    stopped.start()
    assert stopped.journal.read_bytes() == stopped.whole


def test_a_long_line_is_like_any_other(site):
    for _ in range(2):
        with site.store.ledger.write() as connection:
            site.store.journal.note(connection, Deletion(subject=None, id="x" * 10_000))
        site.store.journal.sync()
        site.restart()
    assert [choice.number for choice in site.store.journal.read()] == [1, 2]


@pytest.mark.slow
def test_lines_that_an_earlier_release_repeated_count_once(stopped):
    whole, before = stopped.whole, chosen(stopped.settings)
    # It cut the file 4,096 bytes from its end, and wrote every line again from there.
    repeated = [(whole + bytes(size))[:-4096] + whole for size in (4095, 4096, 9000)]
    repeated += [whole + stopped.lines[0][:120] + whole, whole + b"a\nb\0" + whole + whole]
    for content in repeated:
        stopped.journal.with_suffix(".count").unlink()
        stopped.journal.write_bytes(content)
        assert chosen(stopped.settings) == before
        with refused("older_than_journal"):
            Runtime(replace(stopped.settings, data=stopped.old), clock=stopped.clock)
        Runtime(stopped.settings, clock=stopped.clock).close()
        assert stopped.journal.read_bytes() == whole
    stopped.journal.write_bytes(repeated[2])
    restore_old(stopped)
    stopped.restart()
    stopped.assert_sound()


def test_damage_that_no_crash_explains_is_refused(stopped):
    first, second, *rest = stopped.lines
    forged = rest[-1].replace(b'"number": %d' % len(stopped.lines), b'"number": 99')
    for pieces in (
        [first, blank(second), *rest],
        [first, b"junk\n", second, *rest],
        [first, *rest],
        [stopped.whole, forged],
        [stopped.whole, bytes(5000), forged],
        [stopped.whole, first, second.replace(b'"kind"', b'"sort"')],
        [stopped.whole[:-2], b', "more": 1}\n', bytes(5000)],
    ):
        stopped.journal.write_bytes(b"".join(pieces))
        with refused("journal_damaged"):
            stopped.start()
        with refused("journal_damaged"):
            chosen(stopped.settings)
        assert stopped.journal.read_bytes() == b"".join(pieces)


def test_a_tail_hides_no_erasure_from_an_older_ledger(stopped, caplog):
    old = replace(stopped.settings, data=stopped.old)
    for content in (blank(stopped.whole), b""):
        stopped.journal.write_bytes(content)
        with refused("older_than_journal"):
            Runtime(old, clock=stopped.clock)
        with refused("journal_damaged"):
            restore_old(stopped)

    # A journal from an earlier release has no count.
    stopped.journal.with_suffix(".count").unlink()
    stopped.journal.write_bytes(stopped.lines[0][:-20] + bytes(5000))
    with refused("older_than_journal"):
        Runtime(old, clock=stopped.clock)
    stopped.journal.write_bytes(blank(stopped.whole))
    caplog.clear()
    assert chosen(old) == []
    assert "torn tail" in caplog.text


def test_the_tail_of_another_epoch_is_held_to_the_same_rules(stopped):
    production, drill = stopped.settings, replace(stopped.settings, data=stopped.folder / "drill")
    stopped.start()
    stopped.memory.remember("I row", user_id="noor")
    stopped.close()
    restore(drill, production.data, production.data, Overrides(), clock=stopped.clock)
    stopped.journal.write_bytes(blank(stopped.whole))  # the drill's ledger has these lines
    stopped.settings = drill
    stopped.start()
    stopped.assert_sound()
    stopped.memory.erase("noor")
    stopped.close()

    theirs = stopped.journal.with_stem(stopped.store.journal.epoch)
    content = theirs.read_bytes()
    for torn, code in ((content + b"a\n\0", "older_than_journal"), (b"\0", "journal_damaged")):
        theirs.write_bytes(torn)
        with refused(code):
            Runtime(production, clock=stopped.clock)
