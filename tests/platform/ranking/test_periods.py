from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twincore.engine.ranking._periods import periods

NOW = datetime(2025, 1, 31, 12, tzinfo=UTC)  # a Friday


def days(text, now=NOW):
    """Each period as its first and last day."""
    bounds = ((start, end - 1) for start, end in periods(text, now))
    return [" ".join(f"{datetime.fromtimestamp(t, now.tzinfo):%F}" for t in b) for b in bounds]


@pytest.mark.parametrize(
    ("expected", "phrases"),
    [
        ("2023-05-01 2023-05-31", ["in May 2023", "May, 2023", "2023-05", "2023年5月"]),
        ("2023-05-01 2023-05-31", ["二〇二三年五月", "前年5月", "２０２３年５月"]),
        ("2023-05-07 2023-05-07", ["7 May 2023", "May 7th, 2023", "2023-05-07", "2023年5月7日"]),
        ("2023-05-27 2023-05-27", ["27/05/2023", "5/27/2023", "2023年五月二十七号"]),
        ("2024-12-01 2024-12-31", ["last month", "a month ago", "上个月", "上月", "一个月前"]),
        ("2024-12-01 2024-12-31", ["last December", "去年12月", "上個月"]),
        ("2024-11-01 2024-11-30", ["two months ago", "上上个月", "两个月以前"]),
        ("2025-01-30 2025-01-30", ["yesterday", "last night", "on Thursday", "昨天", "这周四"]),
        ("2025-01-29 2025-01-29", ["the day before yesterday", "2 days ago", "前天"]),
        ("2025-01-20 2025-01-26", ["last week", "LAST WEEK", "last\nweek", "上周", "上个星期"]),
        ("2025-01-25 2025-01-26", ["last weekend", "上周末"]),
        ("2025-01-24 2025-01-24", ["last Friday", "上周五"]),
        ("2024-01-01 2024-12-31", ["last year", "in 2024", "去年", "2024年"]),
        ("2024-06-01 2024-08-31", ["last summer", "summer 2024", "去年夏天"]),
        ("2025-01-28 2025-01-31", ["in the last three days", "the past 3 days", "最近三天"]),
    ],
)
def test_both_languages_name_the_same_period(expected, phrases):
    assert {phrase: days(phrase) for phrase in phrases} == {p: [expected] for p in phrases}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("between March 2024 and May 2024", "2024-03-01 2024-05-31"),
        ("从2024年3月到2024年5月", "2024-03-01 2024-05-31"),
        ("since November 2024", "2024-11-01 2025-01-31"),
        ("去年11月以来", "2024-11-01 2025-01-31"),
    ],
)
def test_a_range_covers_what_lies_between(text, expected):
    assert expected in days(text)


@pytest.mark.parametrize(
    ("expected", "phrases"),
    [
        ("1994-01-01 2024-05-31", ["before June 2024", "2024年6月之前"]),
        ("2024-04-01 2025-01-31", ["after March 2024", "2024年3月以后"]),
        ("2024-06-09 2024-06-09", ["the week before 9 June 2024"]),
        ("2025-01-20 2025-01-26", ["上周一起吃了什么", "上周天气怎么样"]),
    ],
)
def test_the_words_around_a_time_decide_what_it_means(expected, phrases):
    assert {phrase: days(phrase) for phrase in phrases} == {p: [expected] for p in phrases}


def test_what_may_mean_several_days_gives_them_all():
    assert days("03/04/2024") == ["2024-03-04 2024-03-04", "2024-04-03 2024-04-03"]
    assert {"2023-04-27 2023-04-27", "2024-04-27 2024-04-27"} < set(days("4月27号"))


@pytest.mark.parametrize(
    "text",
    [
        "May I march on?",
        "a fall in prices",
        "order 20231",
        "on 31 June 2023",
        "13月",
        "三天打鱼",
        "之前天天跑",
    ],
)
def test_words_that_only_look_like_times_name_none(text):
    assert days(text) == []


def test_days_begin_in_the_zone_of_the_clock():
    shanghai = datetime(2025, 2, 1, 0, 10, tzinfo=timezone(timedelta(hours=8)))
    assert days("上个月", shanghai) == ["2025-01-01 2025-01-31"]
    assert days("上个月", shanghai.astimezone(UTC)) == ["2024-12-01 2024-12-31"]


PIECES = (
    "last |since |in |may |feb |29 |0000|9999|2023|999 |years ago|年|月|日|十|〇|前|上|到|-|/| to "
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES.split("|")), max_size=8).map("".join))
def test_any_text_gives_periods_that_run_forwards(text):
    assert all(start < end for start, end in periods(text, NOW))
