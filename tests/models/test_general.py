import json

import jax
import numpy as np
import pytest
import second_generator
from conftest import drsn_command

import drsn_jax as drsn
from drsn_jax.evaluation.calibration import calibration_error
from drsn_jax.experiment.plan import make_plan
from drsn_jax.experiment.resolve import resolve_config
from drsn_jax.models import preprocessing
from drsn_jax.models.catalogue import build_network
from drsn_jax.models.store import SHIPPED


@pytest.fixture(scope="module")
def model():
    return drsn.load_classifier("general")


def labels_of(model, signals):
    return np.array(model.classes)[model.predict_each(signals).argmax(axis=1)]


def captures(names, snr_db, count, noise="gaussian"):
    """Up to 16,384 samples, which two compiled sizes hold."""
    rng, truth = np.random.default_rng(2027), np.repeat(names, count)
    drawn = [second_generator.capture(rng, name, snr_db, noise) for name in truth]
    return [x for x in drawn if len(x) <= 4**7], truth[[len(x) <= 4**7 for x in drawn]]


def test_it_is_small_and_is_what_its_config_trains(model):
    assert sum(file.stat().st_size for file in (SHIPPED / "general").iterdir()) < 12e6
    assert model.network == build_network(drsn.load_config("general").network.to_dict() | {"num_classes": 48})
    assert model.family == drsn.Captures()
    assert model.classes == model.family.classes


@pytest.mark.parametrize(
    ("names", "snr_db", "noise", "least"),
    [
        (second_generator.RADAR, 0, "gaussian", 0.9),
        (second_generator.RADAR, 5, "cauchy", 0.95),
        (second_generator.MODULATIONS, 10, "laplacian", 0.9),
    ],
)
def test_it_names_another_generators_signals_and_knows_how_sure_it_is(model, names, snr_db, noise, least):
    signals, truth = captures(names, snr_db, 16, noise)
    probabilities, labels = model.predict_each(signals), np.array([model.classes.index(name) for name in truth])
    assert np.mean(probabilities.argmax(axis=1) == labels) >= least
    assert calibration_error(probabilities, labels) < 0.08  # The card has up to 0.05, and this sample is small.


def test_white_noise_is_unknown(model):
    assert np.mean(labels_of(model, captures(["noise"], 10, 200)[0]) == "unknown") >= 0.99


@pytest.mark.parametrize("kind", second_generator.OTHER_NOISES)
def test_other_noise_is_unknown(model, kind):
    rng = np.random.default_rng(2027)
    assert np.mean(labels_of(model, [second_generator.other_noise(rng, kind) for _ in range(32)]) == "unknown") > 0.95


def test_noise_of_a_converter_step_or_two_on_an_offset_is_unknown(model):
    steps = np.round(0.1 * np.random.default_rng(0).standard_cauchy((16, 4096, 2)) + np.array([0.4, 0]))
    assert set(labels_of(model, steps @ [1, 1j])) == {"unknown"}


def test_many_lengths_share_their_compilations(model, monkeypatch):
    rng = np.random.default_rng(0)
    model.predict_each([rng.normal(size=200)] * 16)
    monkeypatch.setattr(preprocessing, "as_channels", lambda rows: pytest.fail(f"{rows.shape} was traced"))
    assert len(model.predict_each([rng.normal(size=size) * 1j**size for size in range(128, 4096, 41)])) == 97


def test_signals_packed_together_get_what_each_gets_in_the_traced_model(model):
    rng = np.random.default_rng(0)
    signals = [np.repeat(1j ** rng.integers(4, size=count), 3) for count in (40, 1300, 100, 900, 1365, 60, 700)]
    rows = np.stack([np.pad(x + 0.5 * rng.normal(size=len(x)), (0, 4096 - len(x))) for x in signals] + [np.ones(4096)])
    traced = jax.jit(type(model).predict)(model, rows)
    np.testing.assert_allclose(model.predict_each([np.trim_zeros(row) for row in rows] * 3)[-8:], traced, atol=1e-3)
    assert model.classes[traced[-1].argmax()] == "unknown"


def test_level_layout_and_zero_fill_change_nothing(model):
    x = captures(["p4"], 10, 8)[0][0] + 0j
    forms = [x, 1e-12 * x, np.stack([x.real, x.imag], axis=-1)[None] * 3e4, np.pad(x, (0, 7))]
    np.testing.assert_allclose(np.vstack([model.predict(form) for form in forms]), model.predict(x)[[0] * 4], atol=1e-3)
    with pytest.raises(drsn.InputError, match="which axis is time"):
        model.predict(np.ones((500, 3)))


def test_the_command_names_the_papers_pulses_by_default(tmp_path):
    path = tmp_path / "capture.sigmf-meta"
    assert drsn_command("generate", path).status == 0
    pulses = json.loads(drsn_command("classify", path, "--json").out)
    assert tuple(pulse["label"] for pulse in pulses) == drsn.RADAR_CLASSES
    narrowed = json.loads(drsn_command("classify", path, "--classes=LFM,p4", "--json").out)
    assert (narrowed[4]["label"], list(narrowed[4]["probabilities"])) == ("lfm", ["lfm", "p4"])


def in_noise(x):
    return drsn.Recording.of(x + np.random.default_rng(0).normal(0, 0.1, (len(x), 2)) @ [1, 1j])


