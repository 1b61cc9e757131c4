"""What a scan costs, counted in model passes and searches, and how it pauses."""

import json
from collections import Counter
from itertools import count

import pytest

from twincore_encoders import Encoder, pausing
from twincore_guard import Content, TokenBook, _finder, cost
from twincore_guard._pacing import STRIDE
from twincore_guard._rules import BUILT_IN, RuleSet, rule

CHAT = "Thanks, Ingrid! Call me on 415-555-0142 about the pottery class next week. "


class Gone(BaseException):
    pass


@pytest.fixture
def work(monkeypatch):
    counts = Counter()

    def counting(owner, name, unit):
        real = getattr(owner, name)

        def counted(*given):
            counts[unit] += 1
            return real(*given)

        monkeypatch.setattr(owner, name, counted)

    counting(Encoder, "states", "passes")
    counting(RuleSet, "apply", "recognizers")
    counting(rule, "_search", "searches")
    return counts


@pytest.mark.parametrize(
    "metadata",
    [
        {"tags": [f"v{n}" for n in range(1000)]},
        {"tags": ["tag-1"] * 1000},
        {f"k{n}": f"v{n}" for n in range(500)},
        {"sizes": list(range(1000))},
    ],
    ids=["distinct", "repeated", "keys", "numbers"],
)
def test_short_leaves_pay_for_no_model_pass_or_search_each(make_guard, work, metadata):
    make_guard().scan([Content("", metadata=metadata)])
    assert work["passes"] <= 1
    assert work["searches"] <= 10
    assert work["recognizers"] <= (3 if "tag-1" in json.dumps(metadata) else 1002)


@pytest.mark.slow
def test_skipping_the_model_changes_no_finding(make_guard, write, work, monkeypatch):
    values = ["red", "Mia", "Wolf", "rose", "Okonkwo", "v12", "苹果", "老李", "沈若岚", "12 Elm St"]
    metadata = dict.fromkeys(["tags", "owner", "标签", "Mia Chen", "password"], values)
    skipping = write(guard=make_guard(), book=TokenBook(), metadata=metadata)
    passes = work.pop("passes")
    monkeypatch.setattr(_finder, "is_ruled_out", lambda *_: False)
    reading = write(guard=make_guard(), book=TokenBook(), metadata=metadata)
    assert passes < work["passes"]
    assert skipping.stored() == reading.stored()
    assert skipping.metadata["tags"][1].startswith("<PERSON_")


def test_a_table_pays_by_the_column_and_not_by_the_cell(guard, work):
    rows = "".join(f"{n},Winter Frost,5369044{n:02}\n" for n in range(100))
    (scan,) = guard.scan([Content("id,full_name,ssn\n" + rows)])
    assert len(guard.mask(scan, None).findings) == 200
    assert work["passes"] < 20
    assert work["recognizers"] < 10


def test_cost_counts_bytes_leaves_and_the_key_read_with_each_value():
    def of(key, values):
        return cost(Content("", metadata={key: values}))

    assert cost(Content("苏州" * 100)) - cost(Content("")) == 600
    assert of("k", ["a"] * 100) > of("k", [1] * 100) > of("k", ["a" * 100])
    assert of("k" * 41, ["a"] * 100) - of("k", ["a"] * 100) == 40 * 101


def test_a_scan_stopped_at_any_pause_leaves_the_guard_sound(make_guard, write):
    fields = {"text": "I'm Mia Chen", "metadata": {"owner": "Ingrid", "phone": 4155550142}}
    expected = write(guard=make_guard(), book=TokenBook(), **fields).stored()
    guard = make_guard()
    for last in count():
        calls = count()

        def stop(calls=calls, last=last):
            assert not guard._recent_lock.locked()
            if next(calls) == last:
                raise Gone

        try:
            with pausing(stop):
                masked = write(guard=guard, book=TokenBook(), **fields)
            break
        except Gone:
            continue
    assert last > 10
    assert masked.stored() == expected


@pytest.mark.slow
def test_masking_a_long_text_pauses(guard):
    (scan,) = guard.scan([Content(CHAT * 70)])
    pauses = []
    with pausing(lambda: pauses.append(1)):
        guard.mask(scan, TokenBook(), allocate=True)
    assert len(pauses) >= 10


def test_a_search_pauses_at_each_stride():
    pauses = []
    with pausing(lambda: pauses.append(1)):
        assert not list(RuleSet([rule.Rule("CODE", "x{3}", 1.0)]).apply("a " * 5 * STRIDE))
    assert len(pauses) == 10


@pytest.mark.parametrize("before", [0, 1, 9, 30])
def test_a_match_is_whole_across_a_stride(before):
    key = "eyJ" + "a1" * STRIDE + ".body.signature"
    for value in (key, "mia.chen@example.com", "415-555-0142"):
        start = STRIDE - before
        spans = RuleSet(BUILT_IN).apply(f"{'~' * start}{value} and so on")
        assert (start, start + len(value)) in [span[:2] for span in spans]
