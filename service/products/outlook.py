"""An issue day by day, as the bulletin and the desk tell it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ingest.vocabulary.grades import BAD, GRADES
from ingest.vocabulary.windows import DAY
from service.ledger.issues import NUMBERS

Row = dict[str, Any]
TOLD = ("region", "start", "grade", "raw_nwp", *NUMBERS)

DAY_NAMES = {0: "Today", 1: "Tomorrow", 2: "Day after tomorrow"}

# Chances from here up are worth a forecaster's look, even where the expected value stays under the limit.
WORTH_WATCHING = 0.3

WARNINGS = {
    "simulated": "Simulated data: this is a demonstration, not a forecast.",
    "replay": "Replay: this issue was made after the fact.",
    "late": "Late: this issue was made well after its issue time.",
    "baseline": "Baseline: no trained model made this issue.",
    "fallback": "Fallback: the live model version could not be used.",
    "degraded": "Degraded: some inputs were missing.",
    "model_changed": "Changed weather model: the forecast models have not caught up with it.",
}


@dataclass(frozen=True)
class Day:
    start: pd.Timestamp
    rows: dict[str, Row]

    def name(self, at: pd.Timestamp) -> str | None:
        """What the day is called at a clock time."""
        return DAY_NAMES.get(-((at - self.start) // DAY))

    @property
    def by_grade(self) -> dict[str, list[Row]]:
        """The grades that occur, worst first, each with its highest region first."""
        ranked = sorted(self.rows.values(), key=lambda row: -row["pm25"])
        grades = {grade: [row for row in ranked if row["grade"] == grade] for grade in reversed(GRADES)}
        return {grade: rows for grade, rows in grades.items() if rows}

    @property
    def bad(self) -> list[Row]:
        return [row for grade, rows in self.by_grade.items() if grade in GRADES[BAD:] for row in rows]

    @property
    def could_be_bad(self) -> list[Row]:
        return [row for row in self._likely("p_bad_or_worse") if row["grade"] not in GRADES[BAD:]]

    @property
    def could_exceed_50(self) -> list[Row]:
        return self._likely("p_over_50")

    def _likely(self, chance: str) -> list[Row]:
        return sorted((row for row in self.rows.values() if row[chance] >= WORTH_WATCHING), key=lambda r: -r[chance])


def records(rows: pd.DataFrame, period: str) -> list[Row]:
    """One period's forecast rows, with their chance of bad or worse. `to_dict` takes several times as long."""
    chosen = np.flatnonzero(rows["period"].to_numpy() == period)
    columns = {name: rows[name].array[chosen].tolist() for name in TOLD}
    found = (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))
    return [row | {"p_bad_or_worse": row["p_bad"] + row["p_very_bad"]} for row in found]


def days_of(rows: pd.DataFrame) -> list[Day]:
    days: dict[pd.Timestamp, dict[str, Row]] = {}
    for row in records(rows, "day"):
        days.setdefault(row["start"], {})[row["region"]] = row
    return [Day(start, days[start]) for start in sorted(days)]


def warnings_of(marks: Iterable[str]) -> list[str]:
    """Every replay is late, which need not be said."""
    marks = list(marks)
    return [WARNINGS[mark] for mark in marks if mark != "late" or "replay" not in marks]


def missing_inputs(rows: pd.DataFrame) -> list[str]:
    return sorted({name for names in rows["missing_inputs"].unique() for name in names.split("; ") if name})


def whole(values: ArrayLike) -> NDArray[np.float64]:
    """Concentrations as they are announced: whole numbers, with halves rounded up."""
    return np.floor(np.asarray(values, dtype=float) + 0.5)


def percent(chance: float) -> str:
    """A forecast is never certain, so rounding never reaches 0 or 100."""
    return "<1%" if chance < 0.01 else ">99%" if chance > 0.99 else f"{chance:.0%}"
