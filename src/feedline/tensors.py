"""Batches and tensors, as pipelines return them."""

from feedline._tensors.device import TensorGPU, TensorListGPU
from feedline._tensors.host import TensorCPU, TensorListCPU

__all__ = ["TensorCPU", "TensorGPU", "TensorListCPU", "TensorListGPU"]
