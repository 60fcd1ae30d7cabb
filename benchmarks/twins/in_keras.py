"""The paper's DRSN in Keras, on TensorFlow as in the paper."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor, layers, ops

BATCH = 128
L2 = {"kernel_regularizer": keras.regularizers.L2(1e-4)}


def _norm_relu(x: KerasTensor) -> KerasTensor:
    return ops.relu(layers.BatchNormalization(momentum=0.9)(x))


def _rsbu(x: KerasTensor, features: int, stride: int) -> KerasTensor:
    y = layers.Conv1D(features, 3, stride, "same", **L2)(_norm_relu(x))
    y = layers.Conv1D(features, 3, 1, "same", **L2)(_norm_relu(y))
    size = ops.abs(y)
    magnitude = ops.mean(size, axis=1)
    share = layers.Dense(features, "sigmoid", **L2)(_norm_relu(layers.Dense(features, **L2)(magnitude)))
    if stride > 1:
        x = ops.pad(x[:, ::stride], ((0, 0), (0, 0), (0, features - x.shape[-1])))
    return x + ops.sign(y) * ops.relu(size - ops.expand_dims(share * magnitude, 1))


def drsn() -> keras.Model:
    pulses = keras.Input((512,))
    x = layers.Conv1D(4, 3, 2, "same", **L2)(ops.expand_dims(pulses, -1))
    for index in range(12):
        x = _rsbu(x, 4 << index // 4, 1 if index % 4 else 2)
    model = keras.Model(pulses, layers.Dense(7, **L2)(ops.mean(_norm_relu(x), axis=1)))
    assert model.count_params() == 12_215
    return model


def epoch(train: tuple[np.ndarray, ...], validation: tuple[np.ndarray, ...], xla: bool) -> Callable[[], object]:
    """Whole batches only, many to a call."""
    model, loss = drsn(), keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.01), loss, metrics=["accuracy"], jit_compile=xla, steps_per_execution=13)
    batches = tf.data.Dataset.from_tensor_slices(train).shuffle(len(train[0])).batch(BATCH, drop_remainder=True)
    held = tf.data.Dataset.from_tensor_slices(validation).batch(BATCH, drop_remainder=True).cache()
    return lambda: model.fit(batches.prefetch(2), validation_data=held, shuffle=False, verbose=0)


def predictor(batch: int) -> Callable[[np.ndarray], np.ndarray]:
    """With XLA. Like ours, it first removes each row's offset and level."""
    model = drsn()

    @tf.function(jit_compile=True)
    def forward(x: tf.Tensor) -> tf.Tensor:
        x -= ops.mean(x, axis=1, keepdims=True)
        return ops.softmax(model(x * ops.rsqrt(ops.mean(x * x, axis=1, keepdims=True)), training=False))

    return lambda x: np.concatenate([forward(x[first : first + batch]) for first in range(0, len(x), batch)])
