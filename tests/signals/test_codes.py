import jax
import numpy as np
import pytest
import scipy.signal

from drsn_jax.signals import codes
from drsn_jax.signals.waveforms.catalogue import PULSE_WAVEFORMS

INDEX = np.arange(512)
PROGRESS = np.float32((INDEX + 0.5) / 512)


@pytest.mark.parametrize("code", codes.BARKER_CODES)
def test_barker_sidelobes_are_at_most_one(code):
    assert np.abs(np.correlate(code, code, "full")[: len(code) - 1]).max() == 1


@pytest.mark.parametrize(("code", "order"), [(codes.frank, 6), (codes.p1, 6), (codes.p3, 36), (codes.p4, 36)])
def test_polyphase_codes_have_a_perfect_periodic_autocorrelation(code, order):
    np.testing.assert_allclose(np.abs(np.fft.fft(np.exp(2j * np.pi * code(np.arange(36), order)))), 6, atol=1e-6)


def test_worked_codes():
    assert (codes.frank(np.arange(9), 3) * 3 % 3).round().tolist() == [0, 0, 0, 0, 1, 2, 0, 2, 1]
    assert (codes.p2(np.arange(4), 2) * 8).tolist() == [-1, 1, 1, -1]
    assert (codes.p4(np.arange(4), 4) * 8).tolist() == [0, -3, -4, -3]
    np.testing.assert_array_equal(codes.p2(np.arange(64), 8), codes.p2(np.arange(64), 8)[::-1])


@pytest.mark.parametrize(
    ("code", "size", "steps"), [(codes.t1, 4, [0, 1, 2, 3]), (codes.t2, 4, [-1.5, -0.5, 0.5, 1.5])]
)
def test_polytime_codes_approximate_stepped_frequencies(code, size, steps):
    phase = np.asarray(codes.quantised(code(PROGRESS, size), 2, 0))
    assert set(phase % 1) == {0, 0.5}
    ideal = np.concatenate([step * (np.arange(128) + 0.5) / 128 for step in steps])
    np.testing.assert_array_equal(phase, np.floor(2 * ideal) / 2)


@pytest.mark.parametrize(("code", "start"), [(codes.t3, 0), (codes.t4, -15)])
def test_swept_polytime_codes_are_the_sign_of_a_chirp(code, start):
    signs = np.cos(2 * np.pi * codes.quantised(code(PROGRESS, 30), 2, 0))
    assert np.mean(np.round(signs) == np.sign(scipy.signal.chirp(PROGRESS, start, 1, start + 30, phi=-90))) > 0.99


def test_costas_codes_are_as_many_as_known_and_meet_themselves_once():
    by_length = codes.costas_codes()
    assert [len(by_length[length]) for length in range(3, 9)] == [4, 12, 40, 116, 200, 444]
    for length, hops in by_length.items():
        marks = np.eye(length, dtype=int)[hops[-1]]
        assert np.sort(scipy.signal.correlate2d(marks, marks).ravel())[-2:].tolist() == [1, length]


@pytest.mark.parametrize("shape", [0.0, 1.0])
def test_nlfm_laws_cross_the_band_and_are_not_straight(shape):
    for frequency in np.diff(codes.nlfm_turns(PROGRESS, np.float32(shape))) * 512:
        np.testing.assert_allclose(np.sort(frequency[[0, -1]]), [-0.5, 0.5], atol=0.03)  # A sample inside each end.
        assert np.abs(frequency - np.linspace(frequency[0], frequency[-1], 511)).max() > 0.07


def hops_of(name, key):
    """The tones of each of many pulses, as ranks, read from the flat stretches of its frequency."""
    progress = np.float32((np.arange(4096) + 0.5) / 4096)
    for pulse in jax.jit(jax.vmap(lambda key: PULSE_WAVEFORMS[name](key, progress, 400.0)[0]))(
        jax.random.split(key, 40)
    ):
        frequency = scipy.signal.medfilt(np.diff(np.unwrap(np.angle(np.complex128(pulse)))), 9)[5:-5]
        edges = np.flatnonzero(np.abs(np.diff(frequency)) > 2e-3) + 1
        tones = np.array([np.median(part) for part in np.split(frequency, edges) if len(part) > 20])
        yield np.rint((tones - tones.min()) / min(gap for gap in np.diff(np.sort(tones)) if gap > 2e-3)).astype(int)


def test_drawn_costas_pulses_hop_by_costas_codes(key):
    drawn = list(hops_of("costas", key))
    assert all(len(set(hops)) == len(hops) and codes.is_costas(hops) for hops in drawn)
    assert len(set(map(len, drawn))) > 5


def test_frequency_coding_has_two_to_eight_tones(key):
    assert {2} < {len(set(hops)) for hops in hops_of("frequency_coding", key)} <= set(range(2, 9))
