"""Set issued forecasts, or a hindcast's, against what was measured."""

from pathlib import Path

import pandas as pd
import xarray as xr

from forecasters.verification.cases import cases_of, with_official, with_rivals
from forecasters.verification.scores import score
from ingest.archive.official import read_official
from ingest.archive.regional import read_regional
from ingest.archive.store import open_archive
from ingest.vocabulary.errors import DustcastError
from ingest.vocabulary.windows import DAY, WINDOW, day_of
from service.ledger.issues import list_issues, operational_rows
from service.ledger.outcomes import ROLLING_DAYS, store_outcomes
from service.settings import Settings


def verify_issues(settings: Settings, cycle: pd.Timestamp) -> None:
    """Bring the ledger's outcomes and rolling skill up to date, corrections of older measurements included."""
    issues = list_issues(settings, end=cycle)
    if issues.empty:
        return
    since = issues.issued.min() - DAY
    measured = read_measured(settings, since, cycle)
    outcomes = measured.to_series().dropna().rename_axis(["end", "region"]).reset_index(name="measured")
    rows = operational_rows(settings, cycle - max(ROLLING_DAYS) * DAY, cycle)
    skill = {} if rows.empty else _rolling_skill(settings, rows, measured, cycle)
    store_outcomes(settings, since, outcomes, skill)


def read_measured(settings: Settings, start: pd.Timestamp, end: pd.Timestamp) -> xr.DataArray:
    with open_archive(settings.archive_path, create=False) as archive:
        return read_regional(archive, start, end, settings.geography.regions, variables=["pm25"])["pm25"]


def issued_cases(settings: Settings, start: pd.Timestamp | None, end: pd.Timestamp | None) -> pd.DataFrame:
    rows = operational_rows(settings, start, end)
    if rows.empty:
        raise DustcastError(
            "There is no operational issue to verify, and replays never count; "
            "score past dates with `dustcast hindcast --output FILE`, then `dustcast verify FILE`."
        )
    return _cases(settings, rows)


def hindcast_cases(
    settings: Settings, path: Path, start: pd.Timestamp | None, end: pd.Timestamp | None
) -> pd.DataFrame:
    """The rivals are made afresh from today's archive."""
    from forecasters.regional.history import LOOKBACK
    from service.jobs.forecasts import Baseline
    from service.jobs.history import load_history
    from service.products.reading import read_forecast_rows

    rows = read_forecast_rows(path, settings.geography)
    rows = rows[(rows.issued > (start or pd.Timestamp.min)) & (rows.issued <= (end or pd.Timestamp.max))]
    if rows.empty:
        raise DustcastError(f"{path} has no forecast issued in those days; check the file, --from and --to.")
    issues = pd.DatetimeIndex(rows.issued.unique()).sort_values()
    history = load_history(settings, issues[0] - LOOKBACK, issues[-1])
    windows = (rows["end"] - rows.issued).max() // WINDOW + 1
    rivals = Baseline(settings.geography, windows, settings.forecast.chemistry_models).rivals(history, issues)
    return _cases(settings, with_rivals(rows, rivals))


def _cases(settings: Settings, rows: pd.DataFrame) -> pd.DataFrame:
    # The day before the first issue tells whether its first day is an onset.
    start, end = day_of(rows.issued.min()) - 2 * DAY, rows["end"].max()
    cases = cases_of(rows, read_measured(settings, start, end), settings.geography.limits["pm25"])
    if cases.empty:
        raise DustcastError(
            f"The archive in {settings.home} has no measurement for these forecasts; import them first."
        )
    with open_archive(settings.archive_path, create=False) as archive:
        official = read_official(archive, start, end)
    return cases if official.empty else with_official(cases, official)


def _rolling_skill(
    settings: Settings, rows: pd.DataFrame, measured: xr.DataArray, cycle: pd.Timestamp
) -> dict[int, pd.DataFrame]:
    limits = settings.geography.limits["pm25"]
    cases = cases_of(rows, measured, limits)
    skill = {}
    for days in ROLLING_DAYS:
        recent = cases[cases.issued > cycle - days * DAY]
        if len(recent):
            tables = [score(each, limits, ["region", "horizon"]) for each in (recent.assign(region="all"), recent)]
            skill[days] = pd.concat(tables).astype({"horizon": str})
    return skill
