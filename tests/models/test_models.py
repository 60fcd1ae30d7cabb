import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from linen_twin import Twin, TwinUnit

import drsn_jax as drsn
from drsn_jax.models import layers
from drsn_jax.models.initialisers import INITIALISERS
from drsn_jax.models.layers import Conv, LayerStyle, batch_first, batch_last


def random_variables(network, x):
    """Away from the initial ones and zeros, where a wrong formula could pass."""
    rng = np.random.default_rng(0)

    def draw(path, leaf):
        positive = path[-1].key in ("var", "scale")
        return (rng.uniform(0.5, 1.5, leaf.shape) if positive else rng.normal(0, 0.3, leaf.shape)).astype("float32")

    return jax.tree.map_with_path(draw, jax.eval_shape(network.init, jax.random.key(0), x))


def noise(*shape):
    return np.random.default_rng(1).normal(size=shape).astype("float32")


def assert_close(ours, theirs, tolerance=2e-4):
    assert jax.tree.structure(ours) == jax.tree.structure(theirs)
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


@pytest.fixture(autouse=True)
def exact_products():
    with jax.default_matmul_precision("float32"):
        yield


@pytest.mark.parametrize(
    ("network", "total", "trainable"),
    [(drsn.DRSN, 12_215, 11_535), (drsn.ResNet, 8_855, 8_399), (drsn.ConvNet, 8_855, 8_399)],
)
def test_sizes_are_the_papers(network, total, trainable, key):
    variables = jax.eval_shape(network(num_classes=7).init, key, noise(1, 512, 1))
    assert (drsn.count_values(variables), drsn.count_values(variables["params"])) == (total, trainable)


@pytest.mark.parametrize("shape", [(3, 4, 8), (40, 30)])
@pytest.mark.parametrize("name", ["he", "lecun"])
def test_kernels_start_as_flaxs_do(name, shape, key):
    expected = getattr(nn.initializers, f"{name}_normal")()(key, shape)
    np.testing.assert_allclose(INITIALISERS[name](key, shape), expected, rtol=1e-6)


def test_the_sums_that_a_gpu_uses_equal_the_products(monkeypatch):
    network, x = drsn.DRSN(7, stages=(4, 8), units_per_stage=2), noise(6, 37, 2)
    variables = random_variables(network, x)

    def loss_and_gradients():
        return jax.jit(jax.value_and_grad(lambda v: network.apply(v, x, train=True, mutable=["batch_stats"])[0].var()))(
            variables
        )

    results = []
    for summed in (False, True):
        monkeypatch.setattr(layers, "prefers_plain_sum", lambda size, summed=summed: summed)
        results.append(loss_and_gradients())
    assert_close(*results)


@pytest.mark.parametrize(
    ("unit", "shared", "length", "channels", "train"),
    [
        ("drsn", False, 64, 1, True),
        ("drsn", False, 45, 2, False),
        ("drsn", True, 37, 3, True),
        ("resnet", False, 46, 1, True),
        ("resnet_relu", False, 32, 1, True),
        ("convnet", False, 32, 1, True),
    ],
)
def test_outputs_statistics_and_gradients_equal_the_twins(unit, shared, length, channels, train):
    ours = drsn.Backbone(7, unit=unit, stages=(4, 8), units_per_stage=2, shared_threshold=shared)
    x = noise(12, length, channels)
    variables = random_variables(ours, x)

    def everything(network):
        def loss(params, x):
            logits, statistics = network.apply({**variables, "params": params}, x, train, mutable=["batch_stats"])
            return (logits * noise(12, 7)).mean(), (logits, statistics)

        return jax.jit(jax.grad(loss, argnums=(0, 1), has_aux=True))(variables["params"], x)

    assert_close(everything(ours), everything(Twin(unit, (4, 8), 2, shared)))


def test_rsbu_takes_batch_time_channels():
    block, x = drsn.RSBU(features=8, stride=2), noise(3, 21, 4)
    variables = random_variables(block, x)
    assert_close(jax.jit(block.apply)(variables, x), TwinUnit("drsn", 8, 2).apply(variables, x, False))


@pytest.mark.parametrize("shortcut", ["subsample", "average"])
def test_rsbu_can_narrow(shortcut, key):
    block = drsn.RSBU(features=2, stride=2, shortcut=shortcut)
    assert jax.eval_shape(block.init_with_output, key, noise(3, 9, 5))[0].shape == (3, 5, 2)


@settings(max_examples=12)
@given(*[st.integers(1, 5)] * 3, st.integers(1, 3), st.integers(1, 20), st.sampled_from(["same", "causal"]))
def test_convolution_equals_the_librarys(channels, features, width, stride, length, padding):
    layer, x = Conv(features, width, stride, LayerStyle(padding=padding)), noise(2, length, channels)
    variables = random_variables(layer, batch_last(x))
    ((before, after),) = jax.lax.padtype_to_pads((length,), (width,), (stride,), "SAME")
    pads = [(before, after) if padding == "same" else (before + after, 0)]
    kernel, bias = variables["params"]["kernel"], variables["params"]["bias"]
    expected = jax.lax.conv_general_dilated(x, kernel, (stride,), pads, dimension_numbers=("NWC", "WIO", "NWC")) + bias
    assert_close(batch_first(jax.jit(layer.apply)(variables, batch_last(x))), expected)


def test_forward_mode_agrees_with_reverse_mode_in_evaluation():
    network, x = drsn.DRSN(7, stages=(4, 8), units_per_stage=1), noise(2, 32, 1)
    variables = random_variables(network, x)

    def score(x):
        return network.apply(variables, x)[:, 0].sum()

    forward = jax.jit(jax.jacfwd(score))(x)
    assert np.abs(forward).max() > 1e-3
    assert_close(forward, jax.jit(jax.grad(score))(x))


@pytest.mark.parametrize(("shared", "widths"), [(False, [4, 8]), (True, [1, 1])])
def test_inspection_gives_features_and_thresholds(shared, widths):
    network, x = drsn.DRSN(7, stages=(4, 8), units_per_stage=1, shared_threshold=shared), noise(3, 32, 1)
    variables = random_variables(network, x)
    seen = jax.jit(lambda: network.apply(variables, x, method="inspect"))()
    head = variables["params"]["head"]
    assert_close(seen.logits, seen.features @ head["kernel"] + head["bias"])
    assert [tau.shape for tau in seen.thresholds] == [(3, width) for width in widths]
    assert all(jnp.all(tau > 0) for tau in seen.thresholds)
