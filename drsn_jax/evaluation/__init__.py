"""Measuring models: scores, sweeps, the Bayes limit and threshold analysis."""
