"""The DRSN of Zhang et al. in Gaussian noise, where they report 92.25%.

    python run.py --config=configs/gaussian.py          # our training: 96.8%
    python run.py --config=configs/gaussian.py:paper    # their literal protocol: 87.0%

Scores are means over three seeds, and a run takes about three minutes on a CPU. Our training keeps the network, the
batch of 128 and the 160 epochs. It draws fresh pulses for every epoch, starts at a rate of 0.01 instead of 0.1, drops
it tenfold at epochs 120 and 150, and uses a tenth of the L2 penalty.
"""

from ml_collections import ConfigDict

from drsn_jax.config import paper_network_config


def get_config(variant: str = "") -> ConfigDict:
    return paper_network_config("gaussian", variant)
