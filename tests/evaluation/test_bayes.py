import jax
import numpy as np
import pytest
import scipy.special

import drsn_jax as drsn
from drsn_jax.signals.family import draw_class


@pytest.fixture(autouse=True)
def optimised():
    """These programs run for longer than they compile."""
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


def test_likelihoods_equal_an_average_over_the_generators_own_draws(key):
    """At -22 dB the likelihood is broad enough for plain Monte Carlo, which shares no code with the grid."""
    family, snr_db = drsn.RadarPulses(), -22.0
    noisy = np.asarray(drsn.add_noise(jax.random.key(1), drsn.radar_pulses(key, np.arange(7)), "gaussian", snr_db))
    draws = [np.asarray(draw_class(jax.random.key(2), family, name, 40_000)[0]) for name in family.classes]
    sampled = [scipy.special.logsumexp(noisy @ each.T * 10 ** (snr_db / 10), b=1 / len(each), axis=1) for each in draws]
    errors = np.abs(drsn.bayes_log_likelihoods(noisy, snr_db) - np.transpose(sampled))
    assert np.median(errors, axis=0).max() < 0.1


def test_the_limit_is_near_its_known_values(key):
    limit = drsn.bayes_limit(key, [-14, -12, 10], count=24)
    assert (limit.counts == 24).all()
    assert limit.accuracy == pytest.approx([0.666, 0.883, 1], abs=0.09)
    assert limit.accuracy[2] == 1


def test_a_finer_grid_gives_the_same_posterior(key):
    family = drsn.RadarPulses(classes=("barker", "cw", "frequency_diversity", "barker_lfm"))
    noisy = drsn.add_noise(jax.random.key(1), drsn.radar_pulses(key, np.arange(56) % 7), "gaussian", -13)
    coarse, fine = (drsn.bayes_log_likelihoods(noisy, -13, family=family, fineness=each) for each in (1, 2))
    np.testing.assert_allclose(scipy.special.softmax(coarse, axis=1), scipy.special.softmax(fine, axis=1), atol=0.03)
