"""The search for a coded pulse: candidates drawn around the clues, then rounds of changes to the best of them.

A code's match has many narrow peaks and whole-number parameters, so gradients do not serve. The carrier and the phase
are never searched, since one FFT finds them. The random numbers are the same for every signal.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float

from drsn_jax.analysis.fitting.chirp_rate import peak_heights
from drsn_jax.analysis.fitting.fit import Samples
from drsn_jax.analysis.fitting.pulse_clues import Clues
from drsn_jax.analysis.fitting.pulse_likelihood import matched_energy
from drsn_jax.analysis.fitting.pulse_shapes import DRAWS, MOST_ORIGIN, POLYTIME_STATES, SHAPES, VERTICES, Shape, choice
from drsn_jax.analysis.fitting.spectra import energy, phasor, strongest_line, tone

_PARENTS = 4
_POLISHES = 4  # At most. They end once a step is small.
_AT_ONCE = 2**15  # Samples of candidates, which stay in the cache.


class Candidates(NamedTuple):
    """Attributes:
    middle, duration: In samples.
    product: Of the duration and the sweep. It is negative if the sweep falls.
    draws: The shape's own, and last whether it runs backward.
    """

    middle: Float[np.ndarray, " candidate"]
    duration: Float[np.ndarray, " candidate"]
    product: Float[np.ndarray, " candidate"]
    draws: Float[np.ndarray, "draw candidate"]

    def take(self, index: np.ndarray | slice) -> "Candidates":
        return Candidates(*(values[..., index] for values in self))


def waveforms(shape: Shape, candidates: Candidates, times: np.ndarray) -> Complex[np.ndarray, "candidate time"]:
    """On a carrier of zero, and zero outside each pulse."""
    middle, duration, product, draws = (values.astype(np.float32)[..., None] for values in candidates)
    progress = (times.astype(np.float32) - middle) * (
        np.where(draws[-1] < 0.5, 1, -1).astype(np.float32) / duration
    ) + 0.5
    inside = np.clip(progress, 0, np.float32(1 - 1e-6))
    turns = shape.turns(inside, np.abs(product), draws) * np.copysign(np.float32(1), product)
    return phasor(turns) * (inside == progress)


def search(clues: Clues, name: str, count: int, rounds: int) -> Candidates:
    """The best of `count` candidates and of a third as many in each round that follows."""
    shape, rng = SHAPES[name], np.random.default_rng(count)
    pool = _first_candidates(clues, name, count, rng)
    scores = _scores(clues.x, shape, pool)
    for done in range(rounds):
        best = np.argsort(-scores)[: max(_PARENTS - done, 1) if count < 100 else 2 * _PARENTS >> done // 2]
        parents = pool.take(best)
        children = _changed(parents.take(np.arange(max(count // 3, 16)) % len(best)), shape, clues, 0.6**done, rng)
        pool = Candidates(*(np.concatenate(pair, axis=-1) for pair in zip(parents, children, strict=True)))
        scores = np.concatenate([scores[best], _scores(clues.x, shape, children)])
    return pool.take(scores.argmax(axis=0, keepdims=True))


def polished(x: Samples, clues: Clues, shape: Shape, best: Candidates) -> tuple[Candidates, Samples]:
    """One candidate after Gauss-Newton steps on its edges and its sweep, and its waveform on its carrier.

    `x` is the pulse at its full rate. Each derivative is a difference over a part of a chip, as in an early-late gate,
    so it holds for the sharp edges of chips too.
    """
    # Each sample is the mean of three, as a receiver's filter would round the edges of chips.
    times, place = (np.arange(3 * len(x)) - 1) / (3 * clues.step), np.linspace(-1, 1, len(x), dtype=np.float32)

    def sampled(candidates: Candidates) -> Complex[np.ndarray, "candidate time"]:
        fine = waveforms(shape, candidates, times)
        return fine[:, ::3] + fine[:, 1::3] + fine[:, 2::3]

    waveform = sampled(best)[0]
    carrier = tone(strongest_line(x * waveform.conj()).frequency, len(x))
    gate, is_swept = 0.2 * _chip(clues), bool(shape.products[-1]) and not shape.is_stepped
    # Moves of the middle, the duration and the product.
    moves = np.array([[gate, 0, 0], [0, 2 * gate, 0], [0, 0, 1]])[: 3 if is_swept else 2]

    def moved(amounts: Float[np.ndarray, "candidate move"]) -> Candidates:
        middle, duration, product = (np.concatenate(best[:3]) + amounts @ moves).T
        return Candidates(middle, duration, product, best.draws.repeat(len(amounts), axis=1))

    for _ in range(_POLISHES if shape.chips and (clues.is_strong or not shape.is_stepped) else 0):
        later, earlier = np.split(sampled(moved(np.vstack([np.eye(len(moves)), -np.eye(len(moves))]))), 2)
        columns = np.vstack([waveform, 1j * waveform, 1j * waveform * place, (later - earlier) / 2])
        bare = x * carrier.conj()
        bare = bare / (np.vdot(waveform, bare) / energy(waveform) + 1e-9)
        gram = (columns.conj() @ columns.T).real
        steps = np.linalg.solve(gram + 1e-4 * energy(waveform) * np.eye(len(gram)), (columns.conj() @ bare).real)
        better = moved(np.clip(steps[None, 3:], -2, 2))
        new = sampled(better)[0]
        new_carrier = tone(strongest_line(x * new.conj()).frequency, len(x))
        if matched_energy(x, new * new_carrier) < 0.995 * matched_energy(x, waveform * carrier):
            break
        best, waveform, carrier = better, new, new_carrier
        if np.abs(steps[3:]).max() < 0.5:
            break
    return best, waveform * carrier


def recounted(clues: Clues, shape: Shape, best: Candidates) -> Candidates | None:
    """A code of any length with a chip more or fewer at either end, at the same chip rate, if that matches better."""
    chips, (more, side) = abs(float(best.product[0])), np.array([[0, 1, 1, -1, -1], [0, 1, -1, 1, -1]])
    if chips + 1 not in shape.products or chips - 1 not in shape.products:
        return None
    chip, scale = best.duration / chips, 1 + more / chips
    near = Candidates(
        best.middle + side * chip / 2, best.duration * scale, np.rint(best.product * scale), best.draws.repeat(5, 1)
    )
    winner = _scores(clues.x, shape, near).argmax(axis=0, keepdims=True)
    return near.take(winner) if winner[0] else None


def _scores(x: np.ndarray, shape: Shape, candidates: Candidates) -> Float[np.ndarray, " candidate"]:
    """The energy that each candidate explains, on its best carrier."""
    times, conjugate, step = np.arange(len(x)), x.conj(), max(_AT_ONCE // len(x), 8)
    parts = (candidates.take(slice(first, first + step)) for first in range(0, len(candidates.middle), step))
    heights = np.concatenate([peak_heights(waveforms(shape, part, times) * conjugate) for part in parts])
    start, stop = candidates.middle - candidates.duration / 2, candidates.middle + candidates.duration / 2
    seen = np.minimum(np.ceil(stop), len(x)) - np.maximum(np.ceil(start), 0)
    # A little of a pulse may have been cut off. One that lies mostly outside the samples could be any code's.
    return heights**2 / np.maximum(np.maximum(seen, 0.96 * candidates.duration), 1)


def _first_candidates(clues: Clues, name: str, count: int, rng: np.random.Generator) -> Candidates:
    shape, (jitter, kind) = SHAPES[name], (rng.standard_normal((4, count)), rng.random((2, count)))
    edges = clues.edges(rng.random((2, count)))
    edges[:, :: 2 if clues.is_strong else 8] = clues.likeliest_edges[:, None]
    start, stop = edges + jitter[:2] * 0.3 * _chip(clues)
    duration, draws = np.maximum(stop - start, 8), rng.random((DRAWS + 1, count)) * (1 - 1e-6)
    middle = (start + stop) / 2
    if not shape.products[-1]:
        return Candidates(middle, duration, np.zeros(count), draws)
    rate = choice(clues.rates, kind[0] ** 2)
    product = rate * duration**2 + jitter[2] * (0.3 if name in ("lfm", *VERTICES) else 1.0)
    # Where the strongest sweep is a poor guide, some candidates take their product from elsewhere.
    by_band = np.copysign(clues.width * duration * np.exp(0.25 * jitter[3]), rate)
    if name == "nlfm":
        product = np.where(kind[1] < 0.5, by_band, product * np.exp(0.15 + 0.25 * jitter[3]))
    elif name == "barker_lfm":
        product = np.where(
            kind[1] < (0.8 if clues.is_strong else 0.3), clues.uncoded_rate * duration**2, product + 8 * jitter[3]
        )
    elif name in VERTICES:
        middle, draws = _at_vertices(clues, VERTICES[name], rate, middle, duration, draws)
    elif len(shape.products) < 20 and shape.is_stepped:
        small = choice(shape.products[:6], rng.random(count)) * np.sign(jitter[3] + np.sign(rate))
        product = np.where(kind[1] < (0.15 if shape.chips else 0.4), small, product)
    # A code's whole number of chips fixes its duration by the sweep's rate, or else its rate by the duration.
    return _allowed(
        Candidates(middle, duration, product, draws), shape, keep_rate=kind[1] > (0.7 if clues.is_strong else 0.5)
    )


def _at_vertices(
    clues: Clues, place: float, rate: np.ndarray, middle: np.ndarray, duration: np.ndarray, draws: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Turn and shift swept polytime codes so that they pass zero frequency where the signal does."""
    states, vertex = choice(POLYTIME_STATES, draws[0]), np.empty(len(rate))
    for each_rate, each_states in set(zip(rate.tolist(), states.tolist(), strict=True)):
        vertex[(rate == each_rate) & (states == each_states)] = clues.vertex(each_rate or 1e-9, each_states)
    backward = vertex > middle
    origin = 0.5 + np.where(backward, -1, 1) * (vertex - middle) / duration - place
    is_near = np.abs(origin) < MOST_ORIGIN
    draws[1] = np.where(is_near, (origin / MOST_ORIGIN + 1) / 2, 0.5)
    draws[-1] = np.where(is_near, 0.25 + backward / 2, draws[-1])
    return middle, draws


