"""Recognise radar pulses and radio modulations in noise, in functional JAX.

Each name loads when it is first used, so importing the package is quick and changes no JAX setting.
"""

import importlib
from typing import Any

_NAMES = {
    "models.classifier": ("Classifier",),
    "config": ("base_config", "load_config"),
    "errors": ("InputError",),
    "evaluation.bayes": ("bayes_limit", "bayes_log_likelihoods"),
    "evaluation.scores": ("Scores",),
    "evaluation.sweep": ("noise_matrix", "snr_sweep"),
    "evaluation.threshold_analysis": (
        "accuracy_by_threshold_scale",
        "saliency",
        "threshold_gradients",
        "threshold_profile",
    ),
    "experiment.compare": ("compare",),
    "experiment.runner": ("train", "train_together"),
    "models.export": ("export_onnx", "export_stablehlo"),
    "io.formats": ("read_recording",),
    "io.recording": ("Recording",),
    "analysis.classification": ("classify", "classify_stream"),
    "analysis.measurements": ("detect",),
    "analysis.emitters.emitter": ("Emitter", "describe_emitters"),
    "detection.settings": ("DetectorSettings",),
    "io.selection": ("select",),
    "models.store": ("load_classifier", "save_classifier"),
    "models.backbone": ("Backbone", "ConvNet", "DRSN", "ResNet"),
    "models.network": ("count_values",),
    "models.units": ("RSBU",),
    "models.baselines": ("CnnLstm", "SpectrogramCnn", "Transformer"),
    "plugins.registry": ("register",),
    "models.cnn": ("WindowCNN",),
    "signals.captures": ("Captures",),
    "signals.modulations": ("MODULATION_CLASSES", "Modulations", "modulated_records"),
    "signals.scenes": ("Receiver", "draw_scene"),
    "signals.noise": ("NOISES", "add_noise"),
    "signals.pulses": ("RADAR_CLASSES", "RadarPulses", "radar_pulses"),
    "dsp.thresholds": ("blended_threshold", "hard_threshold", "soft_threshold"),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}

__all__ = sorted([*_MODULES, "wavelets"])  # noqa: PLE0605


def __getattr__(name: str) -> Any:
    if name == "wavelets":
        return importlib.import_module(f"{__name__}.wavelets")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
