"""A user's own networks, units, thresholds, noises and waveforms."""