def test_slow_keying_is_one_burst_and_a_train_of_tones_is_not():
    bits = np.random.default_rng(1).integers(0, 2, 64)
    keyed, train = (
        np.pad(np.repeat(each, 200), 1700) * 1j ** np.arange(16_200) for each in (bits, np.arange(64) % 4 == 0)
    )
    assert [pulse.label for pulse in drsn.classify(in_noise(keyed))] == ["ook"]
    assert [pulse.label for pulse in drsn.classify(in_noise(train))] == ["cw"] * 16


def test_a_train_of_tones_whose_lengths_alternate_is_a_radars():
    train = np.pad(np.tile(np.repeat([1, 0, 1, 0], [200, 400, 400, 400]), 10), 1100) * 1j ** np.arange(16_200)
    assert [pulse.label for pulse in drsn.classify(in_noise(train))] == ["cw"] * 20


@pytest.mark.parametrize("offset", [1.5, 2.4 + 2.4j, 40j])
def test_a_large_offset_is_no_part_of_a_pulse(model, offset):
    pulses, truth = captures(["lfm", "frank", "costas", "qpsk"], 20, 8)
    shifted = [x + offset * np.abs(x).max() for x in pulses if x.dtype.kind == "c"]
    assert np.mean(labels_of(model, shifted) == truth[[x.dtype.kind == "c" for x in pulses]]) > 0.85


def test_a_constant_or_a_few_samples_before_zeros_are_unknown_and_a_wrong_shape_is_refused(model):
    blank = [np.full(300, 0.7), np.zeros(300), np.pad(np.arange(20.0) % 3 + 1, (0, 200))]
    np.testing.assert_allclose(model.predict_each(blank), np.eye(len(model.classes))[[-1] * 3], atol=1e-6)
    for call in (model.predict_each, model.logits):
        with pytest.raises(drsn.InputError):
            call(np.ones(200))


def test_fine_tuning_keeps_signals_whole_and_in_place(tmp_path, key):
    for index, size in enumerate([300, 9000, 5000, 700] * 2):
        (tmp_path / str(index // 4)).mkdir(exist_ok=True)
        np.save(tmp_path / str(index // 4) / f"{index}.npy", np.arange(size) + 1.0)
    dataset = make_plan(resolve_config(None, tmp_path, "general", {"batch_size": 2})[0]).feed.dataset
    rows = np.asarray(next(dataset.train(key)).signals)
    assert dataset.length == 9000
    np.testing.assert_array_equal(rows, np.where(rows > 0, np.arange(9000) + 1, 0))
    np.savez(tmp_path / "short.npz", x=np.random.default_rng(0).normal(size=(40, 16)), y=np.arange(40) % 2)
    assert drsn_command("train", "--data", tmp_path / "short.npz", "--from=general").refused("32 samples")


def test_a_file_that_one_wide_sweep_fills_is_one_signal():
    (pulse,) = drsn.classify(in_noise(np.exp(0.8j * np.pi * (np.arange(2000) - 1000) ** 2 / 2000)))
    assert (pulse.label, pulse.start, pulse.stop) == ("lfm", 0, 2000)
    assert pulse.bandwidth_cycles == pytest.approx(0.76, abs=0.05)


def test_a_pulse_is_named_beside_a_stronger_steady_carrier():
    sweep = np.pad(np.exp(0.1j * np.pi * np.arange(1000) ** 2 / 1000), 7000)
    assert {pulse.label for pulse in drsn.classify(in_noise(sweep + 3 * np.exp(-2j * np.arange(15_000))))} == {
        "cw",
        "lfm",
    }


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("picsat.wav", "bpsk"),
        ("delfic3.wav", "bpsk"),
        ("meteor_small.wav", "qpsk"),
        ("is7spino.wav", "fsk2"),
        ("rtlsdr_868.950M_1M6_samples2.cu8", "fsk2"),
    ],
)
def test_real_captures_get_their_true_labels(shared, name, label):
    pulses = json.loads(drsn_command("classify", shared / "recordings" / name, "--json").out)
    assert {pulse["label"] for pulse in pulses} - {"unknown"} == {label}


def test_a_real_receivers_noise_is_unknown(model, shared):
    recording = drsn.read_recording(shared / "recordings" / "rf@1567105700.000.h5")
    rows = [recording.samples[0, start : start + size] for size in (128, 512, 2048) for start in range(1, 7900, 128)]
    assert np.mean(labels_of(model, rows) == "unknown") >= 0.99
    assert drsn.classify(recording) == []


def test_it_exports_whole_as_stablehlo(model, tmp_path):
    drsn.export_stablehlo(model, tmp_path / "general")
    rows = np.stack([np.pad(x[:4096], (0, max(4096 - len(x), 0))) for x in captures(["costas", "bpsk"], 0, 2)[0]]) + 0j
    pairs = np.float32(np.stack([rows.real, rows.imag], axis=-1))
    exported = jax.export.deserialize(bytearray((tmp_path / "general").read_bytes()))
    np.testing.assert_allclose(exported.call(pairs), model.predict(rows), atol=1e-3)


@pytest.mark.parametrize("name", ["ty2.wav", "irazu.wav", "gomx1.wav"])
def test_an_fm_receivers_noise_gets_no_wrong_name(model, shared, name):
    signals = drsn.classify(drsn.read_recording(shared / "captures" / name), model)
    assert {each.label for each in signals} <= {"unknown", "fsk2", "nrz"}
