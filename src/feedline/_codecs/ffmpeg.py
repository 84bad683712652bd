"""Opens a container in every PyAV version that we support."""

from typing import Any


def open_container(av: Any, file: Any, **options: Any) -> Any:
    """Tags that are not UTF-8 are no error. PyAV 18 must be told so, and PyAV 19 refuses to be."""
    if hasattr(av.container.Container, "metadata_errors"):
        options["metadata_errors"] = "ignore"
    return av.open(file, "r", **options)
