"""Notes on a resent history change what masking costs, and never what it gives."""

import gc
import random

from twincore_guard import Content, History, Notes, TokenBook, cost

TURNS = [
    "the code ZX81729 is on the box by the door",
    "My passport number is ZX81729",
    {"role": "tool", "content": '{"name": "Zo\\u00eb M\\u00fcller", "phone": 4155550142}'},
    {"password": "tulip-garden", "said": "tulip-garden"},
    "is it 415 555 0142 or 4155550142?",
    "I was diagnosed last week, says Zephyrine Okafor",
    "zephyrine will call",
    4155550142,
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
