import jax
import jax.numpy as jnp
import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from jax.test_util import check_grads

import drsn_jax as drsn

FUNCTIONS = [drsn.soft_threshold, drsn.hard_threshold, drsn.blended_threshold]
VALUES = np.array([-3.0, -1.2, -0.4, 0.3, 0.9, 2.5], "float32")


def test_worked_cases():
    np.testing.assert_array_equal(drsn.soft_threshold([0, 1, -2], 0), [0, 1, -2])
    np.testing.assert_allclose(drsn.soft_threshold([0, 3 + 4j], 1), [0, 2.4 + 3.2j], rtol=1e-6)
    np.testing.assert_allclose(drsn.blended_threshold([-2, 0.5], 1, hardness=2), [np.exp(-1) - 2, 0], rtol=1e-6)


@given(st.floats(0.01, 4), st.booleans())
def test_soft_and_hard_equal_pywavelets(tau, is_complex):
    x = VALUES * np.exp(1j * VALUES) if is_complex else VALUES
    x = x[np.abs(np.abs(x) - tau) > 1e-4]
    np.testing.assert_allclose(drsn.soft_threshold(x, tau), pywt.threshold(x, tau, "soft"), atol=1e-6)
    np.testing.assert_allclose(drsn.hard_threshold(x, tau), pywt.threshold(x, tau, "hard"), atol=1e-6)


def test_blended_runs_from_soft_to_hard_and_is_continuous_and_odd():
    np.testing.assert_allclose(drsn.blended_threshold(VALUES, 0.7, hardness=0), drsn.soft_threshold(VALUES, 0.7), 1e-6)
    np.testing.assert_allclose(drsn.blended_threshold(VALUES, 0.7, hardness=99), drsn.hard_threshold(VALUES, 0.7), 1e-6)
    np.testing.assert_array_equal(drsn.blended_threshold(-VALUES, 0.7), -drsn.blended_threshold(VALUES, 0.7))
    assert 0 < drsn.blended_threshold(0.7001, 0.7) < 1e-3


def test_slope_in_the_threshold_counts_the_surviving_signs():
    assert jax.grad(lambda tau: drsn.soft_threshold(VALUES, tau).sum())(0.35) == 3 - 2


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("x", [VALUES, VALUES * np.exp(1j * VALUES)], ids=["real", "complex"])
def test_derivatives_match_finite_differences(function, x):
    check_grads(jax.jit(function), (x, np.float32(0.7)), order=2, eps=1e-2, atol=2e-2, rtol=2e-2)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("is_complex", [False, True])
def test_derivatives_are_finite_at_zero_and_on_the_kink(function, is_complex):
    def energy(point):
        y = function(point[0] + 1j * point[1] if is_complex else point[0], point[2])
        return (y * y.conj()).real + y.real

    def derivatives(point):
        return jax.grad(energy)(point), jax.hessian(energy)(point), jax.jvp(energy, (point,), (jnp.ones(3),))

    points = jnp.array([[0.0, 0, 0], [0, 0, 1], [1, 0, 0], [1, 0, 1]])
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(jax.jit(jax.vmap(derivatives))(points)))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_nan_is_not_hidden(function):
    assert np.isnan(function(np.nan, 1.0))
