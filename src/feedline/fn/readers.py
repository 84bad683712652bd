"""The operators under `fn.readers`."""

from feedline._trace.dataset import dataset as dataset
from feedline._trace.namespaces import namespace as _namespace

__getattr__, __dir__ = _namespace(__name__)