def _changed(parents: Candidates, shape: Shape, clues: Clues, reach: float, rng: np.random.Generator) -> Candidates:
    """Each child differs from its parent in one or two ways, by steps of many sizes."""
    middle, duration, product, draws = parents
    count = len(middle)
    steps = rng.standard_normal((4, count)) * (rng.random((4, count)) < 0.4) * reach * 0.15 * 20 ** rng.random(count)
    shift, longer = steps[:2] * _chip(clues)
    longer = np.maximum(longer * (1 if clues.is_strong else 3), -duration / 2)
    # One edge moves at the same rate of sweep. Or the rate changes, which stretches a code of fixed length.
    moved = Candidates(
        middle + shift + longer * rng.choice([-0.5, 0, 0.5], count),
        duration + longer,
        product * (1 + longer / duration) ** 2,
        draws,
    )
    moved = _allowed(moved, shape, keep_rate=np.True_)
    if shape.is_stepped:
        stretch = steps[2] * _chip(clues)
        moved = moved._replace(
            duration=np.maximum(moved.duration + stretch, 8),
            middle=moved.middle + stretch * rng.choice([-0.5, 0, 0.5], count),
        )
    else:
        moved = _allowed(moved._replace(product=moved.product + 1.5 * steps[2]), shape, keep_rate=np.False_)
    luck = rng.random(draws.shape)
    nudged = np.clip(draws + 0.1 * steps[3] * (luck > 0.6) * rng.standard_normal(draws.shape), 0, 1 - 1e-6)
    return moved._replace(draws=np.where(luck < 0.08, rng.random(draws.shape) * (1 - 1e-6), nudged))


def _allowed(candidates: Candidates, shape: Shape, *, keep_rate: np.ndarray | np.bool_) -> Candidates:
    """With the nearest product that the shape has."""
    size, products = np.abs(candidates.product), np.asarray(shape.products)
    if not shape.is_stepped:
        return candidates._replace(product=np.copysign(np.clip(size, *products), candidates.product))
    nearest = products[np.searchsorted((products[1:] + products[:-1]) / 2, size)]
    stretch = np.where(keep_rate, np.clip(np.sqrt(nearest / (size + 1e-9)), 0.7, 1.4), 1)
    return candidates._replace(duration=candidates.duration * stretch, product=np.copysign(nearest, candidates.product))


def _chip(clues: Clues) -> float:
    """About how long a chip lasts: the finest detail that the band can hold."""
    return min(1 / clues.width, len(clues.x) / 24)
