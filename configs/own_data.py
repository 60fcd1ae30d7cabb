"""For your own labelled signals: a wider DRSN, and the weights that did best on validation.

    drsn train --data PATH                 # this config
    drsn train --data PATH --from MODEL    # its variant fine_tune, with the model's network and a lower rate

The time grows with the data.
"""

from ml_collections import ConfigDict

from drsn_jax.config import base_config
from drsn_jax.errors import look_up


def get_config(variant: str = "") -> ConfigDict:
    config = base_config()
    config.update(epochs=30, batch_size=64, keep="best", calibrate=True)
    config.network.update(stages=(16, 32, 32, 64), units_per_stage=1, width=5)
    rate = look_up({"": 5e-3, "fine_tune": 1e-3}, variant, "variant (the text after the colon)")
    config.optimizer.update(schedule="cosine", learning_rate=rate, l2=0.0, weight_decay=0.05)
    return config
