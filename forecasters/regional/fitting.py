"""Fits every network and ensemble member at once, as one stack. The only module here that imports TensorFlow."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from forecasters.regional.examples import Examples
from forecasters.regional.network import Weights, log_chances, outputs
from forecasters.regional.recipes import Recipe

tnp = tf.experimental.numpy

# Where layers are shared, a network's own weights move this much slower, since it has so few rows to itself.
OWN_PACE = 0.5
# Networks that share nothing are fitted this many at a time, so that a step stays in the processor's cache.
MOST_APART = 24


def fit(
    examples: Examples,
    recipe: Recipe,
    weights: Weights,
    masks: NDArray[np.float32],
    random: np.random.Generator,
    progress: Callable[[float, float], None] | None,
) -> tuple[Weights, NDArray]:
    """The fitted weights, and the passes over its rows that each network took. A row is seen through one of `masks`."""
    own = np.split(np.argsort(examples.network, kind="stable"), np.cumsum(np.bincount(examples.network))[:-1])
    learned = [[_or_all(rows, examples.fold[rows] != member) for rows in own] for member in range(recipe.members)]
    counts = np.array([len(rows) for rows in learned[0]])
    batch = max(recipe.batch // len(own), 1) if recipe.shared else min(recipe.batch, counts.max())
    steps = int(np.ceil(counts.mean() / batch))
    epochs = recipe.epochs
    if recipe.most_steps and steps * epochs > recipe.most_steps:
        epochs = min(epochs, recipe.most_steps)
        steps = recipe.most_steps // epochs

    size = len(own) if recipe.shared else max(size for size in range(1, MOST_APART + 1) if len(own) % size == 0)
    groups = [slice(start, start + size) for start in range(0, len(own), size)]
    stack = _Stack(examples, recipe, masks, _part(weights, groups[0]))
    rates, fitted, taken = _learning_rates(recipe, epochs, steps), [], np.full(len(own), float(epochs))
    for number, group in enumerate(groups):
        stack.restart(_part(weights, group))
        checked = [_or_all(rows, examples.fold[rows] == 0) for rows in own[group]]
        best = _BestEpochs(stack, checked) if recipe.patience else None
        for epoch in range(epochs):
            order = _shuffled([one[group] for one in learned], steps, batch, random)
            stack.run_epoch(order, random.integers(len(masks), size=order.shape, dtype=np.int32), rates[epoch])
            if progress:
                progress(number * epochs + epoch + 1, len(groups) * epochs)
            if best and recipe.patience and best.epochs_since_gain(epoch + 1) >= recipe.patience:
                break
        fitted.append(best.weights if best else stack.arrays())
        taken[group] = best.epochs if best else epochs
    own_parts = {name: np.concatenate([one[name] for one in fitted], 1) for name in weights if name.startswith("own")}
    return fitted[0] | own_parts, taken * steps * batch / counts


def _part(weights: Weights, networks: slice) -> Weights:
    return {name: values[:, networks] if name.startswith("own") else values for name, values in weights.items()}


def _shuffled(rows: list[list[NDArray]], steps: int, batch: int, random: np.random.Generator) -> NDArray[np.int32]:
    """From each member's and network's rows to an epoch's, by (step, member, network, row)."""
    order = np.array([[np.resize(random.permutation(one), (steps, batch)) for one in member] for member in rows])
    return order.transpose(2, 0, 1, 3).astype(np.int32)


def _or_all(rows: NDArray, chosen: NDArray[np.bool_]) -> NDArray:
    return rows[chosen] if chosen.any() else rows


def _learning_rates(recipe: Recipe, epochs: int, steps: int) -> NDArray[np.float32]:
    done = (np.arange(epochs * steps).reshape(epochs, steps) + 0.5) / (epochs * steps)
    shape = np.ones_like(done) if recipe.patience else np.minimum(done / 0.05, (1 - done) / 0.95)
    return (recipe.learning_rate * shape).astype(np.float32)


