"""Chunking, threads and XLA workarounds. Each states the gain or the fault that keeps it, on two AMD EPYC cores."""
