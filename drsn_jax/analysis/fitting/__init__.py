"""Fitting each class's own formula to a signal's samples: its parameters, its order, and how much of it is explained.

This is NumPy throughout. Every signal has a length of its own, and compiling for each would cost more than the fit.
"""
