import jax
import numpy as np
import pytest
import scipy.signal

import drsn_jax as drsn


@pytest.mark.parametrize("channels", [1, 2])
def test_the_spectrogram_cnn_sees_scipys_spectrogram(channels, key):
    x = np.random.default_rng(0).normal(size=(1, 128, channels)).astype("float32")
    network = drsn.SpectrogramCnn(2, stages=())
    features = network.apply(network.init(key, x), x, method="inspect").features
    window, signal = np.sin(np.pi * (np.arange(64) + 0.5) / 64) ** 2, x[0] @ [1, 1j][:channels]
    *_, frames = scipy.signal.spectrogram(
        signal, window=window, noverlap=48, detrend=False, return_onesided=channels == 1, mode="magnitude"
    )
    assert features[0, 0] == pytest.approx(frames.mean(), rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cnn_lstm", "transformer", "spectrogram_cnn"])
def test_each_baseline_learns_and_exports(name, tmp_path):
    small = {"signals.classes": "cw,lfm", "data.snr_db": 10, "data.test_per_cell": 20, "epochs": 3, "batch_size": 16}
    (run,) = drsn.train_together({tmp_path / "run": drsn.load_config(f"baselines:{name}", small)}, reports=False)
    assert run.scores.overall > 0.9
    drsn.export_stablehlo(run.classifier, tmp_path / "exported")
    x = np.random.default_rng(0).normal(size=(3, 512)).astype("float32")
    exported = jax.export.deserialize(bytearray((tmp_path / "exported").read_bytes()))
    np.testing.assert_allclose(exported.call(x), run.classifier.predict(x), atol=1e-5)
