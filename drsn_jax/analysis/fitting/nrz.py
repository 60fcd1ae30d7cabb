"""Baseband data, as from an FM receiver: two-level symbols in a real recording, with no carrier."""

import dataclasses

import scipy.fft

from drsn_jax.analysis.fitting.baseband import Baseband, to_baseband
from drsn_jax.analysis.fitting.fit import UNDECIDED, Verdict
from drsn_jax.analysis.fitting.linear import fit_linear
from drsn_jax.analysis.fitting.spectra import fft_size, resized, tone

_UPSAMPLING = 2  # Makes room for the negative frequencies.


def fit_nrz(signal: Baseband) -> Verdict:
    """With its mirror image put back, such data is BPSK on a carrier of zero. One sideband alone shows no clock."""
    if abs(signal.centre * signal.step) > signal.width:
        return UNDECIDED
    size, step = fft_size(len(signal.samples)), signal.step / _UPSAMPLING
    fine = scipy.fft.ifft(resized(scipy.fft.fft(signal.samples, size), _UPSAMPLING * size))
    real = (fine * tone(signal.centre * step, len(fine))).real[: _UPSAMPLING * len(signal.samples)]
    both_sides = to_baseband(real * (1 + 1j))  # Any phase will do, but a real signal would lose a side again.
    if both_sides is None:
        return UNDECIDED
    support, fits, proof, rate = fit_linear(both_sides, {"bpsk": 1.0})
    if "bpsk" not in fits or any(each.log_likelihood > fits["bpsk"].log_likelihood for each in fits.values()):
        return UNDECIDED
    fit = dataclasses.replace(fits["bpsk"], symbol_rate=rate and rate * _UPSAMPLING / both_sides.step)
    return Verdict(support, {"nrz": fit}, proof)
