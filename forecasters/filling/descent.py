"""Gradient descent for the fillers' networks. The only module here that imports TensorFlow."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray


def descend(
    weights: dict[str, NDArray],
    loss: Callable[..., Any],
    data: list[NDArray],
    batches: NDArray,
    *,
    rate: float,
    last_rate: float,
    decay: float,
) -> dict[str, NDArray]:
    """AdamW in one compiled call. `loss(tf, weights, data, rows)` is asked about each row of `batches` in turn."""
    variables = {name: tf.Variable(values.astype(np.float32)) for name, values in weights.items()}
    schedule = tf.keras.optimizers.schedules.CosineDecay(rate, len(batches), alpha=last_rate / rate)
    optimiser = tf.keras.optimizers.AdamW(schedule, weight_decay=decay)
    optimiser.build(list(variables.values()))

    def run(data: list[tf.Tensor], batches: tf.Tensor) -> None:
        def step(index: tf.Tensor) -> list[tf.Tensor]:
            with tf.GradientTape() as tape:
                value = loss(tf, variables, data, batches[index])
            gradients = tape.gradient(value, list(variables.values()))
            optimiser.apply([tf.convert_to_tensor(gradient) for gradient in gradients])
            return [index + 1]

        tf.while_loop(lambda index: index < batches.shape[0], step, [tf.constant(0)])

    arguments = [tf.constant(part) for part in data], tf.constant(batches, tf.int32)
    # Tracing it by name spares the user TensorFlow's warning about a function that is traced again and again.
    tf.function(run, jit_compile=True, autograph=False).get_concrete_function(*arguments)(*arguments)
    return {name: variable.numpy() for name, variable in variables.items()}
