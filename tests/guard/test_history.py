"""Notes on a resent history change what masking costs, and never what it gives."""

import gc
import random

from twincore_guard import Content, History, Notes, TokenBook, cost
from twincore_guard._identity import identity
from twincore_guard._known import Known, Letters, openings
from twincore_guard._reading import Reading

TURNS = [
    "the code ZX81729 is on the box by the door",
    "My passport number is ZX81729",
    {"role": "tool", "content": '{"name": "Zo\\u00eb M\\u00fcller", "phone": 4155550142}'},
    {"password": "tulip-garden", "said": "tulip-garden"},
    "is it 415 555 0142 or 4155550142?",
    "I was diagnosed last week, says Zephyrine Okafor",
    "zephyrine will call",
    4155550142,
    "it reads z x 81729, and li or ZOE or 美玲 may ask",
    {"name": "Li Na", "contact": {"name": "陈美玲"}},
]


def masked(guard, content, book):
    done = guard.mask(guard.scan([content])[0], book, allocate=True)
    return done.stored(), done.findings, done.categories


def test_a_history_is_masked_as_any_content_is(guard):
    chance, notes = random.Random(16), Notes()
    for _ in range(3):
        turns, books = chance.sample(TURNS, len(TURNS)), (TokenBook(), TokenBook())
        for end in range(1, len(turns) + 1):
            sent = {"": turns[chance.randrange(end) : end]}
            noted = masked(guard, History("", metadata=sent, notes=notes), books[0])
            assert noted == masked(guard, Content("", metadata=sent), books[1])


def test_only_new_strings_count_as_work(guard):
    notes = Notes()
    guard.scan([History("", metadata={"": TURNS}, notes=notes)])
    assert cost(History("", metadata={"": TURNS}, notes=notes)) == 0
    assert cost(History("", metadata={"": [*TURNS, "Hi"]}, notes=notes)) == cost(Content("Hi"))


def test_a_new_value_is_looked_for_only_where_it_could_be(guard, monkeypatch):
    notes, book, searched, conclude = Notes(), TokenBook(), [], Reading.conclude
    said = [TURNS[0], *TURNS[4:7]]
    for _ in range(2):
        masked(guard, History("", metadata={"": said}, notes=notes), book)
    monkeypatch.setattr(
        Reading, "conclude", lambda one, *rest: searched.append(one.source) or conclude(one, *rest)
    )
    stored, *_ = masked(guard, History("", metadata={"": [*said, TURNS[1]]}, notes=notes), book)
    assert searched == TURNS[:2] and "ZX81729" not in str(stored)


def test_whatever_changes_what_is_found_in_a_text_changes_its_stamp():
    names = ["Mia", "Mia Chen", "Chen Mia", "Chen, Mia", "M. Chen", "Li Na", "Lina", "Zoë Müller"]
    values = [("PERSON", name) for name in (*names, "陈美玲", "美玲", "Okafor", "Al Okafor")]
    values += [("PHONE_NUMBER", "+44 20 7946 0958"), ("PHONE_NUMBER", "020 7946 0958")]
    values += [("PASSPORT", "Z X 81729"), ("HANDLE", "@mia.chen"), ("HANDLE", "mia_chen")]
    chance, changes = random.Random(16), 0
    for _, value in values * 6:
        text, known, before = f"ask {value} today", Known(), ([], Known().stamp_for(()))
        for kind, spelling in chance.sample(values, len(values)):
            known.add(kind, identity(kind, spelling), spelling)
            found = sorted(known.find(Letters(text), bytearray(len(text)), ()))
            stamp = known.stamp_for(openings(text))
            assert found == before[0] or stamp != before[1]
            changes, before = changes + (found != before[0]), (found, stamp)
    assert changes > len(values) * 6


def test_another_guard_does_not_trust_the_notes(guard, make_guard):
    history = History("badge E-12", notes=Notes())
    assert masked(guard, history, TokenBook())[0]["text"] == "badge E-12"
    stricter = make_guard(patterns=[("BADGE", r"E-\d\d")])
    assert masked(stricter, history, TokenBook())[0]["text"] == "badge <BADGE_1>"


def test_the_notes_hold_no_text_and_nothing_else_remembers(guard):
    notes, shared = Notes(), len(guard._recent)
    masked(guard, History("", metadata={"Zephyrine": TURNS}, notes=notes), TokenBook())
    seen, todo = set(), [notes]
    while todo:
        item = todo.pop()
        assert "zephyrine" not in repr(item).lower()
        if id(item) not in seen and not callable(item):
            seen.add(id(item))
            todo += gc.get_referents(item)
    assert notes.size > len(TURNS) and len(guard._recent) == shared
