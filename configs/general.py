"""`general` from nothing: every radar class and modulation, through random receivers, at any rate and length.

    drsn train --config=general

It needs a GPU: with 29 classes it took seven minutes on an H200. The shipped weights were extended from those by
`scripts/extend_general.py`, and `docs/general.md` is their card.
"""

from ml_collections import ConfigDict

from drsn_jax.config import base_config


def get_config() -> ConfigDict:
    # A repeated noise, SNR or class gets more of the training rows.
    noises = "gaussian,gaussian,gaussian,gaussian,laplacian,poisson,cauchy,gaussian+cauchy_geometric"
    config = base_config(noises, network="views", signals="captures", preparation="views")
    config.update(epochs=14, batch_size=1024, precision="tensorfloat32", calibrate=True)
    config.unknown_log_odds = 3.0  # The least that names 99.9% of the class unknown on validation, at -10 dB.
    config.optimizer.update(schedule="cosine", learning_rate=3e-3, l2=0.0, weight_decay=0.05)
    config.data.update(fresh=True, favoured="unknown,unknown,unknown")
    config.data.update(train_per_cell=256, validation_per_cell=8, test_per_cell=40)
    config.data.train_snr_db = (
        -10.0,
        -7.0,
        -5.0,
        -3.0,
        -1.0,
        0.0,
        0.0,
        1.0,
        2.0,
        4.0,
        6.0,
        9.0,
        12.0,
        16.0,
        22.0,
        35.0,
    )
    return config
