"""Batches and tensors as users hold them."""
