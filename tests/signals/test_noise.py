import jax
import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import drsn_jax as drsn

TONE = np.tile(np.sqrt(2) * np.cos(np.arange(2048) * np.pi / 8 + 0.3), (16, 1)).astype("float32")
add_noise = jax.jit(drsn.add_noise, static_argnames="kind")


def noise_of(kind, signal=TONE, snr_db=0.0, seed=0):
    return np.asarray(add_noise(jax.random.key(seed), signal, kind, snr_db)) - signal


@given(
    st.sampled_from(["gaussian", "laplacian", "poisson", "cauchy", "gaussian+cauchy"]),
    st.floats(-20, 30),
    st.sampled_from([1e-3, 1.0, 3e4, 1 + 2j]),
    st.integers(0, 99),
)
def test_every_row_has_the_snr_asked_for(kind, snr_db, gain, seed):
    signal = gain * TONE
    ratio = np.mean(np.abs(signal) ** 2, axis=1) / np.mean(np.abs(noise_of(kind, signal, snr_db, seed)) ** 2, axis=1)
    np.testing.assert_allclose(10 * np.log10(ratio), snr_db, atol=0.01)


@pytest.mark.parametrize(
    ("kind", "law"),
    [
        ("gaussian", scipy.stats.norm()),
        ("laplacian", scipy.stats.laplace(scale=0.5**0.5)),
        ("cauchy_geometric", scipy.stats.cauchy(scale=(2 * 1.781) ** -0.5)),
    ],
)
def test_distribution(kind, law):
    assert scipy.stats.kstest(noise_of(kind).ravel(), law.cdf).pvalue > 1e-3


def test_rescaled_cauchy_keeps_its_shape():
    noise = noise_of("cauchy")
    standard = noise / np.median(np.abs(noise), axis=1, keepdims=True)
    assert scipy.stats.kstest(standard.ravel(), "cauchy").pvalue > 1e-3


@pytest.mark.parametrize("intensity", [0.0, 2.0, 250.0])
def test_poisson_counts(intensity, key):
    counts = np.asarray(drsn.NOISES["poisson"].sample(key, np.full(200_000, intensity, "float32"))).astype(int)
    expected = scipy.stats.poisson(0.01 * intensity).pmf(np.arange(20))
    assert np.all(np.abs(np.bincount(counts, minlength=20) / len(counts) - expected) <= 4 * np.sqrt(expected / 2e5))


def test_poisson_spikes_follow_the_signal_and_none_leaves_it_clean():
    gated = TONE * (np.arange(2048) < 1024)
    noise = noise_of("poisson", gated)
    assert not noise[:, 1024:].any()
    assert np.mean(noise > 0) == pytest.approx(0.01, rel=0.2)
    short = noise_of("poisson", TONE[:, :16])
    assert np.isfinite(short).all()
    assert not short.any(axis=1).all()


@pytest.mark.parametrize("kind", ["gaussian", "cauchy"])
def test_complex_noise_is_independent_with_half_the_power_in_each_part(kind):
    noise = noise_of(kind, TONE + 0j)
    np.testing.assert_allclose(np.mean(noise.real**2, axis=1), 0.5, rtol=1e-3)
    assert abs(scipy.stats.spearmanr(noise.real.ravel(), noise.imag.ravel()).statistic) < 0.02


def test_mixture_shares_set_the_kurtosis(key):
    noise = drsn.add_noise(key, TONE, {"gaussian": 1, "laplacian": 3}, 0.0) - TONE
    assert scipy.stats.kurtosis(noise.ravel()) == pytest.approx(3 * 0.75**2, abs=0.3)


def test_snr_can_be_mapped_and_differentiated(key):
    def noise_power(snr_db):
        return ((drsn.add_noise(key, TONE, "poisson", snr_db) - TONE) ** 2).mean()

    powers, slopes = jax.jit(jax.vmap(jax.value_and_grad(noise_power)))(np.array([0.0, 10.0]))
    np.testing.assert_allclose(powers, [1, 0.1], rtol=1e-4)
    np.testing.assert_allclose(slopes, -np.log(10) / 10 * powers, rtol=1e-3)


def test_unknown_noise_lists_the_known(key):
    with pytest.raises(drsn.InputError, match=r"'pink'.*laplacian"):
        drsn.add_noise(key, TONE, "pink", 0)


def test_pieces_give_what_one_traced_call_gives(key, monkeypatch):
    monkeypatch.setattr("drsn_jax._runtime.chunking.CHUNK_SAMPLES", 4 * 512)
    labels, snr_db = np.arange(22).reshape(2, 11) % 7, np.array([[0.0], [10.0]])

    def noisy(key):
        clean = drsn.radar_pulses(key, labels)
        return clean, drsn.add_noise(key, clean, "laplacian", snr_db)

    clean, in_pieces = noisy(key)
    np.testing.assert_allclose((clean, in_pieces), jax.jit(noisy)(key), atol=1e-3)
    noise = np.asarray(in_pieces - clean).reshape(22, -1)
    np.testing.assert_allclose(noise.var(axis=1), np.repeat([1, 0.1], 11), rtol=0.03)
    assert np.abs(np.corrcoef(noise) - np.eye(22)).max() < 0.2


def test_every_piece_is_in_the_callers_precision(key, monkeypatch):
    monkeypatch.setattr("drsn_jax._runtime.chunking.CHUNK_SAMPLES", 16)
    x = np.random.default_rng(0).normal(size=(6, 8))
    with jax.enable_x64():
        noise = np.asarray(drsn.add_noise(key, x, "gaussian", 0.0)) - x
    np.testing.assert_allclose((noise**2).sum(axis=1), (x**2).sum(axis=1), rtol=1e-12)


def test_noisy_pulses_export_with_any_batch_size(key):
    def noisy(labels):
        return drsn.add_noise(key, drsn.radar_pulses(key, labels), "gaussian", 0.0, where=True)

    exported = jax.export.export(jax.jit(noisy))(jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch"), "int32"))
    assert str(exported.out_avals[0].shape) == "(batch, 512)"


@pytest.mark.parametrize(("kind", "alpha"), [("alpha_stable", 1.5), ("alpha_stable_0.7", 0.7), ("alpha_stable_2", 2)])
def test_alpha_stable_noise_has_its_characteristic_function_and_geometric_power(kind, alpha):
    noise = noise_of(kind).ravel()
    geometric_mean = np.exp(np.log(np.abs(noise) + 1e-9).mean())
    assert 2 * 1.781 * geometric_mean**2 == pytest.approx(1, rel=0.1)
    t = np.array([0.3, 1, 2])
    scale = geometric_mean / 1.781 ** (1 / alpha - 1)
    np.testing.assert_allclose(np.cos(t[:, None] * noise / scale).mean(axis=1), np.exp(-(t**alpha)), atol=0.02)


@pytest.mark.parametrize("gain", [1.0, 1j])
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_users_sampler_is_scaled_to_the_snr(gain, dtype):
    signal = gain * TONE
    noise = noise_of(lambda key, shape: 50 * jax.random.normal(key, shape, dtype), signal, 7)
    assert noise.dtype.kind == signal.dtype.kind
    np.testing.assert_allclose(
        10 * np.log10(np.mean(TONE**2, axis=1) / np.mean(np.abs(noise) ** 2, axis=1)), 7, atol=0.01
    )
