"""The operators under `ops.readers`."""

from feedline._trace.dataset import Dataset as Dataset
from feedline._trace.namespaces import namespace as _namespace

__getattr__, __dir__ = _namespace(__name__)
