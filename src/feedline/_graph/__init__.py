"""Immutable nodes and edges."""
