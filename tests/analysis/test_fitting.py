"""The fit on signals from the textbooks, given a network that knows no more than their family."""

import known_signals
import numpy as np
import pytest
import second_generator

import drsn_jax as drsn
from drsn_jax.analysis.fitting.baseband import to_baseband
from drsn_jax.analysis.fitting.constellation_tables import OUTLIERS, constellations
from drsn_jax.analysis.fitting.on_off import fit_on_off
from drsn_jax.analysis.naming import choose_label, fitted_naming
from drsn_jax.signals.taxonomy import FAMILY_OF
from drsn_jax.signals.waveforms.catalogue import WAVEFORMS

TOLERANCES = {"symbol_rate": 0.01, "chirp_rate": 0.01, "tone_spacing": 0.05, "chips": 0}


def network(*likely, doubt=0.002):
    """Equal probabilities for the `likely` classes and the members of the `likely` families."""
    weights = np.array([doubt + (name in likely or FAMILY_OF.get(name) in likely) for name in WAVEFORMS])
    return dict(zip(WAVEFORMS, (weights / weights.sum()).tolist(), strict=True))


def seeded(*words):
    return np.random.default_rng(list("".join(words).encode()))


def assert_measured(naming, truth):
    assert {key: getattr(naming, key) for key in truth} == {
        key: pytest.approx(value, rel=TOLERANCES[key]) for key, value in truth.items()
    }


@pytest.mark.parametrize(
    "name",
    "ook ask4 pam4 pam8 bpsk qpsk pi4_qpsk psk8 psk16 qam16 qam32 qam64 apsk16 apsk32 fsk2 fsk4 fsk8 ofdm "  # noqa: SIM905
    "lfm fmcw css barker frank p1 p2 p3 p4 costas".split(),
)
def test_the_class_and_its_parameters_are_found_within_the_family(name):
    rng = seeded(name)
    signal, truth, band = known_signals.drawn(rng, name)
    naming = fitted_naming(known_signals.received(rng, signal, 25, band), network(FAMILY_OF[name], name))
    assert naming.label == name
    assert_measured(naming, truth)
    assert name == "ofdm" or 0.85 < naming.explained <= 1


@pytest.mark.parametrize(
    ("name", "family", "snr_db"), [("psk32", "psk", 35), ("qam128", "qam", 30), ("pam16", "ask", 35)]
)
def test_an_order_with_no_class_takes_its_familys_name(name, family, snr_db):
    rng = seeded(name)
    signal, truth = known_signals.linear(rng, name, 4.3, 1500, 0.35)
    naming = fitted_naming(known_signals.received(rng, signal, snr_db, 0.28), network(family))
    assert naming.label == family
    assert_measured(naming, truth)


def test_an_order_that_the_noise_hides_takes_its_familys_name():
    rng = seeded("hidden")
    signal, _ = known_signals.linear(rng, "qam256", 4.3, 400, 0.35)
    assert fitted_naming(known_signals.received(rng, signal, 12, 0.28), network("qam")).label == "qam"
    assert choose_label({"p1": 0.45, "p2": 0.45, "lfm": 0.1}) == ("polyphase_code", 0.9)


@pytest.mark.parametrize(("name", "mistake"), [("qam16", "am_ssb"), ("fsk4", "fm"), ("ofdm", "qam64"), ("css", "fsk8")])
def test_a_clear_fit_overrules_the_network(name, mistake):
    rng = seeded(name, mistake)
    signal, _, band = known_signals.drawn(rng, name)
    assert fitted_naming(known_signals.received(rng, signal, 25, band), network(mistake)).label == name


@pytest.mark.parametrize("mistake", ["qam64", "fsk2", "ofdm"])
def test_band_limited_noise_loses_the_name_that_the_network_gave_it(mistake):
    rng = seeded(mistake)
    noise = np.fft.ifft(np.fft.fft(rng.normal(size=(2**15, 2)) @ [1, 1j]) * (np.abs(np.fft.fftfreq(2**15)) < 0.1))
    naming = fitted_naming(known_signals.received(rng, noise, 25, 0.2), network(mistake, doubt=1e-4))
    assert (naming.label, naming.symbol_rate) == ("unknown", None)


@pytest.mark.parametrize("kind", ["gaussian", "laplacian", "poisson", "cauchy"])
def test_the_fit_finds_no_name_in_noise(kind):
    rng = seeded(kind)
    noises = [second_generator.receiver_noise(rng, kind, length, real=False) for length in (150, 400, 1000, 9000)]
    assert {fitted_naming(each, network("unknown")).label for each in noises} == {"unknown"}


@pytest.mark.parametrize("long", [2, 2.5, 3])
def test_a_remotes_unit_of_time_outlasts_stretched_pulses_pauses_and_a_wandering_carrier(long):
    rng, unit = seeded("remote"), 41.3
    widths = np.where(rng.random(24) < 0.5, 1, long)
    runs = np.stack([widths + 0.15, 1 + long - widths - 0.15], axis=1).ravel()
    runs[-1] += 27.4
    edges = np.cumsum(np.tile(runs, 3))[:-1] * unit
    time = np.arange(edges[-1])
    keyed = (np.searchsorted(edges, time) % 2 == 0) * known_signals.cis(12 * (time / len(time)) ** 2)
    naming = fitted_naming(known_signals.received(rng, keyed, 15, 0.1), network("ask"))
    assert (naming.label, naming.symbol_rate) == ("ook", pytest.approx(1 / unit, rel=0.01))


