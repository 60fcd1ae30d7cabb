"""The Bayes classifier for the paper's pulses in Gaussian noise of known power: no model can do better.

A pulse of unit power has the same energy whatever its parameters, so its likelihood depends on its correlation with
the samples alone. That is averaged over a grid on the generator's own ranges. A uniform starting phase averages in
closed form, to the Bessel function I0. Tones that sound together are far apart, so their likelihoods multiply.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import i0e, logsumexp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from drsn_jax.datasets.synthetic import draw_grid
from drsn_jax.dsp.oscillators import cos_turns, sin_turns
from drsn_jax.evaluation.scores import Scores
from drsn_jax.evaluation.sweep import checked_snrs
from drsn_jax.signals.family import Bernoulli, Family, Uniform
from drsn_jax.signals.pulses import CHIPS, WAVEFORMS, Clock, RadarPulses, Waveform

# Neighbours on a grid differ in phase by this many turns, as a root mean square over the pulse.
GRID_STEP_TURNS = 0.06

_ONE_PARAMETER_REFINEMENT = 16
_PULSES_AT_ONCE = 256
_TEMPLATES_AT_ONCE = 1024
_MOST_SAMPLES_FOR_PLOTS = 1024

Grid = dict[str, np.ndarray]
Tone = Callable[[dict[str, Any]], Float[Array, " time"]]
Weighted = Float[Array, "pulse time"]


def bayes_log_likelihoods(
    signals: Float[ArrayLike, "pulse time"],
    snr_db: Float[ArrayLike, "#pulse"],
    *,
    family: RadarPulses = RadarPulses(),  # noqa: B008  It is frozen.
    fineness: float = 1.0,
) -> Float[np.ndarray, "pulse classes"]:
    """The log-likelihood of each class, up to a constant, for pulses of unit power. `fineness` divides grid steps."""
    weighted = (np.asarray(signals) * 10 ** (np.asarray(snr_db)[..., None] / 10))[:, : len(family.clock.t_us)]
    blocks = np.pad(weighted, ((0, -len(weighted) % _PULSES_AT_ONCE), (0, 0))).astype(np.float32)
    score = _compiled(family, GRID_STEP_TURNS / fineness)
    return np.concatenate([score(block) for block in np.split(blocks, len(blocks) // _PULSES_AT_ONCE)])[: len(weighted)]


def bayes_limit(
    key: PRNGKeyArray,
    snr_db: Float[ArrayLike, " snr"] | Sequence[float],
    *,
    count: int = 100,
    family: RadarPulses = RadarPulses(),  # noqa: B008
    fineness: float = 1.0,
) -> Scores:
    """The Bayes classifier's scores on `count` new pulses of each class at each SNR."""
    snrs = checked_snrs(snr_db, count)
    confusion = np.zeros((len(snrs), len(family.classes), len(family.classes)), int)
    per_round = min(count, max(4096 // confusion[..., 0].size, 1))
    for first in range(0, count, per_round):
        drawn = draw_grid(jax.random.fold_in(key, first), family, ("gaussian",), jnp.array(snrs), per_round)
        answers = bayes_log_likelihoods(drawn.signals, drawn.snr_db, family=family, fineness=fineness).argmax(axis=1)
        answers = answers.reshape(-1, len(snrs), per_round)[..., : count - first]
        true, snr, _ = np.indices(answers.shape)
        np.add.at(confusion, (snr, true, answers), 1)
    return Scores(family.classes, snrs, confusion)


def limit_for(family: Family | None, noises: Sequence[str], snr_db: np.ndarray, *, count: int) -> Scores | None:
    """The limit to draw on a plot, where there is one and it is quick to find."""
    if not isinstance(family, RadarPulses) or tuple(noises) != ("gaussian",) or {*family.classes} - {*WAVEFORMS}:
        return None
    quick = family.duration_s <= 1e-6 and len(family.clock.t_us) <= _MOST_SAMPLES_FOR_PLOTS
    return _remembered_limit(family, tuple(snr_db), int(count)) if quick else None


@functools.lru_cache(maxsize=4)
def _remembered_limit(family: RadarPulses, snr_db: tuple[float, ...], count: int) -> Scores:
    return bayes_limit(jax.random.key(0), snr_db, count=count, family=family)


@functools.lru_cache(maxsize=4)
def _compiled(family: RadarPulses, step_turns: float) -> Callable[[np.ndarray], Float[Array, "pulse classes"]]:
    scorers = [_class_scorer(family.waveform(name), family.clock, step_turns) for name in family.classes]
    return jax.jit(lambda weighted: jnp.stack([score(weighted) for score in scorers], axis=1))


def _class_scorer(waveform: Waveform, clock: Clock, step_turns: float) -> Callable[[Weighted], Float[Array, " pulse"]]:
    if len(waveform.ranges) == 1:
        # A code of all zeros is a plain tone too, and at a high SNR it must not win by a luckier grid.
        step_turns /= _ONE_PARAMETER_REFINEMENT
    lowest = {
        name: np.zeros(span.shape, bool) if isinstance(span, Bernoulli) else np.float32(span.low)
        for name, span in waveform.ranges.items()
    }

    def tone(index: int, **fixed: np.ndarray) -> tuple[Tone, Grid]:
        def turns(parameters: dict[str, Any]) -> Float[Array, " time"]:
            return waveform.law(clock, **lowest | fixed | parameters)[index]

        free = {name: span for name, span in waveform.ranges.items() if name not in fixed}
        return turns, _grid(turns, free, step_turns)

    for name, span in waveform.ranges.items():
        if span == Bernoulli((CHIPS,)):
            options = [tone(0, **{name: np.full(CHIPS, bit)}) for bit in (False, True)]
            return functools.partial(_coded, options=options, clock=clock, phases=math.ceil(1 / step_turns))
    tones = [tone(index) for index in range(len(waveform.law(clock, **lowest)))]
    amplitude = math.sqrt(2 / len(tones))
    return lambda weighted: sum((_steady(amplitude * weighted, *each) for each in tones), jnp.zeros(()))


def _grid(turns: Tone, ranges: dict[str, Uniform | Bernoulli], step_turns: float) -> Grid:
    """Every combination of the parameters that move this tone, each in as many steps as its effect calls for."""
    axes = {name: np.array([False, True]) for name, span in ranges.items() if isinstance(span, Bernoulli)}
    flips = [dict(zip(axes, bits, strict=True)) for bits in itertools.product(*axes.values())]
    for name, span in ranges.items():
        if isinstance(span, Uniform):
            effect = max(np.std(turns(flip | {name: span.high}) - turns(flip | {name: span.low})) for flip in flips)
            steps = max(math.ceil(effect / step_turns), 1)
            axes[name] = span.low + (span.high - span.low) * (np.arange(steps, dtype=np.float32) + 0.5) / steps
    return dict(zip(axes, (axis.ravel() for axis in np.meshgrid(*axes.values())), strict=True))


def _correlate(weighted: Weighted, templates: Float[Array, "time count"]) -> Float[Array, "pulse count"]:
    return jnp.matmul(weighted, templates, precision="float32")


def _steady(weighted: Weighted, turns: Tone, grid: Grid) -> Float[Array, " pulse"]:
    """The log of one tone's likelihood, averaged over the grid a part at a time."""
    size = len(next(iter(grid.values())))
    part = min(size, _TEMPLATES_AT_ONCE)

    def log_sum(index: Array) -> Float[Array, " pulse"]:
        phases = jax.vmap(turns, out_axes=1)({name: jnp.take(axis, index, mode="clip") for name, axis in grid.items()})
        match = jnp.sqrt(_correlate(weighted, cos_turns(phases)) ** 2 + _correlate(weighted, sin_turns(phases)) ** 2)
        return logsumexp(match, b=i0e(match) * (index < size), axis=1)

    parts = np.arange(size + -size % part).reshape(-1, part)
    return logsumexp(jax.lax.map(log_sum, parts), axis=0) - math.log(size)


def _coded(
    weighted: Weighted, *, options: list[tuple[Tone, Grid]], clock: Clock, phases: int
) -> Float[Array, " pulse"]:
    """Each chip is one of two tones. Given their frequencies and the shared phase, the chips are independent."""
    in_chip = np.arange(CHIPS)[:, None] == clock.chip
    templates = [jax.vmap(turns, out_axes=1)(grid) for turns, grid in options]
    parts = [(cos_turns(each), sin_turns(each)) for each in templates]
    start = (jnp.arange(phases) / phases)[:, None, None]

    def one_pulse(pulse: Float[Array, " time"]) -> Float[Array, ""]:
        chips = math.sqrt(2) * pulse * in_chip
        low, high = (
            _correlate(chips, cos) * cos_turns(start) - _correlate(chips, sin) * sin_turns(start) for cos, sin in parts
        )
        pairs = [(low[:, chip, :, None], high[:, chip, None, :]) for chip in range(CHIPS)]
        # The sum over chips of `logaddexp`, with one logarithm for all of them.
        rest = math.prod((1 + jnp.exp(-jnp.abs(a - b))) / 2 for a, b in pairs)
        cells = sum((jnp.maximum(a, b) for a, b in pairs), jnp.log(rest))
        return logsumexp(cells) - math.log(cells.size)

    return jax.lax.map(one_pulse, weighted)
