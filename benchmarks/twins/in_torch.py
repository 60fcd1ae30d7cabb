"""The paper's DRSN in PyTorch."""

from collections.abc import Callable

import numpy as np
import torch
import torch._inductor.config
from torch import Tensor, nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH = 128


def _norm_relu(channels: int) -> list[nn.Module]:
    return [nn.BatchNorm1d(channels, eps=1e-3), nn.ReLU(inplace=True)]


class RSBU(nn.Module):
    def __init__(self, inputs: int, features: int, stride: int) -> None:
        super().__init__()
        self.stride, self.new_channels = stride, features - inputs
        self.residual = nn.Sequential(
            *_norm_relu(inputs),
            nn.Conv1d(inputs, features, 3, stride, padding=1),
            *_norm_relu(features),
            nn.Conv1d(features, features, 3, padding=1),
        )
        self.gate = nn.Sequential(
            nn.Linear(features, features), *_norm_relu(features), nn.Linear(features, features), nn.Sigmoid()
        )

    def forward(self, x: Tensor) -> Tensor:
        y = self.residual(x)
        size = y.abs()
        magnitude = size.mean(dim=2)
        if self.stride > 1:
            x = nn.functional.pad(x[:, :, :: self.stride], (0, 0, 0, self.new_channels))
        return x + y.sign() * (size - (self.gate(magnitude) * magnitude)[..., None]).relu()


def drsn() -> nn.Module:
    widths = [4] + [features for features in (4, 8, 16) for _ in range(4)]
    units = [RSBU(widths[k], widths[k + 1], 1 if k % 4 else 2) for k in range(12)]
    head = [*_norm_relu(16), nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(16, 7)]
    network = nn.Sequential(nn.Conv1d(1, 4, 3, 2, padding=1), *units, *head)
    assert sum(weights.numel() for weights in network.parameters()) == 11_535
    return network.to(DEVICE)


def epoch(train: tuple[np.ndarray, ...], validation: tuple[np.ndarray, ...], compiled: bool) -> Callable[[], float]:
    """Whole batches only, so that one compilation serves them all."""
    network = drsn()
    kernels, others = ([p for p in network.parameters() if (p.ndim > 1) == kind] for kind in (True, False))
    optimizer = torch.optim.Adam([{"params": kernels, "weight_decay": 2e-4}, {"params": others}], 0.01, fused=True)
    forward = torch.compile(network, mode="reduce-overhead" if DEVICE == "cuda" else None) if compiled else network
    (x, labels), (held_x, held_labels) = (
        [torch.tensor(a, device=DEVICE) for a in part] for part in (train, validation)
    )

    def run() -> float:
        network.train()
        for rows in torch.randperm(len(x), device=DEVICE)[: len(x) // BATCH * BATCH].split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(forward(x[rows, None]), labels[rows]).backward()
            optimizer.step()
        network.eval()
        with torch.no_grad():
            batches = torch.arange(len(held_x) // BATCH * BATCH, device=DEVICE).split(BATCH)
            return float(sum((forward(held_x[rows, None]).argmax(1) == held_labels[rows]).sum() for rows in batches))

    return run


def predictor(batch: int) -> Callable[[np.ndarray], np.ndarray]:
    """Compiled, with frozen weights. Like ours, it first removes each row's offset and level."""
    torch._inductor.config.freezing = True
    network = drsn().eval()

    @torch.compile(dynamic=False)
    def forward(x: Tensor) -> Tensor:
        x = x - x.mean(dim=1, keepdim=True)
        return network((x * x.square().mean(dim=1, keepdim=True).rsqrt())[:, None]).softmax(dim=1)

    @torch.no_grad()
    def predict(x: np.ndarray) -> np.ndarray:
        return torch.cat([forward(rows) for rows in torch.from_numpy(x).to(DEVICE).split(batch)]).cpu().numpy()

    return predict
