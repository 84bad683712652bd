"""Encoded bytes in, pixels out."""
