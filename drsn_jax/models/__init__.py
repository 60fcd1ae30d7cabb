"""Layers, units and networks."""
