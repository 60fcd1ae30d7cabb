"""Chunking, threads and XLA workarounds. Each states the measured gain that keeps it."""
