"""Boxes in, answers out: naming, fitting, packets and emitters."""
