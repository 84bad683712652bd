"""The GPU back end: the last part of a deferred chain as Triton kernels, in memory that PyTorch holds."""
