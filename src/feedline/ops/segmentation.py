"""The operators under `ops.segmentation`."""

from feedline._trace.namespaces import namespace as _namespace

__getattr__, __dir__ = _namespace(__name__)
