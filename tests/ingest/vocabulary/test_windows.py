import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.vocabulary.distances import distances_km
from ingest.vocabulary.errors import DustcastError
from ingest.vocabulary.grades import grade_name
from ingest.vocabulary.windows import (
    DAY,
    ISSUE_HOURS,
    WINDOW,
    day_of,
    day_span,
    format_time,
    from_seconds,
    issues_between,
    latest_issue,
    lead_end,
    parse_time,
    to_korean,
    to_seconds,
    window_of,
)

times = st.integers(0, 4_000_000_000 // 60).map(lambda minutes: from_seconds(minutes * 60))


def test_a_time_without_an_offset_is_korean():
    assert parse_time("2019-03-04T09:00") == parse_time("2019-03-04T00:00Z") == pd.Timestamp("2019-03-04")


@pytest.mark.parametrize("text", ["tomorrow 9h", "yesterday", "04/03/2019", "2019-02-30", "0019-03-04T09:00"])
def test_what_is_not_a_time_is_named(text):
    for parse in (parse_time, day_span):
        with pytest.raises(DustcastError, match=text):
            parse(text)


def test_midnight_closes_the_day_before():
    start, end = day_span("2026-12-31")
    assert format_time(end) == "2027-01-01T00:00+09:00"
    assert day_of(end) == end
    assert day_of(start) == start


def test_lead_one_holds_the_issue_time():
    assert format_time(lead_end(parse_time("2019-03-04T09:00"), 1)) == "2019-03-04T12:00+09:00"
    assert format_time(lead_end(parse_time("2019-03-04T21:00"), 10)) == "2019-03-07T06:00+09:00"


@given(times)
def test_times_survive_text_and_seconds(time):
    assert parse_time(format_time(time)) == time == from_seconds(to_seconds(time))


@given(times)
def test_a_stamp_lies_in_its_window_and_day(time):
    assert window_of(time) - WINDOW < time <= window_of(time) <= day_of(time) < time + DAY
    assert to_korean(window_of(time)).hour in (0, 6, 12, 18)
    assert to_korean(day_of(time)).hour == 0


@given(times)
def test_a_day_has_four_issues_and_the_last_is_the_latest(time):
    issues = issues_between(time - DAY, time)
    assert sorted(to_korean(issues).hour) == list(ISSUE_HOURS)
    assert issues[-1] == latest_issue(time)


def test_halves_round_up_before_grading():
    grades = grade_name([0, 15.49, 15.5, 35.49, 35.5, 75.49, 75.5, np.nan], [15, 35, 75])
    assert list(grades) == ["good", "good", "moderate", "moderate", "bad", "bad", "very_bad", None]


def test_a_degree_of_latitude_is_111_km():
    assert distances_km([36], [127], [36, 37], [127, 127])[0] == pytest.approx([0, 111.195], abs=0.001)
