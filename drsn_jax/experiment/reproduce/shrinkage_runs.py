"""The training runs behind the first paper's tables."""

from typing import Any, NamedTuple

from ml_collections import ConfigDict

from drsn_jax.config import load_config
from drsn_jax.signals.noise import PAPER_NOISES

NETWORK_NAMES = {"drsn": "DRSN", "resnet": "ResNet", "resnet_relu": "ResNet, ReLU for threshold", "convnet": "ConvNet"}
# Table 9's rates in MHz, each with the length that its rows are zero-filled to. The paper fills a short pulse to 512.
ROW_FORMATS = {"460 MHz, zero-filled": (460, 512), "460 MHz": (460, 0), "512 MHz": (512, 0), "1024 MHz": (1024, 0)}

# What the paper leaves open, changed one thing at a time: a description and the config's overrides.
VARIATIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "glorot": ("Glorot initialisation", {"network.initialiser": "glorot"}),
    "average": ("shortcut averages instead of subsampling", {"network.shortcut": "average"}),
    "causal": ("causal padding", {"network.padding": "causal"}),
    "norm": ("batch-norm momentum 0.99, epsilon 1e-5", {"network.momentum": 0.99, "network.epsilon": 1e-5}),
    "peak": ("input scaled by its peak", {"preparation.level": "peak"}),
    "shared": ("one threshold for all channels", {"network.shared_threshold": True}),
    "folded": ("down-sweeps fold through zero (other data)", {"signals.fold_down_sweeps": True}),
}
_QUICK = {"epochs": 3, "network.units_per_stage": 1, "data.train_per_cell": 60, "data.test_per_cell": 20}


class ShrinkageRun(NamedTuple):
    noise: str
    unit: str = "drsn"
    seed: int = 0
    literal: bool = True
    rate_mhz: int = 512
    length: int = 0
    variation: str = ""

    @property
    def name(self) -> str:
        rate = "" if self.rate_mhz == 512 else f"{self.rate_mhz}mhz"
        fill = f"filled{self.length}" if self.length else ""
        protocol = "paper" if self.literal else "ours"
        return "-".join(filter(None, [self.noise, self.unit, protocol, rate, fill, self.variation, f"seed{self.seed}"]))

    def config(self, quick: bool) -> ConfigDict:
        overrides = {"seed": self.seed, "network.unit": self.unit, "signals.sample_rate_hz": self.rate_mhz * 1e6}
        overrides |= {"signals.length": self.length}
        overrides |= VARIATIONS[self.variation][1] if self.variation else {}
        return load_config(self.noise + (":paper" if self.literal else ""), overrides | (_QUICK if quick else {}))


def shrinkage_runs(seeds: int, quick: bool) -> list[ShrinkageRun]:
    """The sample rates and variations get one seed, and quick mode keeps one variation."""
    cells = [(noise, seed) for seed in range(seeds) for noise in PAPER_NOISES]
    return [
        *(ShrinkageRun(noise, unit, seed) for unit in NETWORK_NAMES for noise, seed in cells),
        *(ShrinkageRun(noise, seed=seed, literal=False) for noise, seed in cells),
        *(
            ShrinkageRun(noise, rate_mhz=rate, length=length)
            for rate, length in ROW_FORMATS.values()
            if rate != 512
            for noise in PAPER_NOISES
        ),
        *(ShrinkageRun("gaussian", variation=name) for name in (["folded"] if quick else VARIATIONS)),
    ]
