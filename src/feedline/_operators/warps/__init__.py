"""Warps and pasting, and the matrices that describe them."""
