"""Samples in, boxes in time and frequency out. Nothing here knows a model or a class name."""
