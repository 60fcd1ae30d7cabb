"""The networks that a config or a saved model can name, and turning a network into its spec and back."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import flax.linen as nn

from drsn_jax.errors import InputError
from drsn_jax.models import specs
from drsn_jax.models.backbone import Backbone
from drsn_jax.models.baselines import CnnLstm, SpectrogramCnn, Transformer
from drsn_jax.models.cnn import WindowCNN
from drsn_jax.models.filter_bank import FilterBankNetwork
from drsn_jax.models.network import Network
from drsn_jax.models.plain_network import PlainNetwork
from drsn_jax.models.units import THRESHOLDS, UNITS
from drsn_jax.models.view_network import ViewNetwork
from drsn_jax.plugins.registry import find, name_of

NETWORKS: dict[str, type[Network]] = {
    "backbone": Backbone,
    "filter_bank": FilterBankNetwork,
    "cnn": WindowCNN,
    "views": ViewNetwork,
    "cnn_lstm": CnnLstm,
    "transformer": Transformer,
    "spectrogram_cnn": SpectrogramCnn,
}

BODY_CLASSES = "body_classes"  # In the spec of a plain network that was given a head: how many logits its body has.

_PARTS: dict[str, Mapping[str, Any]] = {"unit": UNITS, "threshold": THRESHOLDS}  # A backbone's fields that name code.


def network_class(name: str) -> type[nn.Module]:
    kind = find(NETWORKS, name, "network")
    if not (isinstance(kind, type) and issubclass(kind, nn.Module) and "num_classes" in kind.__dataclass_fields__):
        raise InputError(f"The network {name!r} must be a flax.linen.Module with a field num_classes.")
    return kind


def build_network(spec: Mapping[str, Any]) -> Network:
    settings = {key: value for key, value in spec.items() if key != BODY_CLASSES}
    settings["num_classes"] = spec.get(BODY_CLASSES, spec["num_classes"])
    module = specs.build({spec["name"]: network_class(spec["name"])}, settings, "network")
    for field, table in _PARTS.items() if isinstance(module, Backbone) else ():
        find(table, getattr(module, field), field)
    return module if isinstance(module, Network) else PlainNetwork(spec["num_classes"], module, BODY_CLASSES in spec)


def describe_network(network: Any) -> specs.Spec:
    """The spec from which `build_network` makes `network` again. It may be a plain module."""
    if isinstance(network, PlainNetwork):
        spec = describe_network(network.body)
        return spec | (
            {"num_classes": network.num_classes, BODY_CLASSES: spec["num_classes"]} if network.has_head else {}
        )
    if isinstance(network, Backbone):
        parts = {field: getattr(network, field) for field in _PARTS if callable(getattr(network, field))}
        names: dict[str, Any] = {field: name_of(_PARTS[field], parts[field]) for field in parts}
        network = dataclasses.replace(network, **names)
    return {"name": name_of(NETWORKS, type(network)), **specs.settings_of(network)}


def uses_own_code(network: Network) -> bool:
    """True if the network, its unit or its threshold function is a user's."""
    spec = describe_network(network)
    return any(spec[key] not in table for key, table in {"name": NETWORKS, **_PARTS}.items() if key in spec)
