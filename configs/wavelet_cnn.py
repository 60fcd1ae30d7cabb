"""Gao's wavelet denoising and CNN, on our eleven modulations.

    drsn train --config=wavelet_cnn:paper   # with the paper's denoiser: wavelet packets and the blended threshold
    drsn train --config=wavelet_cnn         # with ours: 88.7% from -10 to 20 dB, in about 8 minutes on one core
    drsn train --config=wavelet_cnn:raw     # without the denoiser: 92.4%
    drsn train --config=wavelet_cnn:drsn    # a DRSN on raw input: 93.4%, in about 2 minutes

The last three score 99.8% or more at 10 dB and above. The paper reports 97.2%, on data that it does not describe.
"""

from ml_collections import ConfigDict

from drsn_jax.config import base_config
from drsn_jax.errors import look_up

# Each variant's network and preparation.
VARIANTS = {"": ("cnn", "wavelet"), "paper": ("cnn", "wavelet"), "raw": ("cnn", "rows"), "drsn": ("backbone", "rows")}


def get_config(variant: str = "") -> ConfigDict:
    network, preparation = look_up(VARIANTS, variant, "variant (the text after the colon)")
    config = base_config("gaussian", signals="modulations", network=network, preparation=preparation)
    config.update(epochs=6, batch_size=32, calibrate=True)
    config.optimizer.update(schedule="cosine", learning_rate=1e-3, l2=0.0, weight_decay=0.05)
    config.data.update(fresh=True, pieces=10, train_per_cell=24, validation_per_cell=3, test_per_cell=50)
    config.data.train_snr_db = (-10.0, -6.0, -2.0, 2.0, 6.0, 8.0, 10.0, 10.0, 12.0, 14.0, 16.0, 18.0, 20.0, 20.0, 10.0)
    if variant == "paper":
        config.preparation.update(method="packets", threshold="blended")
    if variant == "drsn":
        config.network.update(stages=(16, 32, 32, 64), units_per_stage=1)
        config.optimizer.learning_rate = 5e-3
        # It reads a record whole, so short pieces, with their many edges, would teach it the wrong thing.
        config.data.pieces, config.epochs = 2, 24
    return config
