"""Forecasts set against measurements: cases, scores, intervals, plots and the comparison behind the gate."""
