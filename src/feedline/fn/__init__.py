"""The operators under `fn`."""

from feedline._trace.external_source import external_source as external_source
from feedline._trace.namespaces import namespace as _namespace

__getattr__, __dir__ = _namespace(__name__)
