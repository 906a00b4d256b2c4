"""The forward pass of a stack of networks, for NumPy or TensorFlow's NumPy interface (`xp`)."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forecasters.regional.classes import logged
from forecasters.regional.encoding import Column
from forecasters.regional.features import EARLY, FIRST_LEAD, LEVEL
from forecasters.regional.recipes import Recipe

# `shared_*` arrays are (member, inputs, outputs) and `own_*` arrays (member, network, inputs, outputs).
# `fixed_*` arrays are not trained.
Weights = dict[str, Any]

# The width of an untrained forecast, in logarithms, and the narrowest that the classes can show.
FIRST_WIDTH, LEAST_WIDTH = 0.25, 0.05
FIRST_LEAD_DAMPING = 0.8


def first_weights(recipe: Recipe, networks: int, features: int, random: np.random.Generator) -> Weights:
    sizes = (features, *recipe.hidden, {"ordinal": 2, "classes": len(recipe.edges) - 1, "value": 1}[recipe.head])
    kind, stack = ("shared", (recipe.members,)) if recipe.shared else ("own", (recipe.members, networks))
    weights = {}
    for layer, (before, after) in enumerate(pairwise(sizes)):
        weights[f"{kind}_kernel_{layer}"] = (
            random.uniform(-1, 1, (*stack, before, after)) * (6 / (before + after)) ** 0.5
        )
        weights[f"{kind}_bias_{layer}"] = np.zeros((*stack, 1, after))
    if recipe.shared:
        weights[f"shared_kernel_{layer}"] *= 0.1
        weights[f"own_kernel_{layer}"] = np.zeros((recipe.members, networks, before, after))
        weights[f"own_bias_{layer}"] = np.zeros((recipe.members, networks, 1, after))
    return {name: values.astype(np.float32) for name, values in weights.items()}


def wiring(recipe: Recipe, columns: list[Column]) -> Weights:
    """What networks with shared layers are given rather than learn."""
    if not recipe.shared:
        return {}
    names = np.array([column.name for column in columns])
    persistence = [column.scale / column.gain if column.name == "pm25" + EARLY else 0 for column in columns]
    weights = {
        # A linear path from the newest PM2.5 to the centre, which starts as persistence and fades within a few leads.
        "shared_shortcut": np.tile(persistence, (recipe.members, 1, 1)),
        "fixed_shortcut": np.char.endswith(names, EARLY),
        # The hidden layer is tuned to longer leads, so it has less say at the first.
        "fixed_damping": FIRST_LEAD_DAMPING * (names == FIRST_LEAD),
        # An unusual month may pass or last. Members that cannot see the level cannot pull it back to past years'.
        "fixed_sight_0": ~((np.arange(recipe.members) % 2 == 0)[:, None] & (names == LEVEL))[..., None],
    }
    return {name: values.astype(np.float32) for name, values in weights.items()}


def outputs(xp: Any, recipe: Recipe, weights: Weights, inputs: Any) -> Any:
    """From (member or 1, network, row, feature) to (member, network, row, output)."""
    values = inputs
    for layer in range(len(recipe.hidden)):
        values = _layer(xp, weights, layer, values)
        values = xp.maximum(values, np.float32(0)) if recipe.activation == "relu" else (xp.tanh(values / 2) + 1) / 2
    values = _layer(xp, weights, len(recipe.hidden), values)
    if "shared_shortcut" in weights:
        shortcut = (weights["shared_shortcut"] * weights["fixed_shortcut"])[:, None]
        values = values * (1 - _dot(xp, inputs, weights["fixed_damping"])) + _dot(xp, inputs, shortcut)
    return values


def _dot(xp: Any, inputs: Any, vector: Any) -> Any:
    """A weighted sum of the features, for the centre alone."""
    return xp.sum(inputs * vector, axis=-1, keepdims=True) * np.array([1, 0], dtype=np.float32)


def log_chances(xp: Any, recipe: Recipe, raw: Any, level: Any, widening: Any = 1) -> Any:
    """Log probability of each class. An ordinal head moves a bell along the classes, starting from the `level`."""
    if recipe.head == "ordinal":
        edges = logged(np.array(recipe.edges, dtype=np.float32))
        centre = xp.clip(raw[..., :1] + level[..., None], edges[0], edges[-1])
        width = (LEAST_WIDTH + FIRST_WIDTH * xp.exp(xp.clip(raw[..., 1:], np.float32(-4), np.float32(1.5)))) * widening
        raw = np.log(np.diff(edges)) - xp.square((centre - (edges[:-1] + edges[1:]) / 2) / width) / 2
    raw = raw - xp.max(raw, axis=-1, keepdims=True)
    return raw - xp.log(xp.sum(xp.exp(raw), axis=-1, keepdims=True))


def member_outputs(recipe: Recipe, weights: Weights, inputs: NDArray, networks: NDArray) -> NDArray:
    """Pass each of (row, feature) through the network that it names, giving (member, row, output)."""
    order = np.argsort(networks, kind="stable")
    names, starts = np.unique(networks[order], return_index=True)
    found = np.empty((recipe.members, len(inputs), weights[f"own_bias_{len(recipe.hidden)}"].shape[-1]), np.float32)
    for network, rows in zip(names, np.split(order, starts[1:]), strict=False):
        one = {name: part[:, [network]] if name.startswith("own") else part for name, part in weights.items()}
        found[:, rows] = outputs(np, recipe, one, inputs[rows][None, None])[:, 0]
    return found


def _layer(xp: Any, weights: Weights, layer: int, values: Any) -> Any:
    members, networks, rows, width = values.shape
    parts = []
    if f"shared_kernel_{layer}" in weights:
        flat = xp.reshape(values, (members, networks * rows, width))
        kernel = weights[f"shared_kernel_{layer}"] * weights.get(f"fixed_sight_{layer}", 1)
        flat = flat @ kernel + weights[f"shared_bias_{layer}"]
        parts.append(xp.reshape(flat, (flat.shape[0], networks, rows, flat.shape[-1])))
    if f"own_kernel_{layer}" in weights:
        parts.append(values @ weights[f"own_kernel_{layer}"] + weights[f"own_bias_{layer}"])
    return sum(parts[1:], parts[0])
