"""Operators for tensors of any kind: random numbers, shapes, types and expressions."""
