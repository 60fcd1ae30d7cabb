"""The one trainer: state, optimiser, compiled step, devices, checkpoints and the loop."""
