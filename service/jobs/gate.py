"""Put a candidate forecaster before the gate."""

from dataclasses import asdict

from forecasters.regional.forecaster import Forecaster
from forecasters.regional.history import History
from forecasters.verification.gate import held_out_issues, judge, run_checks
from service.jobs.forecasts import Baseline, live_forecasts, whole_forecast
from service.jobs.versions import Verdict
from service.settings import Settings


def examine(settings: Settings, history: History, candidate: Forecaster, against: Forecaster | None = None) -> Verdict:
    """Against the baselines and the version that an issue would use now, unless another is given."""
    gate, issues = settings.gate, held_out_issues(history.measured, settings.gate.weeks)
    if issues.empty:
        return Verdict(False, "the held-out weeks have no measurements to test it on; import more history")
    rows = Baseline(settings.geography, candidate.windows, settings.forecast.chemistry_models).rivals(history, issues)
    try:
        rows["candidate"] = whole_forecast(candidate, history, issues)
    except FloatingPointError as error:
        return Verdict(False, str(error))
    if against:
        rows["live"] = against.forecast(history, issues)
    elif live := live_forecasts(settings, history, issues, []):
        rows["live"] = live.rows
    margins = {"margin": gate.margin, "part_margin": gate.part_margin}
    checks = run_checks(rows, history.measured, settings.geography, fewest_days=gate.fewest_days, **margins)
    return Verdict(*judge(checks), checks=[asdict(check) for check in checks])
