import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from forecasters.regional import classes
from forecasters.regional.baselines import Climatology, Persistence, RawNwp
from forecasters.regional.explanation import shapley
from forecasters.regional.history import History
from forecasters.regional.rows import Outlook, Spread, forecast_rows
from forecasters.regional.runs import Runs
from ingest.vocabulary.windows import DAY, HOUR, WINDOW, lead_end, parse_time

MIDNIGHT = parse_time("2024-03-01")
LIMITS = [15, 35, 75]
EDGES = np.array(classes.OPEN_EDGES)


def seoul(values, runs=None):
    """A history whose first window ends at 06 h."""
    stamps = pd.date_range(MIDNIGHT + WINDOW, periods=len(values), freq=WINDOW)
    pm25 = xr.DataArray(np.array(values, "f4")[:, None], {"time": stamps, "region": ["seoul"]})
    return History(pm25, xr.Dataset({"pm25": pm25}), xr.Dataset(), xr.DataArray(), runs)


def at(hour):
    return pd.DatetimeIndex([MIDNIGHT + hour * HOUR])


def run(model, available, values):
    ends = [lead_end(MIDNIGHT + 9 * HOUR, lead + 1) for lead in range(len(values))]
    return pd.DataFrame(
        {"model": model, "region": "seoul", "available": available, "start": available, "time": ends, "pm25": values}
    )


@pytest.mark.parametrize(
    ("hour", "windows", "days"),
    [(3, 10, [40, 40]), (9, 10, [32.5, 40]), (15, 10, [27.5, 40, 40]), (21, 10, [25, 40, 40]), (3, 12, [40] * 3)],
)
def test_a_day_needs_all_its_windows_measured_or_forecast(hour, windows, days):
    outlook = Outlook(at(hour), ["seoul"], np.full((1, 1, windows), 40.0))
    rows = forecast_rows(outlook, seoul([10, 20, 30, 999]), LIMITS)
    assert rows["pm25"][windows:].tolist() == days
    assert rows["end"][windows:].tolist() == [MIDNIGHT + (day + 1) * DAY for day in range(len(days))]
    assert rows["start"][0] < at(hour)[0] < rows["end"][0]


def test_today_has_no_row_when_its_morning_was_not_measured():
    rows = forecast_rows(Outlook(at(9), ["seoul"], np.full((1, 1, 10), 40.0)), seoul([np.nan]), LIMITS)
    assert rows.query("period == 'day'")["start"].tolist() == [MIDNIGHT + DAY]


def test_the_grade_is_that_of_the_printed_value():
    rows = forecast_rows(Outlook(at(3), ["seoul"], np.array([[[35.44, 35.46]]])), seoul([1]), LIMITS)
    assert rows[["pm25", "grade", "p_bad"]].to_numpy().tolist() == [[35.4, "moderate", 0], [35.5, "bad", 1]]


def test_a_day_is_as_uncertain_as_its_windows_only_when_their_errors_go_together():
    logs = classes.logged(classes.middles(EDGES))
    chances = np.diff(classes.logged(EDGES)) * np.exp(-(((logs - classes.logged(45.0)) / 0.3) ** 2) / 2)
    chances = np.broadcast_to(chances / chances.sum(), (1, 1, 4, len(chances)))

    def rows(correlation):
        outlook = Outlook(at(3), ["seoul"], classes.moments(chances, EDGES)[0], Spread(chances, EDGES, correlation))
        return forecast_rows(outlook, seoul([1]), LIMITS)

    together, apart = rows(np.ones(4)), rows(np.array([1, 0, 0, 0]))
    np.testing.assert_allclose(*(together[["q10", "q50", "q90"]].iloc[row] for row in (0, -1)), rtol=0.04)
    assert together["p_over_50"].iloc[-1] == pytest.approx(together["p_over_50"][0], abs=0.01)
    widths = apart["q90"] - apart["q10"]
    assert widths.iloc[-1] == pytest.approx(widths[0] / 2, rel=0.05)


@given(st.lists(st.floats(0.001, 1), min_size=len(EDGES) - 1, max_size=len(EDGES) - 1), st.floats(0.01, 0.99))
def test_a_quantile_has_its_level_below_it(weights, level):
    chances = np.array(weights) / sum(weights)
    quantile = classes.quantiles(chances, EDGES, np.array([level]))
    assert classes.chance_below(chances, EDGES, quantile) == pytest.approx(level)


def test_shapley_values_split_an_interaction_evenly():
    assert shapley(lambda has: 5 + 2 * has[:, 0] + 6 * (has[:, 1] & has[:, 2]), 3) == pytest.approx([5, 2, 3, 3])


@given(st.integers(-3000, 600))
def test_a_run_counts_from_the_minute_that_it_is_available(minutes):
    issue = at(9)
    runs = pd.concat(
        [run("cmaq", issue[0] + pd.Timedelta(minutes=minutes), [7]), run("cmaq", issue[0] - 3 * DAY, [1, 2])]
    )
    values = Runs(runs, "cmaq", ["seoul"], issue).at("pm25", np.array([1, 2, 3]))
    np.testing.assert_equal(values.ravel(), [7 if minutes <= 0 else 1, 2, np.nan])


def test_persistence_repeats_the_last_complete_window(geography):
    persistence = Persistence(geography, 10)
    assert set(persistence.forecast(seoul([10, 20, 999]), at(15)).query("period == '6h'")["pm25"]) == {20}
    stale = persistence.forecast(seoul([10, np.nan]), at(15))
    assert stale[["pm25", "missing_inputs"]].drop_duplicates().to_numpy().tolist() == [[10, "pm25"]]
    assert "seoul" in persistence.reasons(seoul([10]), at(39)[0])


def test_the_raw_model_names_the_one_that_it_replaces(geography):
    runs = pd.concat([run("cmaq", MIDNIGHT, [50]), run("cams", MIDNIGHT, [20, 30])])
    rows = RawNwp(geography, 10, ["cmaq", "cams"]).forecast(seoul([1], runs), at(9))
    assert rows[["pm25", "missing_inputs"]].to_numpy().tolist() == [[50, ""], [30, "cmaq chemistry"]]


def test_climatology_counts_the_months_windows(geography):
    history = seoul([10, 10, 10, 50] * 31 + [90] * 8)
    first = Climatology(geography, 10, history).forecast(history, at(3)).iloc[0]
    assert first[["pm25", "p_good", "p_bad", "p_very_bad"]].tolist() == [20, 0.75, 0.25, 0]
