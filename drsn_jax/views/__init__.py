"""The one path from a signal of any carrier, rate, length and level to a network's input: find it, then look at it."""
