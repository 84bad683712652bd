"""Operators that look at the neighbours of each pixel, or spoil an image."""