class _Stack:
    """Adam with decoupled weight decay, a whole epoch to one compiled call."""

    def __init__(self, examples: Examples, recipe: Recipe, masks: NDArray, weights: Weights) -> None:
        self.recipe = recipe
        self.weights = {name: tf.Variable(values) for name, values in weights.items()}
        self._means = {name: tf.Variable(np.zeros_like(values)) for name, values in weights.items()}
        self._squares = {name: tf.Variable(np.zeros_like(values)) for name, values in weights.items()}
        self._step = tf.Variable(0.0)
        # Passed as arguments: the compiler would copy captured constants into the program.
        self._data = [tf.constant(part) for part in (examples.inputs, examples.level, examples.pm25, examples.weight)]
        self._masks = tf.constant(masks)
        self._epoch = tf.function(self._steps, jit_compile=True, autograph=False)
        self._score = tf.function(self._losses, jit_compile=True, autograph=False)

    def restart(self, weights: Weights) -> None:
        self._step.assign(0.0)
        for name, values in weights.items():
            self.weights[name].assign(values)
            self._means[name].assign(np.zeros_like(values))
            self._squares[name].assign(np.zeros_like(values))

    def arrays(self) -> Weights:
        return {name: variable.numpy() for name, variable in self.weights.items()}

    def run_epoch(self, order: NDArray, hidden: NDArray, rates: NDArray) -> None:
        self._epoch(self._data, self._masks, order, hidden, rates)

    def losses(self, rows: NDArray) -> NDArray:
        return self._score(self._data, rows, 1.0).numpy()

    def _steps(self, data: list, masks: tf.Tensor, order: tf.Tensor, hidden: tf.Tensor, rates: tf.Tensor) -> None:
        def step(index: tf.Tensor) -> list[tf.Tensor]:
            with tf.GradientTape() as tape:
                mask = tf.gather(masks, hidden[index]) if self.recipe.withholds else 1.0
                losses = self._losses(data, order[index], mask)
                loss = tf.reduce_sum(tf.reduce_mean(losses, axis=-1))
            self._descend(tape.gradient(loss, self.weights), rates[index])
            return [index + 1]

        tf.while_loop(lambda index: index < order.shape[0], step, [tf.constant(0)])

    def _losses(self, data: list, rows: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        inputs, level, pm25, weight = (tf.gather(part, rows) for part in data)
        raw = outputs(tnp, self.recipe, self.weights, inputs * mask)
        edges = np.array(self.recipe.edges, dtype=np.float32)
        if self.recipe.head == "value":
            return weight * tf.square(raw[..., 0] - pm25 / edges[-1])
        pm25 = tf.clip_by_value(pm25, 0, edges[-1] - 1)[..., None]
        happened = tf.cast((pm25 >= edges[:-1]) & (pm25 < edges[1:]), tf.float32)
        if self.recipe.head == "classes":
            return weight * tf.nn.softmax_cross_entropy_with_logits(happened, raw)
        return -weight * tf.reduce_sum(happened * log_chances(tnp, self.recipe, raw, level), axis=-1)

    def _descend(self, gradients: Weights, rate: tf.Tensor) -> None:
        step = self._step.assign_add(1.0)
        correction = tf.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        for name, weight in self.weights.items():
            if name.startswith("fixed"):
                continue
            mean = self._means[name].assign(0.9 * self._means[name] + 0.1 * gradients[name])
            square = self._squares[name].assign(0.99 * self._squares[name] + 0.01 * tf.square(gradients[name]))
            decay = self.recipe.weight_decay * ("kernel" in name)
            pace = correction * (OWN_PACE if self.recipe.shared and name.startswith("own") else 1)
            weight.assign_sub(rate * (pace * mean / (tf.sqrt(square) + 1e-7) + decay * weight))


class _BestEpochs:
    """Early stopping, for each network on its own rows of the weeks that the first member leaves out."""

    def __init__(self, stack: _Stack, rows: list[NDArray]) -> None:
        longest = max(len(one) for one in rows)
        self._stack = stack
        self._rows = np.array([[np.resize(one, longest) for one in rows]], dtype=np.int32)
        self._real = np.arange(longest) < np.array([[len(one)] for one in rows])
        self._least = np.full(len(rows), np.inf)
        self.weights, self.epochs = stack.arrays(), np.zeros(len(rows))

    def epochs_since_gain(self, epoch: int) -> float:
        """Note the epoch just run."""
        losses = self._stack.losses(self._rows)[0].mean(axis=-1, where=self._real)
        gained = losses < self._least
        self._least[gained], self.epochs[gained] = losses[gained], epoch
        for name, values in self._stack.arrays().items():
            self.weights[name][:, gained] = values[:, gained]
        return epoch - self.epochs.max()
