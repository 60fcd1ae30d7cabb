"""Whole recordings: finding their pulses, measuring them and naming them."""
