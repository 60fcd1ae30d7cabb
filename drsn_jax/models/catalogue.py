"""The networks that a config or a saved model can name."""

from drsn_jax.models.backbone import Backbone
from drsn_jax.models.cnn import WindowCNN
from drsn_jax.models.filter_bank import FilterBankNetwork
from drsn_jax.models.network import Network
from drsn_jax.models.view_network import ViewNetwork

NETWORKS: dict[str, type[Network]] = {
    "backbone": Backbone,
    "filter_bank": FilterBankNetwork,
    "cnn": WindowCNN,
    "views": ViewNetwork,
}