def test_a_carrier_under_a_message_of_noise_is_not_keyed():
    rng = seeded("message")
    message = np.fft.irfft(np.fft.rfft(rng.normal(size=2**13)) * (np.fft.rfftfreq(2**13) < 0.1))
    given = network("pam4", "pam8", "am_dsb_sc", doubt=1e-4)
    assert fitted_naming(known_signals.received(rng, message + 0j, 25, 0.2), given).label == "am_dsb_sc"


def test_a_real_recording_gives_the_same_rates():
    rng = seeded("real")
    signal, truth = known_signals.fsk(rng, "fsk2", 21.7, 200, 1.4, 0.5)
    x = known_signals.received(rng, signal, 20, 0.1)
    assert_measured(fitted_naming((x * known_signals.cis(0.2 * np.arange(len(x)))).real, network("fsk")), truth)


def test_data_with_no_carrier_gives_its_rate():
    rng = seeded("nrz")
    signal, truth = known_signals.linear(rng, "pam2", 5.1, 600, 0.5)
    naming = fitted_naming(signal.real / signal.real.std() + 0.1 * rng.normal(size=len(signal)), network("nrz"))
    assert naming.label == "nrz"
    assert_measured(naming, truth)


def test_a_taught_class_is_left_to_the_network():
    rng = seeded("taught")
    x = known_signals.received(rng, known_signals.linear(rng, "bpsk", 4, 300)[0], 25)
    for given in ({"mine": 0.8, "bpsk": 0.15, "unknown": 0.05}, {"mine": 0.3, "other": 0.1, "unknown": 0.6}):
        naming = fitted_naming(x, given)
        assert (naming.label, naming.probabilities) == (max(given, key=given.get), pytest.approx(given))


def test_odd_samples_give_finite_answers():
    rng = seeded("odd")
    lengths = (32, 33, 70, 700)
    odd = [np.eye(n)[n // 2] for n in lengths] + [(-1.0) ** np.arange(n) for n in lengths]
    odd += [np.arange(n) + 0j for n in lengths] + [1 + 1e-7j * rng.normal(size=n) for n in lengths]
    odd += [np.r_[np.zeros(n), 1, 1j] for n in lengths] + [1e-30 * rng.integers(-1, 2, n) for n in lengths]
    for x in odd:
        naming = fitted_naming(x, network(*WAVEFORMS), evidence=True)
        values = [value for value in vars(naming).values() if isinstance(value, float)]
        assert np.isfinite([*values, *naming.probabilities.values()]).all()
        assert sum(naming.probabilities.values()) == pytest.approx(1)


def test_the_band_is_moved_to_zero_and_kept_whole():
    rng = seeded("band")
    signal, _ = known_signals.linear(rng, "qpsk", 50, 400, 0.25)
    found = to_baseband(known_signals.received(rng, signal, 20, 0.025) * known_signals.cis(0.31 * np.arange(22_508)))
    assert (found.centre, found.width / found.step) == (pytest.approx(0.31, abs=0.003), pytest.approx(0.02, rel=0.1))


def test_a_constellations_table_gives_the_likelihood_of_its_mixture():
    rng, noise = seeded("table"), 0.02
    (qam,) = [each for each in constellations() if each.name == "qam16"]
    points = qam.points * np.sqrt(1 - noise)
    symbols = np.tile(points, 100) + rng.normal(size=(1600, 2)) @ [1, 1j] * np.sqrt(noise / 2)
    density = np.exp(-(np.abs(symbols[:, None] - points) ** 2) / noise).mean(axis=1) / noise
    exact = np.log((1 - OUTLIERS) * density * np.exp(np.abs(symbols) ** 2) + OUTLIERS).sum()
    assert qam.log_likelihood(symbols) == (pytest.approx(exact, rel=0.01), pytest.approx(noise, rel=0.1))


@pytest.mark.parametrize("drift", [0, 8, 15])
def test_bpsk_on_a_drifting_carrier_is_not_keyed_on_and_off(drift):
    rng, period = seeded("drift"), 8
    symbols = np.repeat(rng.choice([-1.0, 1.0], 1500), period)
    time = np.arange(len(symbols))
    signal = np.convolve(symbols, np.hanning(period + 2), "same") * known_signals.cis(drift * (time / len(time)) ** 2)
    window = known_signals.received(rng, signal, 25, 1 / period)
    assert not fit_on_off(to_baseband(window)).fits
    naming = fitted_naming(window, network("bpsk", doubt=1e-5))
    assert (naming.label, naming.symbol_rate) == ("bpsk", pytest.approx(1 / period, rel=0.01))


@pytest.mark.parametrize(
    ("file", "labels", "rate"),
    [("ao73.wav", {"bpsk"}, 1200), ("aausat4.wav", {"fsk2", "fsk", "unknown"}, 2400)],
)
def test_a_weak_capture_gets_its_true_name_and_rate_or_none(shared, file, labels, rate):
    signals = drsn.classify(drsn.read_recording(shared / "captures" / file))
    longest = max(signals, key=lambda each: each.stop - each.start)
    assert longest.label in labels
    assert longest.symbol_rate_hz in (None, pytest.approx(rate, rel=0.01))


def test_shaped_on_off_keying_gets_the_clocks_rate_or_none():
    rng = seeded("shaped")
    windows = (known_signals.received(rng, known_signals.linear(rng, "ook", 4.3, 200)[0], 25, 0.28) for _ in range(80))
    rates = [rate for each in windows if (rate := fitted_naming(each, network("ook")).symbol_rate)]
    assert len(rates) >= 72
    np.testing.assert_allclose(rates, 1 / 4.3, rtol=0.01)
