import dataclasses
import functools
import pickle

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest
from pulse_lists import Radar, pulse_list, random_radars, score_emitters

from drsn_jax.analysis.emitters import tracking
from drsn_jax.analysis.emitters.emitter import assign_emitters, describe_emitters
from drsn_jax.analysis.emitters.pooling import pool_labels
from drsn_jax.analysis.emitters.timing import fit_timing
from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.errors import InputError


def pulse(start, carrier=0.1, label="lfm", duration=400, snr_db=20, **fields):
    measured = {"snr_db": snr_db, "centre_cycles": carrier, "bandwidth_cycles": 0.02, **fields}
    return NamedSignal(0, int(start), int(start) + duration, label, 1.0, {label: 1.0}, **measured)


def summary(signals):
    return [(each.count, each.pattern, each.repetition_interval) for each in describe_emitters(signals)]


@pytest.mark.parametrize("offset", [0, 3000, 5000])
def test_two_radars_with_one_interval_on_two_carriers_each_get_it(offset):
    signals = [pulse(10_000 * n + late, carrier) for n in range(12) for late, carrier in ((0, 0.1), (offset, -0.2))]
    assigned, tracker = assign_emitters(signals), tracking.EmitterTracker()
    assert [signal.emitter for signal in assigned] == [tracker.assign(each).emitter for each in signals] == [1, 2] * 12
    assert {signal.repetition_interval for signal in assigned} == {10_000}


@pytest.mark.parametrize(
    "levels",
    [
        (1000,),
        (1000, 1300),
        (1000, 2000),
        (800, 1000, 1200),
        (1000, 1000, 1500),
        (1000, 1500, 1250, 1250),
        (900, 1400, 1000, 1250, 1100, 1320),
    ],
)
@pytest.mark.parametrize("missed", [0, 0.2])
def test_a_train_gives_its_levels_in_order(levels, missed):
    rng = np.random.default_rng(1)
    times = np.cumsum(np.resize(levels, 120)) + rng.normal(0, 2, 120)
    timing = fit_timing(times[rng.random(120) >= missed], 12)
    assert timing.pattern == ("staggered" if len(levels) > 1 else "fixed")
    assert timing.interval == pytest.approx(np.mean(levels), rel=1e-3)
    found = timing.levels or [timing.interval]
    assert min(np.abs(np.roll(found, shift) - levels).max() for shift in range(len(levels))) < 4


@hypothesis.given(st.floats(0.04, 0.28), st.floats(0, 0.2), st.integers(0, 99))
def test_jitter_is_recognised_and_missed_pulses_are_allowed_for(jitter, missed, seed):
    rng = np.random.default_rng(seed)
    times = np.cumsum(1000 * (1 + jitter * rng.uniform(-1, 1, 200)))
    timing = fit_timing(times[rng.random(200) >= missed], 5)
    assert (timing.pattern, timing.interval) == ("jittered", pytest.approx(np.diff(times).mean(), rel=0.03))


@hypothesis.given(st.floats(0.03, 0.1), st.integers(0, 99))
def test_jitter_about_a_steady_clock_is_no_stagger(jitter, seed):
    times = 6500 * (np.arange(160) + jitter * np.random.default_rng(seed).uniform(-1, 1, 160))
    assert summary(map(pulse, times)) == [(160, "jittered", pytest.approx(6500, rel=0.005))]


@pytest.mark.parametrize("levels", [(8000,), (7000, 9000, 8000)])
def test_a_bandwidth_that_is_measured_in_two_ways_does_not_split_a_radar(levels):
    starts = np.cumsum(np.resize(levels, 90))
    signals = [pulse(start, bandwidth_cycles=0.05 if n % 3 == 0 else 0.03) for n, start in enumerate(starts)]
    assert [(count, interval) for count, _, interval in summary(signals)] == [(90, pytest.approx(8000))]


def test_a_pulse_that_ran_into_an_earlier_one_is_known_by_its_end():
    signals = [pulse(10_000 * n - 350 * (n == 5), duration=400 + 350 * (n == 5)) for n in range(12)]
    assert summary(signals) == [(12, "fixed", 10_000)]


def test_collisions_do_not_hide_a_jittered_radar():
    rng = np.random.default_rng(0)
    signals = [pulse(start) for start in np.cumsum(rng.uniform(8500, 11_500, 60))]
    signals += [pulse(start, duration=int(rng.uniform(430, 600))) for start in rng.uniform(0, 600_000, 12)]
    assert max(summary(signals))[1:] == ("jittered", pytest.approx(10_000, rel=0.04))


