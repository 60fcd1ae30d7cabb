"""Combining the network's probabilities with the fits.

Classes that share a formula form a group. Groups are fitted in the network's order until one is confirmed, so a right
network costs one fit. A group's verdict moves its odds, and its fits share them out among its members. The weights
are few and broad, so that they hold for any network.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

from drsn_jax.analysis.fitting.baseband import Baseband
from drsn_jax.analysis.fitting.fit import UNDECIDED, Fit, Probabilities, Verdict, ramp
from drsn_jax.analysis.fitting.fsk import fit_fsk
from drsn_jax.analysis.fitting.linear import fit_linear
from drsn_jax.analysis.fitting.nrz import fit_nrz
from drsn_jax.analysis.fitting.ofdm import fit_ofdm
from drsn_jax.analysis.fitting.on_off import fit_on_off
from drsn_jax.analysis.fitting.pulses import PULSE_CLASSES, fit_pulse
from drsn_jax.analysis.fitting.sweeps import fit_sweeps
from drsn_jax.signals.constellations import CONSTELLATIONS, FSK_TONES, OTHER_CONSTELLATIONS
from drsn_jax.signals.taxonomy import FAMILY_OF, UNKNOWN

_FLOOR = 1e-3  # No network's "never" counts as less than this against a fit.
_CONFIRMED = 0.9  # A support that ends the search.
_SURE = 0.95  # A probability from the network that ends it too, once there is a fit to go with it.
_AGREEMENT = (0.2, 0.7)  # The network's probability of the fit's family, from a disagreement to an agreement.
_DOUBT = 0.02  # The probability of `unknown`, at least, beside a contradicted name.
_CONFIRMATION, _CONTRADICTION = 11.0, 7.0  # In nats.
_ONE_SYMBOL = (0.95, 1.9)  # In units of the runs. A symbol of a pulse-width code has two or more.
_UNPROVEN_LEAD = 3.0  # The most, in nats, that a member's fit gains on another's if nothing shows that it is right.


class _Group(NamedTuple):
    """Classes with one fit.

    Attributes:
        trust: The exponent on the network's probabilities among the members.
        lead: The most, in nats, that a member's fit gains on another's. A search may have missed the right one.
        agreed_proof: The proof that the network's agreement stands in for.
        least: The network's probability below which the fit is not worth its cost.
    """

    members: tuple[str, ...]
    fit: Callable[[Baseband, Probabilities], Verdict]
    trust: float = 0.5
    lead: float = 14.0
    agreed_proof: float = 1.0
    least: float = 0.0


def _fit_keying(signal: Baseband, proposed: Probabilities) -> Verdict:
    """On-off keying by its runs, which hold where a carrier drifts, and all else by its symbols."""
    is_likely = proposed.get("ook", 0) > 0.1 * sum(proposed.values())
    runs = fit_on_off(signal) if is_likely else UNDECIDED
    symbols = fit_linear(signal, proposed)
    if runs.support > _CONFIRMED:
        # Shaped pulses cross the threshold off the clock's ticks, so their runs can suggest a unit that is too short.
        fit, clock = runs.fits["ook"], symbols.symbol_rate
        units = (fit.symbol_rate or 0) / (clock or math.inf)
        if symbols.support * symbols.proof > _CONFIRMED and _ONE_SYMBOL[0] < units < _ONE_SYMBOL[1]:
            return runs._replace(fits={"ook": dataclasses.replace(fit, symbol_rate=clock)})
        return runs
    if symbols.support > _CONFIRMED and (symbols.proof > _CONFIRMED or not runs.support):
        return symbols
    if not is_likely:
        return max(symbols, fit_on_off(signal), key=lambda each: each.support if each.support > 0.5 else 0)
    return runs if runs.fits and runs.support >= symbols.support * symbols.proof else symbols


_LINEAR = (*CONSTELLATIONS, *OTHER_CONSTELLATIONS)
_GROUPS = (
    _Group(_LINEAR, _fit_keying),
    _Group((*FSK_TONES, "fsk"), fit_fsk),
    # BPSK on a low carrier is baseband data too, at several times its rate, so the network has to think of this.
    _Group(("nrz",), lambda signal, _: fit_nrz(signal), least=0.05),
    _Group(("ofdm",), lambda signal, _: fit_ofdm(signal)),
    _Group(("fmcw", "css"), lambda signal, _: fit_sweeps(signal), trust=1.0),
    # A tone explains most of AM, and hops most of a short FSK burst, so here agreement proves little.
    _Group(PULSE_CLASSES, fit_pulse, trust=0.9, lead=5.0, agreed_proof=0.2, least=5e-3),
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
    proposals = [(group, {name: network[name] for name in group.members if name in network}) for group in _GROUPS]
    for group, proposed in sorted(proposals, key=lambda each: -sum(each[1].values())):
        mass = sum(proposed.values())
        if not proposed or mass < group.least:
            continue
        verdict = group.fit(signal, proposed)
        has_clock = any(fit.symbol_rate for fit in verdict.fits.values())
        if group.members is _LINEAR and verdict.support > 0 and not has_clock and network.get(UNKNOWN, 0) > 0.5:
            continue  # An equaliser can shape noise into a constellation, so only a clock overturns `unknown`.
        if verdict.symbol_rate:
            fits |= dict.fromkeys(proposed, Fit(symbol_rate=verdict.symbol_rate))
        fits |= verdict.fits
        agreement = _agreement(verdict, network)
        belief = max(verdict.proof, agreement)
        if verdict.support > 0:
            against_names = verdict.support * max(verdict.proof, agreement * group.agreed_proof)
            moved = max(mass, against_names * _FLOOR) * math.exp(against_names * _CONFIRMATION)
            if UNKNOWN in odds:
                odds[UNKNOWN] *= math.exp((against_names - verdict.support * belief) * _CONFIRMATION)
        else:
            contradiction = -verdict.support * signal.clarity
            moved = mass * math.exp(-contradiction * _CONTRADICTION)
            odds[UNKNOWN] = max(odds.get(UNKNOWN, 0), contradiction * _DOUBT * mass)
        odds |= {name: moved * share for name, share in _shares(verdict, proposed, group, belief).items()}
        is_settled = verdict.support * belief > _CONFIRMED or (mass > _SURE and verdict.fits and verdict.support > 0)
        if is_settled and max(odds, key=odds.__getitem__) in group.members:
            break
    odds = _unless_clockless(odds, fits)
    scale = (1 - sum(taught.values())) / sum(odds.values())
    return {name: value * scale for name, value in odds.items()} | taught, fits


def _unless_clockless(odds: Probabilities, fits: dict[str, Fit]) -> Probabilities:
    """A clock that shows in the frequency and not in the envelope contradicts an unsure guess at a constellation."""
    linear = {name: odds[name] for name in _LINEAR if name in odds}
    has_fsk_clock = any(fits[name].symbol_rate for name in FSK_TONES if name in fits)
    if (
        not linear
        or not has_fsk_clock
        or any(name in fits for name in linear if name != "ook")
        or max(linear, key=linear.__getitem__) == "ook"
    ):
        return odds
    families = {FAMILY_OF[name] for name in linear}
    likeliest = max(sum(value for name, value in linear.items() if FAMILY_OF[name] == each) for each in families)
    contradiction = ramp(likeliest / sum(odds.values()), _SURE, 0.5)
    doubt = max(odds.get(UNKNOWN, 0), contradiction * _DOUBT * sum(linear.values()))
    lowered = {name: value * math.exp(-contradiction * _CONTRADICTION) for name, value in linear.items()}
    return odds | lowered | {UNKNOWN: doubt}


def _agreement(verdict: Verdict, network: Probabilities) -> float:
    """How far the network, where it names anything, names the family of the best fit."""
    if not verdict.fits:
        return 0.0
    family = FAMILY_OF[max(verdict.fits, key=lambda name: verdict.fits[name].log_likelihood)]
    mass = sum(value for name, value in network.items() if FAMILY_OF.get(name) == family)
    return ramp(mass / (1 - network.get(UNKNOWN, 0) + _FLOOR), *_AGREEMENT)


def _shares(verdict: Verdict, proposed: Probabilities, group: _Group, belief: float) -> Probabilities:
    """Each member's share of its group."""
    mass = sum(proposed.values())
    weights = {name: value / mass for name, value in proposed.items()}
    if verdict.fits:
        best = max(fit.log_likelihood for fit in verdict.fits.values())
        most = _UNPROVEN_LEAD + belief * (group.lead - _UNPROVEN_LEAD)
        below = {name: min(best - fit.log_likelihood, most) for name, fit in verdict.fits.items()}
        # A member that was not fitted is ruled out, and the network is doubted, as far as the group is confirmed.
        support = max(verdict.support, 0)
        exponent = 1 - (1 - group.trust) * support
        weights = {
            name: max(weights.get(name, 0), _FLOOR) ** exponent * math.exp(-below.get(name, most * support))
            for name in weights | below
        }
    total = sum(weights.values())
    return {name: weight / total for name, weight in weights.items()}
