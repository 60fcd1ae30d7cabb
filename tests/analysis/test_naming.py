"""Cut pulses through a shipped model and the fit together."""

import numpy as np
import pytest

import drsn_jax as drsn
from drsn_jax.analysis.cut_pulses import classify_rows
from drsn_jax.analysis.naming import name_signals

TIME_US = np.arange(512) / 512


@pytest.fixture(scope="module")
def radar7():
    return drsn.load_classifier("radar7")


def labels(model, rows, tmp_path, **options):
    np.save(tmp_path / "rows.npy", np.float32(rows))
    return [each.label for each in classify_rows(tmp_path / "rows.npy", model, **options)]


def test_radar7_answers_unknown_for_noise_unless_it_is_told_the_classes(radar7, tmp_path):
    rng = np.random.default_rng(0)
    noises = [rng.normal(size=(16, 512)), rng.laplace(size=(16, 512)), rng.standard_cauchy((16, 512))]
    noise = np.vstack([*noises, rng.poisson(0.02, (16, 512))])
    assert set(labels(radar7, noise, tmp_path)) == {"unknown"}
    assert "unknown" not in labels(radar7, noise[:2].repeat(32, axis=0)[30:34], tmp_path, classes=radar7.classes)


def test_radar7_answers_unknown_for_a_tone_that_is_none_of_its_pulses(radar7):
    rows = np.cos(2 * np.pi * np.array([[25], [75], [100], [240]]) * TIME_US + 1)
    assert [each.label for each in name_signals(radar7, rows[:, None])] == ["cw", "unknown", "unknown", "unknown"]


def test_radar7_gives_a_chirps_rate_in_hertz_a_second(radar7, tmp_path):
    noise = np.random.default_rng(1).normal(size=(4, 512))
    np.save(tmp_path / "rows.npy", np.cos(2 * np.pi * (24 * TIME_US + 133 * TIME_US**2 / 2)) + 0.5 * noise)
    for pulse in classify_rows(tmp_path / "rows.npy", radar7, sample_rate_hz=512e6):
        assert (pulse.label, pulse.family, pulse.chips) == ("lfm", "chirp", None)
        assert pulse.chirp_rate_hz_per_s == pytest.approx(133e12, rel=0.01)
        assert pulse.chirp_rate_cycles == pytest.approx(133 / 512**2, rel=0.01)
        assert pulse.explained > 0.8


def test_radar7_keeps_its_names_for_another_generators_pulses(radar7, shared, tmp_path):
    with np.load(shared / "pulses" / "laplacian.npz") as pulses:
        rows, truth = pulses["x"][::4][:64], pulses["label"][::4][:64]
    assert np.mean(labels(radar7, rows, tmp_path) == truth) > 0.95
