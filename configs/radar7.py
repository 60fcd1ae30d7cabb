"""The shipped `radar7`: a filter bank and three shrinkage units, for every noise at once.

    drsn train --config=radar7

It takes about 20 minutes on one core, and scores 99.1% over the five noises. `docs/radar7.md` is its card.
"""

from ml_collections import ConfigDict

from drsn_jax.config import base_config, with_overrides
from drsn_jax.errors import look_up

# Each variant takes one thing away, for the ablation in the model card.
VARIANTS = {
    "": {},
    "no_threshold": {"network.unit": "resnet"},
    "no_chirps": {"network.sweep": 0.0},
    "short_filters": {"network.span": 64, "network.sweep": 0.064},
    "no_limiter": {"preparation.limit": 1e6},
}


def get_config(variant: str = "") -> ConfigDict:
    # A repeated noise or SNR gets more of the training rows.
    noises = "gaussian,gaussian,gaussian,gaussian,laplacian,cauchy_geometric,poisson,cauchy"
    config = base_config(noises, network="filter_bank", preparation="spikes")
    config.update(epochs=100, calibrate=True)
    config.optimizer.update(schedule="cosine", learning_rate=2e-3, l2=0.0, weight_decay=0.05)
    config.data.update(fresh=True, train_per_cell=120, validation_per_cell=20)
    config.data.train_snr_db = (-12.0, -11.0, -10.0, -9.0, -9.0, -8.0, -8.0, -7.0, -6.0, -4.0, 0.0, 6.0, 30.0)
    return with_overrides(config, look_up(VARIANTS, variant, "variant (the text after the colon)"))
