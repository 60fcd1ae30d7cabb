"""The DRSN's controls and the usual baselines, on the paper's pulses in Gaussian noise.

    drsn train --config=baselines:transformer    # or cnn_lstm, spectrogram_cnn, drsn, resnet, resnet_relu, convnet
    drsn reproduce --baselines                   # all of them over seeds, in one table and one figure

All get the signals, batch and epochs of the config `gaussian`. The DRSN and its controls also get its learning rates.
The baselines get AdamW with a warm-up and a cosine decay, at a rate that has not been tuned for them.
"""

from ml_collections import ConfigDict

from drsn_jax.config import paper_network_config, with_overrides
from drsn_jax.errors import look_up

_ADAMW = {"schedule": "cosine", "learning_rate": 3e-3, "l2": 0.0, "weight_decay": 0.02}
VARIANTS = {unit: {"network.unit": unit} for unit in ("drsn", "resnet", "resnet_relu", "convnet")} | {
    name: {"network.name": name, **{f"optimizer.{key}": value for key, value in _ADAMW.items()}}
    for name in ("cnn_lstm", "transformer", "spectrogram_cnn")
}


def get_config(variant: str = "drsn") -> ConfigDict:
    overrides = look_up(VARIANTS, variant, "variant (the text after the colon)")
    return with_overrides(paper_network_config("gaussian", ""), overrides)
