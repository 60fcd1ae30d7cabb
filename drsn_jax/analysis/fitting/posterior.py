"""Combining the network's probabilities with the fits.

Classes that share a formula form a group. Groups are fitted in the network's order until one is confirmed, so a right
network costs one fit and is not second-guessed. A group's verdict moves its odds, and its fits share them out among
its members. The weights are few and broad, so that they hold for any network.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from drsn_jax.analysis.fitting.baseband import Baseband
from drsn_jax.analysis.fitting.fit import UNDECIDED, Fit, Verdict, ramp
from drsn_jax.analysis.fitting.fsk import fit_fsk
from drsn_jax.analysis.fitting.linear import fit_linear
from drsn_jax.analysis.fitting.ofdm import fit_ofdm
from drsn_jax.analysis.fitting.on_off import fit_on_off
from drsn_jax.analysis.fitting.pulses import PULSE_CLASSES, fit_pulse
from drsn_jax.analysis.fitting.sweeps import fit_sweeps
from drsn_jax.signals.constellations import CONSTELLATIONS, FSK_TONES, OTHER_CONSTELLATIONS
from drsn_jax.signals.taxonomy import FAMILY_OF, UNKNOWN

Probabilities = dict[str, float]

_FLOOR = 1e-3  # No network's "never" counts as less than this against a fit.
_CONFIRMED = 0.9
_AGAINST_UNKNOWN = 11.0  # In nats, for a full confirmation.
_CONTRADICTION = 7.0
_DOUBT = 0.02  # The probability of `unknown`, at least, beside a contradicted name.
_RULED_OUT = 14.0  # In nats below the best fit: the most that a fit counts against a member.


class _Group(NamedTuple):
    """Classes with one fit.

    Attributes:
        weight: The nats that a confirmation is worth against other names.
        trust: The exponent on the network's probabilities among the members.
        least: The network's probability below which the fit is not worth its cost.
    """

    members: tuple[str, ...]
    fit: Callable[[Baseband, Probabilities], Verdict]
    weight: float
    trust: float
    least: float = 0.0


def _fit_keying(signal: Baseband, proposed: Probabilities) -> Verdict:
    """On-off keying by its runs, if it is likely or no constellation fits, and all else by its symbols."""
    is_likely = proposed.get("ook", 0) > 0.1 * sum(proposed.values())
    runs = fit_on_off(signal) if is_likely else UNDECIDED
    if runs.support > _CONFIRMED:
        return runs
    symbols = fit_linear(signal, proposed)
    if symbols.support > _CONFIRMED:
        return symbols
    runs = runs if is_likely else fit_on_off(signal)
    return runs if runs.fits and runs.support >= max(symbols.support, 0) + (0 if is_likely else 0.5) else symbols


_GROUPS = (
    _Group((*CONSTELLATIONS, *OTHER_CONSTELLATIONS), _fit_keying, 11.0, 0.5),
    _Group((*FSK_TONES, "fsk"), lambda signal, _: fit_fsk(signal), 11.0, 0.5),
    _Group(("ofdm",), lambda signal, _: fit_ofdm(signal), 11.0, 1.0),
    _Group(("fmcw", "css"), lambda signal, _: fit_sweeps(signal), 11.0, 0.5),
    # A tone explains most of AM, and hops most of a short FSK burst, so a pulse's fit is weak evidence against them.
    _Group(PULSE_CLASSES, fit_pulse, 2.0, 0.7, least=5e-3),
)


def fitted_posterior(signal: Baseband, network: Probabilities) -> tuple[Probabilities, dict[str, Fit]]:
    """The probabilities after fitting, and the fits by class. Both may hold names that the network lacks.

    Classes without a formula, such as those that a user taught, keep the probability that the network gave them.
    """
    odds = {name: value for name, value in network.items() if name in FAMILY_OF or name == UNKNOWN}
    taught = {name: value for name, value in network.items() if name not in odds}
    if sum(taught.values()) > 0.5:
        return network, {}
    fits: dict[str, Fit] = {}
    named = 1 - network.get(UNKNOWN, 0) + _FLOOR
    for group in sorted(_GROUPS, key=lambda group: -sum(network.get(name, 0) for name in group.members)):
        proposed = {name: network[name] for name in group.members if name in network}
        if sum(proposed.values()) < group.least:
            continue
        verdict = group.fit(signal, proposed)
        if verdict.support > 0:
            agreement = ramp(sum(proposed.values()) / named, 0.2, 0.7)
            verdict = verdict._replace(support=verdict.support * max(verdict.proof, agreement))
        fits |= verdict.fits
        odds |= _shared_out(group, verdict, proposed)
        if verdict.support < 0:
            odds[UNKNOWN] = max(odds.get(UNKNOWN, 0), -verdict.support * _DOUBT * sum(proposed.values()))
        elif UNKNOWN in odds:
            odds[UNKNOWN] *= math.exp(-verdict.support * (_AGAINST_UNKNOWN - group.weight))
        is_settled = verdict.support > _CONFIRMED or (
            verdict.fits and sum(proposed.values()) > 0.98 and verdict.support > 0.3
        )
        if is_settled and max(odds, key=odds.__getitem__) in group.members:
            break
    scale = (1 - sum(taught.values())) / sum(odds.values())
    return {name: value * scale for name, value in odds.items()} | taught, fits


def _shared_out(group: _Group, verdict: Verdict, proposed: Probabilities) -> Probabilities:
    """The members' odds after the verdict."""
    mass = sum(proposed.values())
    shares = {name: value / (mass + 1e-30) for name, value in proposed.items()}
    if verdict.fits:
        best = max(fit.log_likelihood for fit in verdict.fits.values())
        below = {name: min(best - fit.log_likelihood, _RULED_OUT) for name, fit in verdict.fits.items()}
        # A member that was not fitted is ruled out as far as the group is confirmed.
        untried = _RULED_OUT * max(verdict.support, 0)
        shares = {
            name: max(shares.get(name, 0), _FLOOR) ** group.trust * math.exp(-below.get(name, untried))
            for name in shares | below
        }
    if verdict.support > 0:
        mass = max(mass, verdict.support * _FLOOR) * math.exp(verdict.support * group.weight)
    else:
        mass *= math.exp(verdict.support * _CONTRADICTION)
    total = sum(shares.values()) + 1e-30
    return {name: mass * share / total for name, share in shares.items()}
