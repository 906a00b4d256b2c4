"""Concentration classes, and what a distribution over them says."""

import numpy as np
from numpy.typing import NDArray

# Five classes per grade; 50 and 150 are legal triggers.
PAPER_EDGES = (
    *(0.0, 3.5, 6.5, 9.5, 12.5, 15.5),
    *(19.5, 23.5, 27.5, 31.5, 35.5),
    *(43.5, 50.5, 59.5, 67.5, 75.5),
    *(85.5, 100.5, 120.5, 150.5, 195.5),
)

# Classes above any episode on record, so that the next record has somewhere to go.
OPEN_EDGES = (*PAPER_EDGES, 255.5, 330.5, 430.5, 560.5, 730.5, 1000.5)

# Errors grow with concentration, but do not vanish in clean air.
LOG_OFFSET = 10.0


def logged(concentrations: NDArray) -> NDArray:
    """The scale on which PM2.5 errors are about even and symmetric."""
    return np.log(np.maximum(concentrations, 0) + np.float32(LOG_OFFSET))


def class_of(values: NDArray, edges: NDArray) -> NDArray[np.intp]:
    return np.searchsorted(edges[1:-1], values, side="right")


def middles(edges: NDArray) -> NDArray:
    return (edges[:-1] + edges[1:]) / 2


def moments(chances: NDArray, edges: NDArray) -> tuple[NDArray, NDArray]:
    """Mean and standard deviation, with each class's chance spread evenly over it."""
    mean = chances @ middles(edges)
    return mean, np.sqrt(np.maximum(chances @ (middles(edges) ** 2 + np.diff(edges) ** 2 / 12) - mean**2, 0))


def chance_below(chances: NDArray, edges: NDArray, thresholds: NDArray) -> NDArray:
    """For each threshold, on a last axis."""
    return chances @ np.clip((thresholds - edges[:-1, None]) / np.diff(edges)[:, None], 0, 1)


def quantiles(chances: NDArray, edges: NDArray, levels: NDArray) -> NDArray:
    """For each level, on a last axis."""
    reached = np.cumsum(chances, axis=-1)
    holding = np.stack([(reached < level).sum(axis=-1) for level in levels], axis=-1)
    excess = np.take_along_axis(reached, holding, axis=-1) - levels
    return edges[holding + 1] - np.diff(edges)[holding] * excess / np.take_along_axis(chances, holding, axis=-1)
