import json

import jax
import numpy as np
import pytest
from conftest import drsn_command
from test_models import noise, random_variables

import drsn_jax as drsn
from drsn_jax.models.preprocessing import WaveletPreparation


@pytest.fixture(scope="module")
def wavelet_model():
    network, preparation = (
        drsn.WindowCNN(3, filters=(4, 4, 8), dense=8, window=20),
        WaveletPreparation(wavelet="db2", levels=2),
    )
    return drsn.Classifier(random_variables(network, noise(1, 64, 2)), network, ("c", "a", "b"), preparation, 64, True)


def pulses(count):
    clean = drsn.radar_pulses(jax.random.key(1), np.arange(count) % 7)
    return np.asarray(drsn.add_noise(jax.random.key(2), clean, "gaussian", -11)) * 900 + 2048


def test_stablehlo_holds_preparation_and_names_for_any_batch(tmp_path):
    assert drsn_command("export", "radar7", tmp_path / "model.stablehlo").status == 0
    exported, model = (
        jax.export.deserialize(bytearray((tmp_path / "model.stablehlo").read_bytes())),
        drsn.load_classifier("radar7"),
    )
    assert json.loads(exported.fun_name)["classes"] == list(model.classes)
    for x in (pulses(9), np.zeros((1, 512), "float32")):
        np.testing.assert_allclose(exported.call(x), model.predict(x), atol=1e-4)
    assert drsn_command("export", "radar7", tmp_path / "model.stablehlo").refused("already exists")


def test_stablehlo_holds_the_denoiser(wavelet_model, tmp_path):
    drsn.export_stablehlo(wavelet_model, tmp_path / "model")
    exported, x = jax.export.deserialize(bytearray((tmp_path / "model").read_bytes())), noise(5, 64, 2)
    np.testing.assert_allclose(exported.call(x), wavelet_model.predict(x), atol=1e-4)


@pytest.fixture
def onnxruntime():
    pytest.importorskip("jax2onnx", reason="needs the onnx extra")
    return pytest.importorskip("onnxruntime")


@pytest.mark.parametrize("name", ["radar7", "the paper's"])
def test_onnx_runtime_gives_the_same_probabilities(onnxruntime, tiny_run, tmp_path, name):
    source = name if name == "radar7" else tiny_run
    assert drsn_command("export", source, tmp_path / "model.onnx").status == 0
    session, model = onnxruntime.InferenceSession(tmp_path / "model.onnx"), drsn.load_classifier(source)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list(model.classes)
    for x in (pulses(9), np.zeros((1, 512), "float32")):
        np.testing.assert_allclose(session.run(["probabilities"], {"samples": x})[0], model.predict(x), atol=1e-4)


def test_onnx_starts_after_the_denoiser_and_says_so(onnxruntime, wavelet_model, tmp_path):
    drsn.export_onnx(wavelet_model, tmp_path / "model.onnx")
    session, x = onnxruntime.InferenceSession(tmp_path / "model.onnx"), noise(5, 64, 2)
    assert "denoise(x, 'db2', 2, rule='sure'" in session.get_modelmeta().custom_metadata_map["input"]
    quiet = np.asarray(drsn.wavelets.denoise(x @ [1, 1j], "db2", 2, rule="sure")).view("float32").reshape(x.shape)
    np.testing.assert_allclose(session.run(None, {"samples": quiet})[0], wavelet_model.predict(x), atol=1e-4)


def test_onnx_of_the_general_model_takes_its_views(onnxruntime, tmp_path):
    model, x = drsn.load_classifier("general"), pulses(3)
    drsn.export_onnx(model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    probabilities = session.run(None, {"views": np.asarray(jax.jit(model.preparation)(x))})[0]
    np.testing.assert_allclose(probabilities, model.predict(x), atol=1e-3)
