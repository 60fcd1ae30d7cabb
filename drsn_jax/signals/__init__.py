"""Waveform families and channel effects, as pure functions of a key."""
