"""The colours of a concentration."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import BoundaryNorm, Colormap, ListedColormap, to_rgb
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from ingest.vocabulary.grades import GRADE_COLOURS, grade_edges

# Each grade runs from pale to its official colour, or for the last from that to dark: the share of white, or of black.
TINTS = (0.63, 0.42, 0.21, 0.0)
SHADES = (0.0, 0.2, 0.4, 0.6)


@dataclass(frozen=True)
class Scale:
    colours: Colormap
    steps: BoundaryNorm
    ticks: dict[float, str]


def graded_scale(limits: Sequence[float]) -> Scale:
    """Four steps to a grade, so that a map shows its pattern even when one grade covers it all."""
    bounds = [0, *limits, 7 / 3 * limits[-1]]
    inner = np.interp(np.arange(17) / 4, np.arange(5), bounds)
    grain = np.select([np.gradient(inner) >= 7, np.diff(bounds).min() >= 4], [5, 1], 0.01)
    inner = grain * np.round(inner / grain)
    inner[::4] = bounds
    *lower, worst = (np.array(to_rgb(colour)) for colour in GRADE_COLOURS.values())
    colours = [colour + (1 - colour) * tint for colour in lower for tint in TINTS] + [
        worst * (1 - shade) for shade in SHADES
    ]
    edges = np.append(0, grade_edges(inner[1:]))
    ticks = {edge: f"{value:g}" for edge, value in zip(edges[:-1], inner[:-1], strict=True)}
    return Scale(ListedColormap(colours), BoundaryNorm(edges, len(colours), clip=True), ticks)


def plain_scale(values: NDArray, palette: str, steps: int) -> Scale:
    """Round steps over the range of the values."""
    low, high = np.nanpercentile(values, [0.1, 99.9])
    edges = np.asarray(MaxNLocator(steps, steps=[1, 2, 5, 10]).tick_values(low, max(high, low * 1.2, 1e-4)))
    colours = ListedColormap(colormaps[palette](np.linspace(0.22, 0.9, len(edges) - 1)))
    return Scale(colours, BoundaryNorm(edges, colours.N, clip=True), {edge: f"{edge:.4g}" for edge in edges})
