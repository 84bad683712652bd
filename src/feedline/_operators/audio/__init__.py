"""Signals and their features."""
