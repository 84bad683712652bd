"""The operators under `ops`."""

from feedline._trace.external_source import ExternalSource as ExternalSource
from feedline._trace.functions import Compose as Compose
from feedline._trace.functions import DLTensorPythonFunction as DLTensorPythonFunction
from feedline._trace.functions import PythonFunction as PythonFunction
from feedline._trace.namespaces import namespace as _namespace

__getattr__, __dir__ = _namespace(__name__)
