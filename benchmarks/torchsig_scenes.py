"""Write TorchSig's wideband scenes, for `benchmarks.detection`: `python benchmarks/torchsig_scenes.py OUT.npz [SEED]`.

Run it in an environment of its own, with `torchsig==2.2.0`. Each scene has three to five signals of any of its kinds,
which are not placed on one another.
"""

import sys

import numpy as np
from torchsig.datasets.datasets import TorchSigIterableDataset
from torchsig.utils.defaults import TorchSigDefaults

SCENES, SAMPLES = 60, 2**18


def main(out: str, seed: str = "2027") -> None:
    metadata = TorchSigDefaults().default_dataset_metadata
    rate = metadata["sample_rate"]
    metadata |= {
        "num_iq_samples_dataset": SAMPLES,
        "num_signals_min": 3,
        "num_signals_max": 5,
        "cochannel_overlap_probability": 0.0,
        "snr_db_min": 10.0,
        "snr_db_max": 40.0,
        "signal_duration_in_samples_min": SAMPLES // 20,
        "signal_duration_in_samples_max": SAMPLES,
        "bandwidth_min": rate // 50,
        "bandwidth_max": rate // 8,
        "signal_center_freq_min": -0.4 * rate,
        "signal_center_freq_max": 0.4 * rate,
        "frequency_min": -rate // 2,
        "frequency_max": rate // 2 - 1,
    }
    scenes, samples, boxes, kinds = TorchSigIterableDataset(metadata=metadata, seed=int(seed)), [], [], []
    for index in range(SCENES):
        scene = next(scenes)
        samples.append(scene.data.astype(np.complex64))
        for signal in scene.component_signals:
            start, centre, width = signal.start_in_samples, signal.center_freq / rate, signal.bandwidth / rate
            boxes.append((index, start, start + signal.duration_in_samples, centre - width / 2, centre + width / 2))
            kinds.append(signal.class_name)
    np.savez(out, samples=samples, boxes=boxes, kinds=kinds)


if __name__ == "__main__":
    main(*sys.argv[1:])
