"""A check that everything works: a shallower DRSN, few pulses and few epochs.

python run.py --config=configs/smoke.py

It takes under a minute on two cores, and scores about 78%.
"""

from ml_collections import ConfigDict

from drsn_jax.config import paper_network_config


def get_config() -> ConfigDict:
    config = paper_network_config("laplacian", "")
    config.epochs = 12
    config.network.units_per_stage = 1
    config.data.update(train_per_cell=80, validation_per_cell=20, test_per_cell=20)
    return config
