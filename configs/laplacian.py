"""The DRSN of Zhang et al. in Laplacian noise, where they report 96.18%.

    python run.py --config=configs/laplacian.py          # our training: 97.7%
    python run.py --config=configs/laplacian.py:paper    # their literal protocol: 88.0%

Scores are means over three seeds, and a run takes about three minutes on a CPU. Our training keeps the network, the
batch of 128 and the 160 epochs. It draws fresh pulses for every epoch, starts at a rate of 0.01 instead of 0.1, lowers
it to 0.004, 0.001 and 0.0001 at epochs 80, 120 and 150, and has a weight decay of 0.02 in place of the L2 penalty.
"""

from ml_collections import ConfigDict

from drsn_jax.config import paper_network_config


def get_config(variant: str = "") -> ConfigDict:
    config = paper_network_config("laplacian", variant)
    if not variant:
        config.optimizer.update(drop_at=(0.5, 0.75, 0.9375), drop_by=(0.4, 0.25, 0.1), l2=0.0, weight_decay=0.02)
    return config
