"""How far a run has come: all that it needs to go on."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from drsn_jax.models.network import Variables
from drsn_jax.training.step import TrainState


class EpochMetrics(NamedTuple):
    loss: float
    accuracy: float
    validation_loss: float
    validation_accuracy: float
    seconds: float


class Progress(NamedTuple):
    """NumPy arrays only. `history` has a row of `EpochMetrics` for each epoch, NaN until that epoch is done."""

    state: TrainState
    best_variables: Variables
    history: Float[np.ndarray, "epoch metric"]

    @classmethod
    def start(cls, state: TrainState, epochs: int) -> "Progress":
        return cls(state, state.variables, np.full((epochs, len(EpochMetrics._fields)), np.nan))

    @property
    def epochs_done(self) -> int:
        return int(np.isfinite(self.history[:, 0]).sum())

    @property
    def latest(self) -> EpochMetrics:
        return EpochMetrics(*self.history[self.epochs_done - 1].tolist())

    @property
    def curves(self) -> dict[str, list[float]]:
        return dict(zip(EpochMetrics._fields, self.history[: self.epochs_done].T.tolist(), strict=True))

    def after_epoch(self, state: TrainState, metrics: EpochMetrics) -> "Progress":
        """The best variables are those with the lowest validation loss."""
        improved = metrics.validation_loss < min(self.curves["validation_loss"], default=np.inf)
        history = self.history.copy()
        history[self.epochs_done] = metrics
        return Progress(state, state.variables if improved else self.best_variables, history)
