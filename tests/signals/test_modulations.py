import jax
import numpy as np
import pytest
import scipy.signal

import drsn_jax as drsn
from drsn_jax.signals.channel import rician_fading
from drsn_jax.signals.family import draw_class
from drsn_jax.signals.modulators import root_raised_cosine

POINTS = {
    "ook": [0, 1],
    "ask4": [0, 1, 2, 3],
    "bpsk": [1, -1],
    "qpsk": [1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j],
    "psk8": [1j ** (k / 2) for k in range(8)],
    "qam16": [i + 1j * q for i in (-3, -1, 1, 3) for q in (-3, -1, 1, 3)],
}


def received(name):
    """Unfaded records with the known carrier removed, each sample's time in symbols, and the truth."""
    family = drsn.Modulations(length=2048, rician_k_db=200.0)
    records, parameters = jax.device_get(draw_class(jax.random.key(3), family, name, 4))
    for k, record in enumerate(records):
        truth = {field: values[k] for field, values in parameters.items()}
        carrier = np.exp(2j * np.pi * (truth["offset_hz"] * np.arange(2048) / 8000 + truth["phase_turns"]))
        yield record / carrier, np.arange(2048) / truth["samples_per_symbol"] + truth["timing_symbols"], truth


def textbook_pulse(t, roll_off):
    top = np.sin(np.pi * t * (1 - roll_off)) + 4 * roll_off * t * np.cos(np.pi * t * (1 + roll_off))
    return top / (np.pi * t * (1 - (4 * roll_off * t) ** 2))


def test_pulse_equals_the_textbook_formula_even_at_its_singularities():
    t = np.linspace(-6, 6, 97)
    np.testing.assert_allclose(root_raised_cosine(np.float32(t), 0.25), textbook_pulse(t + 1e-7, 0.25), atol=1e-5)


@pytest.mark.parametrize("name", POINTS)
def test_a_matched_filter_recovers_the_symbols(name):
    points = np.array(POINTS[name])
    for record, t, truth in received(name):
        index = np.arange(int(t[0]) + 7, int(t[-1]) - 6)
        soft = textbook_pulse(t - index[:, None], float(truth["roll_off"])) @ record
        soft *= np.sqrt(np.mean(np.abs(points[truth["symbols"][index]]) ** 2) / np.mean(np.abs(soft) ** 2))
        np.testing.assert_array_equal(np.abs(soft[:, None] - points).argmin(axis=1), truth["symbols"][index])
        assert np.abs(soft - points[truth["symbols"][index]]).max() < 0.1


@pytest.mark.parametrize(("name", "tones"), [("fsk2", 2), ("fsk4", 4)])
def test_a_discriminator_recovers_the_symbols(name, tones):
    for record, t, truth in received(name):
        index = np.arange(int(t[0]) + 2, int(t[-1]) - 1)
        frequency = np.diff(np.unwrap(np.angle(record))) / (2 * np.pi * np.diff(t))
        levels = np.interp(index, (t[1:] + t[:-1]) / 2, frequency) / truth["modulation_index"] + (tones - 1) / 2
        np.testing.assert_allclose(levels, truth["symbols"][index], atol=0.02)


@pytest.mark.parametrize("name", ["am_dsb", "am_ssb", "fm"])
def test_analogue_modulations_give_back_their_message(name):
    for record, t, truth in received(name):
        angles = 2 * np.pi * (np.outer(t, truth["message_frequencies"]) + truth["message_phases"])
        detectors = {"am_dsb": np.abs(record), "am_ssb": record.real, "fm": np.gradient(np.unwrap(np.angle(record)))}
        assert np.corrcoef(detectors[name], np.cos(angles) @ truth["message_amplitudes"])[0, 1] > 0.998
        if name == "am_ssb":
            frequencies, density = scipy.signal.periodogram(record, window="hann", return_onesided=False)
            assert density[(frequencies > 0) == truth["upper"]].sum() > 0.999 * density.sum()


def test_fading_has_unit_power_and_its_k_factor(key):
    gains = jax.vmap(lambda key: rician_fading(key, np.ones(2, "complex64"), 10.0, 1e-3))(jax.random.split(key, 8000))
    assert np.mean(np.abs(gains) ** 2) == pytest.approx(1, abs=0.02)
    assert np.abs(gains.mean()) ** 2 / gains.var() == pytest.approx(10, rel=0.05)
