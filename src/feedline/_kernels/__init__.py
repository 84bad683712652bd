"""Compiled loops over raw memory, and the tools to write them."""