@hypothesis.given(st.integers(1, 150), st.integers(0, 99))
def test_arrivals_at_random_are_one_irregular_emitter(count, seed):
    starts = np.cumsum(500 + np.random.default_rng(seed).exponential(20_000, count))
    assert summary(map(pulse, starts)) == [(count, "irregular", None)]


def test_four_pulses_give_an_interval_and_three_do_not():
    assert summary(map(pulse, [0, 1700, 3400, 5100])) == [(4, "fixed", 1700)]
    assert summary(map(pulse, [0, 1700, 3400])) == [(3, "irregular", None)]
    assert describe_emitters([]) == []


_OTHER = (13_700,)
PAIRS = {
    "one carrier, two widths": (Radar(jitter=0.2), Radar(_OTHER, 0.2, duration=560)),
    "one carrier, two kinds": (Radar(jitter=0.2), Radar((10_500,), 0.2, label="frank")),
    "one carrier, two sweeps": (Radar(jitter=0.2), Radar((10_500,), 0.2, bandwidth=0.08)),
    "one interval, two levels": (Radar(), Radar(snr_db=27)),
    "fixed twins": (Radar(), Radar(_OTHER)),
    "fixed twins in a ratio of two to three": (Radar(), Radar((15_000,))),
    "fixed and staggered twins": (Radar(), Radar((9000, 12_500, 10_700))),
    "staggered twins": (Radar((8000, 11_000)), Radar((9000, 12_500, 10_700))),
    "fixed and jittered twins": (Radar(), Radar(_OTHER, 0.15)),
    "jittered twins": (Radar(jitter=0.08), Radar(_OTHER, 0.08)),
    "one hops anywhere": (Radar(), Radar(_OTHER, carriers=tuple(np.linspace(-0.4, 0.4, 300)))),
    "one hops with jitter": (Radar(), Radar(_OTHER, 0.1, carriers=(-0.3, -0.2, 0.3))),
    "both hop": (Radar(carriers=(-0.3, 0.0, 0.3)), Radar(_OTHER, carriers=(-0.3, 0.0, 0.3))),
}


@pytest.mark.parametrize("radars", PAIRS.values(), ids=PAIRS)
def test_two_radars_are_told_apart(radars):
    signals, truth = pulse_list(np.random.default_rng(0), radars)
    score = score_emitters(assign_emitters(signals), truth, radars)
    assert score.with_own_emitter >= 0.9
    assert score.timing_right == 1


