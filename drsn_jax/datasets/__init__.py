"""Labelled signals: generated, or read from a user's files."""
