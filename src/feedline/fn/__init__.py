"""The operators under `fn`."""

from feedline._trace.external_source import external_source as external_source
from feedline._trace.functions import dl_tensor_python_function as dl_tensor_python_function
from feedline._trace.functions import python_function as python_function
from feedline._trace.namespaces import namespace as _namespace
from feedline.fn import _conditional as _conditional

__getattr__, __dir__ = _namespace(__name__)
