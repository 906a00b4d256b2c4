"""Shapley values: each group's fair share of the way from a forecast without any group to the one with all."""

from collections.abc import Callable
from math import factorial

import numpy as np
from numpy.typing import NDArray


def shapley(value_with: Callable[[NDArray[np.bool_]], NDArray], groups: int) -> NDArray:
    """By (1 + group, ...): the value with no group, then each group's effect. They add up to the value with all.

    `value_with` takes (coalition, group), true where the group takes part, and returns (coalition, ...).
    """
    coalitions = (np.arange(2**groups)[:, None] >> np.arange(groups) & 1).astype(bool)
    values = value_with(coalitions)
    shares = np.array([factorial(size) * factorial(groups - size - 1) for size in range(groups)]) / factorial(groups)
    others = coalitions.sum(axis=1, keepdims=True) - coalitions
    weights = np.where(coalitions, 1, -1) * shares[others]
    return np.concatenate([values[:1], np.tensordot(weights.T, values, axes=1)])
