"""Our networks in PyTorch."""

import io
from collections.abc import Callable

import numpy as np
import torch
import torch._inductor.config
from torch import Tensor, nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH = 128

Split = tuple[np.ndarray, np.ndarray]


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


class _Magnitudes(nn.Module):
    """The stems of `radar7` and `general`: pairs of filters, and for the second a direct path as well."""

    def __init__(self, filters: nn.Conv1d, direct: int, features: int) -> None:
        super().__init__()
        self.filters, self.sizes = filters, [direct, *[(filters.out_channels - direct) // 2] * 2]
        self.mix = nn.Conv1d(self.sizes[1], features, 1)

    def forward(self, x: Tensor) -> Tensor:
        direct, in_phase, quadrature = self.filters(x).split(self.sizes, dim=1)
        sizes = (in_phase**2 + quadrature**2 + 1e-6).sqrt()
        return self.mix(sizes - sizes.mean(dim=1, keepdim=True)) + (direct if self.sizes[0] else 0)


def _shrinkage(stem: nn.Module, stages: list[int], depth: int, classes: int) -> nn.Module:
    widths = stages[:1] + [features for features in stages for _ in range(depth)]
    units = [RSBU(widths[k], widths[k + 1], 2 if k and not k % depth else 1) for k in range(len(widths) - 1)]
    head = [*_norm_relu(widths[-1]), nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(widths[-1], classes)]
    return nn.Sequential(stem, *units, *head)


def _window_cnn() -> nn.Module:
    shapes = [(2, 64, 3, 1), (64, 256, 3, 2), (256, 512, 3, 2)]
    layers = [layer for shape in shapes for layer in (nn.Conv1d(*shape, padding=1), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(512 * 25, 128), nn.ReLU(inplace=True), nn.Linear(128, 11))


NETWORKS: dict[str, Callable[[], nn.Module]] = {
    "backbone": drsn,
    "cnn": _window_cnn,
    "filter_bank": lambda: _shrinkage(_Magnitudes(nn.Conv1d(1, 768, 160, 32, 48, bias=False), 0, 96), [96] * 3, 1, 7),
    "views": lambda: _shrinkage(_Magnitudes(nn.Conv1d(148, 384, 3, 1, 1), 128, 128), [128, 128, 160, 224], 2, 29),
}


def epoch(name: str, train: Split, validation: Split, compiled: bool) -> Callable[[], float]:
    """Whole batches only, so that one compilation serves them all. Inputs are `[row, channel, time]`."""
    network = NETWORKS[name]().to(DEVICE)
    kernels, others = ([p for p in network.parameters() if (p.ndim > 1) == kind] for kind in (True, False))
    optimizer = torch.optim.Adam([{"params": kernels, "weight_decay": 2e-4}, {"params": others}], 1e-3, fused=True)
    forward = torch.compile(network, mode="reduce-overhead" if DEVICE == "cuda" else None) if compiled else network
    (x, labels), (held_x, held_labels) = (
        [torch.tensor(a, device=DEVICE) for a in part] for part in (train, validation)
    )

    def run() -> float:
        network.train()
        for rows in torch.randperm(len(x), device=DEVICE)[: len(x) // BATCH * BATCH].split(BATCH):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(forward(x[rows]), labels[rows])
            loss.backward()
            optimizer.step()
        last_loss = loss.item()
        network.eval()
        with torch.no_grad():
            batches = torch.arange(len(held_x) // BATCH * BATCH, device=DEVICE).view(-1, BATCH)
            return last_loss + float(
                sum((forward(held_x[rows]).argmax(1) == held_labels[rows]).sum() for rows in batches)
            )

    return run


class Predictor(nn.Module):
    """Like ours, it first removes each row's offset and level."""

    def __init__(self) -> None:
        super().__init__()
        self.network = drsn().eval()

    def forward(self, x: Tensor) -> Tensor:
        x = x - x.mean(dim=1, keepdim=True)
        return self.network((x * x.square().mean(dim=1, keepdim=True).rsqrt())[:, None]).softmax(dim=1)


def onnx_predictor(batch: int) -> Callable[[np.ndarray], np.ndarray]:
    """The same, exported for one batch size and run by ONNX Runtime with all its optimisations."""
    import onnxruntime

    exported = io.BytesIO()
    torch.onnx.export(Predictor().eval().cpu(), (torch.ones(batch, 512),), exported, input_names=["x"], dynamo=False)
    session = onnxruntime.InferenceSession(exported.getvalue())
    return lambda x: np.concatenate([session.run(None, {"x": rows})[0] for rows in x.reshape(-1, batch, 512)])


def predictor(batch: int) -> Callable[[np.ndarray], np.ndarray]:
    """Compiled, with frozen weights."""
    torch._inductor.config.freezing = True
    forward = torch.compile(Predictor().eval(), dynamic=False)

    @torch.no_grad()
    def predict(x: np.ndarray) -> np.ndarray:
        return torch.cat([forward(rows) for rows in torch.from_numpy(x).to(DEVICE).split(batch)]).cpu().numpy()

    return predict