@pytest.mark.parametrize("dwell", [1, 12])
def test_a_radar_that_steps_through_its_carriers_is_one(dwell):
    (emitter,) = describe_emitters(pulse(5000 * n, [-0.2, 0.1, 0.3][n // dwell % 3]) for n in range(72))
    assert (emitter.hops, emitter.pattern, emitter.repetition_interval) == (True, "fixed", 5000)


def test_a_scanning_radar_is_one_though_it_fades_and_returns():
    levels = [10] * 12 + [30] * 12 + [10] * 12
    signals = [pulse(5000 * (200 * scan + n), snr_db=level) for scan in range(3) for n, level in enumerate(levels)]
    assert summary(signals) == [(108, "fixed", 5000)]


def test_samples_lost_between_captures_do_not_break_a_train():
    def in_file(time):
        return pulse(time - 3300 * (time // 25_000), start_s=time / 1e6, duration_s=400e-6)

    (emitter,) = describe_emitters(map(in_file, range(0, 200_000, 10_000)))
    assert (emitter.pattern, emitter.repetition_interval_s) == ("fixed", pytest.approx(0.01))


def test_files_and_channels_have_emitters_of_their_own():
    train = [pulse(5000 * n) for n in range(5)]
    others = [dataclasses.replace(each, **place) for place in ({"channel": 1}, {"file": "b"}) for each in train]
    assert [signal.emitter for signal in assign_emitters([*train, *others], 7)] == [7] * 5 + [8] * 5 + [9] * 5
    with pytest.raises(InputError, match="whole recording"):
        describe_emitters([NamedSignal(0, 0, 512, "cw", 1.0, {"cw": 1.0})])


def test_unlike_bursts_stay_apart():
    kinds = [{}, {"carrier": 0.2}, {"duration": 2000}, {"snr_db": 40}, {"label": "fsk2"}]
    starts = np.cumsum(np.random.default_rng(0).uniform(3000, 90_000, 10))
    assigned = assign_emitters(pulse(start, **kind) for start, kind in zip(starts, kinds * 2, strict=True))
    assert [signal.emitter for signal in assigned] == [1, 2, 3, 4, 5] * 2


def test_four_interleaved_radars():
    scores = []
    for seed in range(20):
        rng = np.random.default_rng([404, seed])
        radars = random_radars(rng, 4)
        signals, truth = pulse_list(rng, radars, false_share=0.03)
        scores.append(score_emitters(assign_emitters(signals), truth, radars))
    assert np.all(np.mean(scores, axis=0) >= [0.93, 0.9])


@hypothesis.given(
    st.lists(
        st.tuples(st.integers(0, 40), st.sampled_from([1, 400, 9000]), st.sampled_from([-0.5, 0, 0.01])), max_size=80
    )
)
def test_any_list_is_numbered_in_order_of_appearance_and_otherwise_unchanged(rows):
    signals = sorted(
        (pulse(1000 * at, carrier, duration=size) for at, size, carrier in rows), key=lambda each: each.start
    )
    assigned = assign_emitters(signals)
    numbers = list(dict.fromkeys(signal.emitter for signal in assigned))
    assert numbers == list(range(1, len(numbers) + 1))
    assert [dataclasses.replace(each, emitter=None, repetition_interval=None) for each in assigned] == signals
    tracker = tracking.EmitterTracker()
    assert all(tracker.assign(signal).emitter for signal in signals)
    assert sum(emitter.count for emitter in tracker.emitters()) == len(signals)


def named(label=None, **probabilities):
    best = max(probabilities, key=probabilities.get)
    return dataclasses.replace(
        pulse(0), label=label or best, confidence=probabilities[best], probabilities=probabilities
    )


def test_weak_pulses_name_their_emitter_better_than_they_name_themselves():
    rng, classes = np.random.default_rng(0), ["lfm", "cw", "p1", "costas", "unknown"]
    odds = np.exp(0.8 * (rng.normal(size=(40, 30, 5)) + 0.8 * np.eye(5)[0]))
    trains = [[named(**dict(zip(classes, row / row.sum(), strict=True))) for row in train] for train in odds]
    assert np.mean([signal.label == "lfm" for train in trains for signal in train]) < 0.5
    assert np.mean([pool_labels(train)[0] == "lfm" for train in trains]) >= 0.9


def test_pooling_gives_no_name_that_no_signal_bears():
    assert pool_labels([named(unknown=0.7, lfm=0.29, cw=0.01)] * 30)[0] == "unknown"
    assert pool_labels([named("qam", qam16=0.5, qam64=0.45, bpsk=0.05)] * 30) == ("qam", pytest.approx(1, abs=0.01))
    assert pool_labels([named(lfm=0.99, cw=0.01)] * 6 + [named(lfm=0.01, cw=0.99)] * 4)[1] < 0.61


@functools.cache
def long_stream():
    radars = [Radar(), Radar((13_700,)), Radar((9000, 12_500), carriers=(-0.3, -0.2, 0.3), duration=900)]
    return radars, *pulse_list(np.random.default_rng(0), radars, length=3_000_000)


def test_a_stream_parts_twins_and_follows_hops_as_it_goes():
    radars, signals, truth = long_stream()
    tracker = tracking.EmitterTracker()
    lines = [tracker.assign(signal) for signal in signals]
    assert score_emitters(lines[150:], truth[150:], radars).with_own_emitter > 0.93
    assert lines[-1].repetition_interval == pytest.approx(np.mean(radars[truth[-1]].levels), rel=1e-3)
    busiest = sorted(tracker.emitters(), key=lambda emitter: -emitter.count)[:3]
    np.testing.assert_allclose([each.count for each in busiest], sorted(np.bincount(truth), reverse=True), rtol=0.03)
    assert {line.emitter for line in lines[-20:]} >= {each.emitter for each in busiest}


def test_a_stream_is_counted_whole_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(tracking, "_HELD_SIGNALS", 100)
    _, signals, _ = long_stream()
    tracker, sizes = tracking.EmitterTracker(iter(range(1, 10**6))), []
    for number, signal in enumerate(signals):
        tracker.assign(signal)
        sizes += [len(pickle.dumps(tracker))] if number % 100 == 99 else []
    assert max(sizes) < 1.6 * sizes[1]
    assert sum(emitter.count for emitter in tracker.emitters()) == len(signals)
