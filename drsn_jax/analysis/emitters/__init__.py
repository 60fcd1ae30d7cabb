"""From signals to the transmitters that sent them: deinterleaving by measurements and timing, and pooled names."""
