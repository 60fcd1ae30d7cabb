"""The share of pulses found, against SNR and length, and false pulses in noise: `python -m benchmarks.detection`."""

import jax
import numpy as np

import drsn_jax as drsn
from drsn_jax.datasets.generated_recording import generate_recording
from drsn_jax.report.tables import Table, percent
from drsn_jax.report.terminal import print_table
from drsn_jax.signals.noise import PAPER_NOISES, stationary_noise

SNR_DB = (-9, -6, -3, 0, 3, 6)
COUNT_BY_LENGTH = {128: 100, 512: 100, 2048: 30}  # Of each class.
NOISE_BLOCKS, NOISE_SAMPLES = 5, 2**22


def share_found(noise: str, length: int, snr_db: float) -> float:
    """A pulse counts if a detection covers half of it, and is at most three times as long."""
    family = drsn.RadarPulses(duration_s=length / 512e6)
    made = generate_recording(
        jax.random.key(2027), family, count=COUNT_BY_LENGTH[length], noise=noise, snr_db=snr_db, interval=8 * length
    )
    found = np.array([(each.start, each.stop) for each in drsn.detect(drsn.Recording.of(made.samples))]).reshape(
        -1, 1, 2
    )
    truth = np.array([each[:2] for each in made.annotations])
    shared = np.minimum(found[..., 1], truth[:, 1]) - np.maximum(found[..., 0], truth[:, 0])
    return float(np.mean(((shared >= length / 2) & (np.diff(found)[..., 0] <= 3 * length)).any(axis=0)))


def false_per_million(noise: str, kind: str) -> float:
    draw = jax.jit(lambda key: stationary_noise(key, np.zeros(NOISE_SAMPLES, kind), noise))
    keys = jax.random.split(jax.random.key(2027), NOISE_BLOCKS)
    return (
        sum(len(drsn.detect(drsn.Recording.of(np.asarray(draw(key))))) for key in keys)
        / NOISE_BLOCKS
        / NOISE_SAMPLES
        * 1e6
    )


def main() -> None:
    rows = [
        [f"{noise}, {length}", *(percent(share_found(noise, length, snr_db)) for snr_db in SNR_DB)]
        for noise in PAPER_NOISES
        for length in COUNT_BY_LENGTH
    ]
    print_table(Table("Pulses found, %", ["noise, samples", *(f"{snr_db} dB" for snr_db in SNR_DB)], rows))
    rows = [
        [noise, *(f"{false_per_million(noise, kind):.2f}" for kind in ("float32", "complex64"))]
        for noise in PAPER_NOISES
    ]
    print_table(Table("False pulses in a million samples of noise", ["noise", "real", "complex"], rows))


if __name__ == "__main__":
    main()
