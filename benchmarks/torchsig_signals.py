"""Write TorchSig's 69 kinds of signal at 20 to 35 dB, with their true names, for `benchmarks/torchsig_scores.py`.

    python benchmarks/torchsig_signals.py OUT.npz [PER_KIND [SEED]]

Run it in an environment of its own, with `pip install torchsig==2.2.0 torch==2.13.0`. It imports nothing of drsn-jax.
"""

import sys

import numpy as np
from torchsig.datasets.datasets import TorchSigIterableDataset
from torchsig.utils.defaults import TorchSigDefaults

SAMPLES, SAMPLE_RATE = 16384, 10_000_000
SETTINGS = {
    "num_iq_samples_dataset": SAMPLES,
    "signal_duration_in_samples_min": SAMPLES // 2,
    "signal_duration_in_samples_max": SAMPLES,
    "snr_db_min": 20.0,
    "snr_db_max": 35.0,
    "bandwidth_min": SAMPLE_RATE // 10,
    "bandwidth_max": SAMPLE_RATE // 3,
    "signal_center_freq_min": -SAMPLE_RATE // 20,
    "signal_center_freq_max": SAMPLE_RATE // 20,
}

# For each family, TorchSig's kinds with their right labels. An order with no class takes the family's name.
_FSK_LABELS = {2: "fsk2", 4: "fsk4", 8: "fsk8", 16: "fsk"}
_CARRIERS = (64, 72, 128, 180, 256, 300, 512, 600, 900, 1024, 1200, 2048)
TRUTH = {
    "ask": {"ook": "ook", "adsb-long": "ook", "adsb-short": "ook", "4ask": "pam4", "8ask": "pam8"}
    | dict.fromkeys(["16ask", "32ask", "64ask"], "ask"),
    "psk": {"bpsk": "bpsk", "qpsk": "qpsk", "8psk": "psk8", "16psk": "psk16", "32psk": "psk", "64psk": "psk"},
    "qam": {"16qam": "qam16", "32qam_cross": "qam32", "64qam": "qam64", "256qam": "qam256"}
    | {"16apsk": "apsk16", "32apsk": "apsk32"}
    | dict.fromkeys(["32qam", "128qam_cross", "512qam_cross", "1024qam"], "qam"),
    "psk qam": {"dvbs2": "qpsk psk8 apsk16 apsk32"},  # TorchSig does not say which of the four it drew.
    "fsk": {f"{tones}{kind}": name for tones, name in _FSK_LABELS.items() for kind in ("fsk", "gfsk", "msk", "gmsk")}
    | {"btle": "fsk2", "gsm": "fsk2", "zigbee": "fsk2", "dmr": "fsk4", "p25": "fsk4"},
    "ofdm": dict.fromkeys([*(f"ofdm-{carriers}" for carriers in _CARRIERS), "80211a"], "ofdm"),
    "chirp": {"lfm-radar": "fmcw", "lfm-data": "css", "chirpss": "css", "lora": "css"},
    "analogue": {"fm": "fm", "am-dsb": "am_dsb", "am-dsb-sc": "am_dsb_sc", "am-lsb": "am_ssb", "am-usb": "am_ssb"},
    "tone": {"tone": "cw"},
}


def main(path: str, per_kind: str = "20", seed: str = "0") -> None:
    kinds = [(kind, label, family) for family, labels in TRUTH.items() for kind, label in labels.items()]
    rows, names = [], []
    for number, (kind, label, family) in enumerate(kinds):
        metadata = TorchSigDefaults().default_dataset_metadata | SETTINGS
        dataset = TorchSigIterableDataset(signal_generators=[kind], metadata=metadata)
        dataset.seed(int(seed) * len(kinds) + number)
        for _ in range(int(per_kind)):
            sample = next(dataset)
            (signal,) = sample.component_signals
            rows.append(np.complex64(sample.data))
            start = signal.start_in_samples
            names.append((kind, label, family, start, start + signal.duration_in_samples, signal.snr_db))
    columns = ("kind", "label", "family", "start", "stop", "snr_db")
    np.savez(path, x=np.stack(rows), **dict(zip(columns, map(np.array, zip(*names, strict=True)), strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
