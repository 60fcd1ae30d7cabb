"""The paper's DRSN in laplacian noise."""

from ml_collections import ConfigDict

from drsn_jax.config import paper_network_config


def get_config(variant: str = "") -> ConfigDict:
    return paper_network_config("laplacian", variant)
