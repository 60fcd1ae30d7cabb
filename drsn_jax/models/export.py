"""A classifier as one function for other runtimes: raw samples in, probabilities out, for any batch size.

The input is float32 `[batch, time]`, or `[batch, time, 2]` with I and Q for a complex model.
"""

import dataclasses
import json
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from drsn_jax.errors import InputError
from drsn_jax.io.outputs import refuse_existing, written_whole
from drsn_jax.models.classifier import Classifier
from drsn_jax.models.preprocessing import RAW_SAMPLES

_log = logging.getLogger("drsn_jax")


def export_stablehlo(model: Classifier, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write what `jax.export.deserialize` reads. Its `fun_name` is JSON that holds the class names."""
    refuse_existing(Path(path), overwrite=overwrite)
    shape = jax.ShapeDtypeStruct(_input_shape(model, *jax.export.symbolic_shape("batch")), jnp.float32)
    exported = jax.export.export(jax.jit(_function(model)), platforms=("cpu", "cuda", "tpu"))(shape)
    with written_whole(Path(path)) as draft:
        draft.write_bytes(dataclasses.replace(exported, fun_name=json.dumps(_metadata(model))).serialize())


def export_onnx(model: Classifier, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write an ONNX model from `samples` to `probabilities`. Its metadata hold the class names, as JSON."""
    refuse_existing(Path(path), overwrite=overwrite)
    try:
        import jax2onnx
        import onnx
    except ImportError as error:
        raise InputError('ONNX export needs the onnx extra; run pip install ".[onnx]" in the checkout.') from error
    name, description, remaining = model.preparation.onnx_input()
    if description != RAW_SAMPLES:
        _log.warning("ONNX cannot hold this preparation, so the export starts after it: it takes %s.", description)
    if remaining:
        function, shape = _function(model.replace(preparation=remaining)), _input_shape(model, "batch")
    else:
        prepared = jax.eval_shape(model.preparation, jax.ShapeDtypeStruct((1, model.length), jnp.complex64))
        function, shape = _network_alone(model), ("batch", *prepared.shape[1:])
    converted = jax2onnx.to_onnx(function, [shape], input_names=[name], output_names=["probabilities"])
    metadata = _metadata(model, description)
    onnx.helper.set_model_props(converted, {key: json.dumps(value) for key, value in metadata.items()})
    with written_whole(Path(path)) as draft:
        draft.write_bytes(converted.SerializeToString())


def _function(model: Classifier) -> Callable[[Float[Array, "batch time ..."]], Float[Array, "batch classes"]]:
    def probabilities(samples: Float[Array, "batch time ..."]) -> Float[Array, "batch classes"]:
        channels = samples.swapaxes(1, 2) if model.is_complex else samples[:, None]
        return model.probabilities_of_channels(channels)

    return probabilities


def _network_alone(model: Classifier) -> Callable[[Float[Array, "batch time ..."]], Float[Array, "batch classes"]]:
    return lambda views: jax.nn.softmax(model.inspect_prepared(views).logits)


def _input_shape(model: Classifier, batch: Any) -> tuple[Any, ...]:
    length = model.preparation.padded_length(model.length)
    return (batch, length, 2) if model.is_complex else (batch, length)


def _metadata(model: Classifier, takes: str = RAW_SAMPLES) -> dict[str, Any]:
    return {"classes": model.classes, "sample_rate_hz": model.sample_rate_hz, "input": takes}
