import csv

import jax
import numpy as np
import pytest
import scipy.special
import scipy.stats
from conftest import drsn_command
from hypothesis import given
from hypothesis import strategies as st

import drsn_jax as drsn
from drsn_jax.evaluation.calibration import calibration_error, fit_temperature
from drsn_jax.evaluation.comparison import student_estimate
from drsn_jax.evaluation.embedding import neighbour_probabilities, tsne
from drsn_jax.evaluation.relu_equivalence import equals_biased_relu, equals_relu
from drsn_jax.evaluation.scores import wilson_interval
from drsn_jax.report.comparison_tables import gain_cells

LABELS = np.arange(14) % 7


@pytest.fixture(scope="module")
def pulses():
    return np.asarray(drsn.add_noise(jax.random.key(2), drsn.radar_pulses(jax.random.key(1), LABELS), "gaussian", 10))


@given(st.integers(1, 5000), st.floats(0, 1))
def test_wilson_interval_equals_scipys(count, share):
    expected = scipy.stats.binomtest(round(share * count), count).proportion_ci(method="wilson")
    np.testing.assert_allclose(wilson_interval(round(share * count), count), expected, atol=1e-6)


def test_scores_by_hand():
    scores = drsn.Scores.tally(("a", "b"), np.array([0, 0, 1, 1]), np.array([0, 1, 1, 1]), np.array([0, 5, 5, np.nan]))
    again = drsn.Scores.from_json(scores.to_json())
    assert again.overall == 0.75
    np.testing.assert_array_equal(again.accuracy_by_class, [[1, np.nan], [0, 1], [np.nan, 1]])
    np.testing.assert_allclose(again.interval_by_class[1], [[0, 0.7935], [0.2065, 1]], atol=1e-4)


def test_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (20_000, 4))
    labels = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
    honest, bold = scipy.special.softmax(logits, axis=1), scipy.special.softmax(3 * logits, axis=1)
    assert fit_temperature(bold, labels) == pytest.approx(3, rel=0.05)
    assert calibration_error(honest, labels) < 0.02
    assert calibration_error(np.array([[0.9, 0.1]] * 2), np.array([0, 1])) == pytest.approx(0.4)


def test_sweep_counts_exactly_and_agrees_with_predict(model, key):
    curve = drsn.snr_sweep(key, model, noise="laplacian", snr_db=np.array([15, -40]), count=151)
    assert (curve.counts == 151).all()
    labels = np.arange(1400) % 7
    noisy = drsn.add_noise(jax.random.key(8), drsn.radar_pulses(jax.random.key(7), labels), "laplacian", 15)
    assert curve.accuracy[0] == pytest.approx(np.mean(model.predict(noisy).argmax(axis=1) == labels), abs=0.05)
    assert curve.accuracy[1] == pytest.approx(1 / 7, abs=0.04)


def test_sweep_command_writes_a_matrix_csv_and_figure(tiny_run, tmp_path):
    table, figure = tmp_path / "sweep.csv", tmp_path / "sweep.png"
    flags = [
        "--noise=laplacian,gaussian+poisson",
        "--snr-db",
        "-40",
        "15",
        "--count=9",
        "--csv",
        table,
        "--figure",
        figure,
    ]
    assert "trained on" in drsn_command("sweep", tiny_run, tiny_run / "model", *flags).out
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert len(rows) == 2 * 2 * 2 * 8
    assert all(
        float(row["low_95"]) - 1e-9 <= int(row["correct"]) / int(row["count"]) <= float(row["high_95"]) + 1e-9
        for row in rows
    )
    assert figure.read_bytes().startswith(b"\x89PNG")
    assert drsn_command("sweep", tiny_run, *flags).refused("already exists")
    assert drsn_command("sweep", tiny_run, "--noise=pink").refused("pink")


def test_threshold_gradient_matches_a_change_in_the_gates_bias(model, pulses):
    """The last gate's bias moves its thresholds and nothing else, which gives the gradient a second way."""

    def shifted(step):
        variables = jax.tree.map(lambda leaf: leaf, model.variables)
        variables["params"]["unit1"]["gate"]["dense2"]["bias"] += step
        seen = jax.jit(drsn.Classifier.inspect)(model.replace(variables=variables), pulses)
        return -jax.nn.log_softmax(seen.logits)[np.arange(14), LABELS], seen.thresholds[1]

    (loss_up, tau_up), (loss_down, tau_down) = shifted(0.01), shifted(-0.01)
    predicted = np.sum(drsn.threshold_gradients(model, pulses, LABELS)[1] * (tau_up - tau_down), axis=1)
    np.testing.assert_allclose(predicted, loss_up - loss_down, atol=0.03 * np.abs(predicted).max())


