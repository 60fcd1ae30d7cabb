"""Every class that `Captures` draws. To add one, list its waveform here, and give it a family in `taxonomy`."""

from drsn_jax.signals.taxonomy import UNKNOWN
from drsn_jax.signals.waveforms import chirps, hopping, phase_codes, tones
from drsn_jax.signals.waveforms.analogue import ANALOGUE_WAVEFORMS
from drsn_jax.signals.waveforms.fsk import FSK_WAVEFORMS
from drsn_jax.signals.waveforms.interface import WaveformFn
from drsn_jax.signals.waveforms.linear import LINEAR_WAVEFORMS
from drsn_jax.signals.waveforms.ofdm import ofdm
from drsn_jax.signals.waveforms.ook import ook
from drsn_jax.signals.waveforms.unknown import unknown

# Single radar pulses. The paper's seven come first.
PULSE_WAVEFORMS: dict[str, WaveformFn] = {
    "barker": phase_codes.barker,
    "barker_lfm": phase_codes.barker_lfm,
    "frequency_coding": hopping.frequency_coding,
    "frequency_diversity": tones.frequency_diversity,
    "lfm": chirps.lfm,
    "nlfm": chirps.nlfm,
    "cw": tones.cw,
    "costas": hopping.costas,
    **phase_codes.POLYPHASE_WAVEFORMS,
    **phase_codes.POLYTIME_WAVEFORMS,
}
BURST_WAVEFORMS: dict[str, WaveformFn] = {
    **LINEAR_WAVEFORMS,
    "ook": ook,
    **FSK_WAVEFORMS,
    **ANALOGUE_WAVEFORMS,
    "ofdm": ofdm,
    "fmcw": chirps.fmcw,
    "css": chirps.css,
    UNKNOWN: unknown,
}
WAVEFORMS = PULSE_WAVEFORMS | BURST_WAVEFORMS
