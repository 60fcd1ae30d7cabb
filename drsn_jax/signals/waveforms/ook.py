"""On-off keying, with the packets that remote controls and sensors send. Times are in the shortest unit."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from drsn_jax.dsp.oscillators import phasor
from drsn_jax.signals.draws import choose_variant, log_uniform, select_variant, sometimes, uniform, uniform_draws
from drsn_jax.signals.modulators import Time
from drsn_jax.signals.waveforms.interface import Drawn, Product
from drsn_jax.signals.waveforms.linear import LINEAR_WAVEFORMS, RECTANGLE_BAND

REMOTE_SHARE = 0.45
CODE_ODDS = {"fixed_period": 3, "fixed_gap": 1, "pulse_position": 1.5, "run_length": 2}
UNITS = (30, 600)  # In a burst.
LONG_PULSE = (1.8, 4.0)
LONGEST_RUN = 4
POSITION_GAP = (1.0, 4.0)  # The shorter of two gaps; the other is twice as long.
PULSES_PER_MESSAGE = (10, 80)
REPEAT_SHARE, LONGEST_PAUSE = 0.5, 36.0
DUTY_ERROR = 0.25  # The most by which a transmitter stretches or shortens every pulse.
EDGE = (0.01, 0.25)
OVERSHOOT_SHARE, MOST_OVERSHOOT = 0.4, 0.8
SETTLING = (0.1, 1.5)  # The time constant of the overshoot and of the oscillator's pull.
PULL_SHARE, MOST_PULL_TURNS = 0.6, 20.0  # The phase that an oscillator gains while it settles.
SLOW_PULL_TURNS = 3.0  # A pull of this size takes a whole unit to settle, at least.
RESTART_SHARE = 0.5  # Of oscillators, start each pulse at a new phase.
DRIFT_SHARE, MOST_DRIFT = 0.5, 1.5  # Over the whole burst, in cycles a unit.
LEAK_SHARE, MOST_LEAK = 0.2, 0.15  # The carrier that is left between pulses.


def ook(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    """Shaped symbols, or a remote control's packet."""
    shaped_key, remote_key, key = jax.random.split(key, 3)
    is_remote = jax.random.uniform(key) < REMOTE_SHARE
    shaped = LINEAR_WAVEFORMS["ook"](shaped_key, progress, max_time_bandwidth)
    remote = remote_packet(remote_key, progress, max_time_bandwidth)
    return jnp.where(is_remote, remote[0], shaped[0]), jnp.where(is_remote, remote[1], shaped[1])


def remote_packet(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    """Coded pulses from a cheap oscillator, which overshoots and is pulled off its frequency at each start."""
    timing_key, phase_key, key = jax.random.split(key, 3)
    size, edge, overshoot, settling, pull, restart, drift, leak = uniform_draws(key, 8)
    room = jnp.maximum(max_time_bandwidth / UNITS[0] - RECTANGLE_BAND, 0)
    pull_turns = jnp.minimum(MOST_PULL_TURNS, room) * sometimes(PULL_SHARE, pull) ** 5
    drift_cycles = MOST_DRIFT * sometimes(DRIFT_SHARE, drift) ** 3
    band = RECTANGLE_BAND + pull_turns + drift_cycles
    units = log_uniform(UNITS[0], jnp.minimum(max_time_bandwidth / band, UNITS[1]), size)
    widths, gaps = pulse_timing(timing_key, UNITS[1] // 2 + 1)
    starts = jnp.cumsum(widths + gaps) - widths - gaps
    # The burst ends with a pulse, not in a pause.
    t = progress * jnp.max(starts + widths, where=starts < units, initial=1)
    pulse = jnp.searchsorted(starts, t, side="right") - 1
    age = t - starts[pulse]
    on = jnp.clip(jnp.minimum(age, widths[pulse] - age) / log_uniform(*EDGE, edge), 0, 1)
    unsettled = jnp.exp(
        -age / jnp.maximum(log_uniform(*SETTLING, settling), jnp.minimum(pull_turns / SLOW_PULL_TURNS, 1))
    )
    envelope = on * (1 + MOST_OVERSHOOT * sometimes(OVERSHOOT_SHARE, overshoot) * unsettled)
    start_turns = uniform_draws(phase_key, len(starts))[pulse] * (restart < RESTART_SHARE)
    carrier = phasor(drift_cycles * units * progress * (progress - 1) / 2)
    keyed = envelope * phasor(start_turns + pull_turns * unsettled) + MOST_LEAK * sometimes(LEAK_SHARE, leak)
    return keyed * carrier, band * units


def pulse_timing(key: PRNGKeyArray, count: int) -> tuple[Array, Array]:
    """The widths of `count` pulses, and of the gaps after them. Some messages repeat, after a pause."""
    data_key, key = jax.random.split(key)
    kind, ratio, length, repeats, duty = uniform_draws(key, 5)
    code, index = choose_variant(CODE_ODDS, kind), jnp.arange(count)
    pause = LONGEST_PAUSE * sometimes(REPEAT_SHARE, repeats)
    message = jnp.where(pause > 0, log_uniform(*PULSES_PER_MESSAGE, length).astype(int), count)
    data = jax.random.uniform(data_key, (2, count))[:, index % message]
    bits = (data[0] < 0.5).at[1].set(data[0, 0] >= 0.5)  # Equal pulses throughout would be a radar's train.
    runs = jnp.minimum(jnp.floor(1 - jnp.log2(1 - data)), LONGEST_RUN)
    long, ones = uniform(*LONG_PULSE, ratio), jnp.ones(count)
    coded = jnp.where(bits, long, 1)
    widths = select_variant(code, fixed_period=coded, fixed_gap=coded, pulse_position=ones, run_length=runs[0])
    gaps = select_variant(
        code,
        fixed_period=1 + long - coded,
        fixed_gap=ones,
        pulse_position=uniform(*POSITION_GAP, ratio) * (1 + bits),
        run_length=runs[1],
    )
    stretch = uniform(-DUTY_ERROR, DUTY_ERROR, duty)
    return widths + stretch, gaps - stretch + pause * (index % message == message - 1)
