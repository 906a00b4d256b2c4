"""The ways in which the one trainer can shape and fit a set of networks."""

from dataclasses import dataclass, replace
from typing import Literal

from forecasters.regional.classes import OPEN_EDGES, PAPER_EDGES


@dataclass(frozen=True)
class Recipe:
    features: Literal["default", "paper"]
    pooled: bool
    """Whether the regions of an area share their networks."""

    head: Literal["ordinal", "classes", "value"]
    """A softmax whose logits follow from a centre and a width, a free softmax, or one concentration."""

    edges: tuple[float, ...]
    hidden: tuple[int, ...]
    activation: Literal["relu", "sigmoid"]
    shared: bool
    """Whether all networks have their hidden layers in common, and differ in the last."""

    members: int
    """Each member of the ensemble leaves out other weeks, which then show how wrong it is on new data."""

    batch: int
    """Rows a step: for each network, or for all together when they share layers."""

    epochs: int
    learning_rate: float
    weight_decay: float = 0
    patience: int | None = None
    """Keep each network's best epoch and stop this long after the last. None: run a falling learning rate out."""

    withholds: bool = False
    """Whether inputs are hidden at random in training."""

    most_rows: int | None = None
    """Issues are sampled down to this many rows, which bounds memory."""

    most_steps: int | None = None
    """Bounds time."""


_PAPER = Recipe(
    features="paper",
    pooled=True,
    head="classes",
    edges=PAPER_EDGES,
    hidden=(64, 32),
    activation="relu",
    shared=False,
    members=1,
    batch=256,
    epochs=400,
    learning_rate=0.003,
    patience=30,
)

RECIPES = {
    "default": Recipe(
        features="default",
        pooled=True,
        head="ordinal",
        edges=OPEN_EDGES,
        hidden=(64,),
        activation="relu",
        shared=True,
        members=7,
        batch=480,
        epochs=6,
        learning_rate=0.004,
        weight_decay=2,
        withholds=True,
        most_rows=600_000,
        most_steps=3000,
    ),
    "paper-wide-area": _PAPER,
    "paper-regional": replace(_PAPER, pooled=False),
    "paper-regression": replace(
        _PAPER, pooled=False, head="value", hidden=(20, 10, 5, 3), activation="sigmoid", epochs=7000, patience=200
    ),
}