def test_scale_zero_is_a_resnet_and_scale_one_is_the_model(model, pulses):
    resnet = model.replace(network=model.network.clone(unit="resnet"))
    own, unthresholded = model.predict(pulses).argmax(axis=1), resnet.predict(pulses).argmax(axis=1)
    assert drsn.accuracy_by_threshold_scale(model, pulses, own, [1]) == 1
    assert drsn.accuracy_by_threshold_scale(model, pulses, unthresholded, [0]) == 1
    with pytest.raises(drsn.InputError, match="no thresholds"):
        drsn.accuracy_by_threshold_scale(resnet, pulses, own, [1])


def test_a_shut_gate_zeroes_nothing_and_an_open_one_zeroes_what_is_below_the_mean(model, key):
    variables = jax.tree.map(lambda leaf: leaf, model.variables)
    variables["params"]["unit0"]["gate"]["dense2"]["bias"] -= 100
    variables["params"]["unit1"]["gate"]["dense2"]["bias"] += 100
    profile = drsn.threshold_profile(key, model.replace(variables=variables), noise="gaussian", snr_db=[0], count=2)
    assert profile.zeroed[0, 0] == pytest.approx(0) == profile.thresholds[0, 0]
    assert 0.45 < profile.zeroed[0, 1] < 0.7


def test_saliency_matches_a_finite_difference(model, pulses):
    slopes = np.asarray(drsn.saliency(model, pulses[:1], [0]))[0]
    nudge = 0.01 * (np.arange(512) == slopes.argmax())
    up, down = jax.jit(drsn.Classifier.logits)(model, np.float32([pulses[0] + nudge, pulses[0] - nudge]))[:, 0]
    assert abs(up - down) / 0.02 == pytest.approx(slopes.max(), rel=0.15)


def test_thresholds_command_writes_a_page(tiny_run, tmp_path):
    assert drsn_command("thresholds", tiny_run, tmp_path / "page.html", "--noise=gaussian").status == 0
    assert (tmp_path / "page.html").read_text().count("<img") == 3


FEATURES = np.linspace(-3, 2, 21)


@pytest.mark.parametrize(
    ("tau", "bias", "equal"),
    [(1.75, 1.75, True), (1.5, 1.5, True), (1.25, 1.25, False), (2, 1.75, False), (2, 2.25, False)],
)
def test_equation_19_on_both_sides(tau, bias, equal):
    assert equals_relu(FEATURES, tau, bias) == equal
    assert np.allclose(drsn.soft_threshold(FEATURES + bias, tau), np.maximum(FEATURES, 0)) == equal


@given(st.integers(0, 16), st.integers(-8, 16))
def test_equation_20_holds_exactly_when_the_two_agree(quarters_of_tau, quarters_of_bias):
    tau, bias = quarters_of_tau / 4, quarters_of_bias / 4
    agree = np.allclose(drsn.soft_threshold(FEATURES + bias, tau), np.maximum(FEATURES + bias - tau, 0))
    assert equals_biased_relu(FEATURES, tau, bias) == agree


def test_tsne_meets_its_perplexity_and_keeps_clusters_apart(key):
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    points = np.float32(rng.normal(0, 4, (3, 10))[labels] + rng.normal(size=(90, 10)))
    np.testing.assert_allclose(np.exp(scipy.stats.entropy(neighbour_probabilities(points, 12), axis=1)), 12, rtol=1e-3)
    places = np.asarray(tsne(key, points, 12))
    nearest = np.argsort(np.linalg.norm(places[:, None] - places, axis=-1))[:, 1:11]
    assert (labels[nearest] == labels[:, None]).all()


@pytest.mark.parametrize(("shift", "verdict"), [(5, "yes"), (0, "not shown"), (-5, "no, worse")])
def test_paired_verdict_equals_scipys_interval(shift, verdict):
    gains = np.array([0.5, -0.2, 0.9]) + shift
    low, high = scipy.stats.ttest_1samp(gains, 0).confidence_interval()
    assert gain_cells(student_estimate(gains / 100))[1:] == (f"{low:+.2f} to {high:+.2f}", verdict)
