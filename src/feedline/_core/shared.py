"""Things that last as long as a pipeline, and never change a result."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Shared:
    """Resources and counters of one pipeline. Several batches are planned at once, so both take a lock."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._resources: dict[Hashable, Any] = {}
        self._counts: Counter[str] = Counter()

    def resource(self, key: Hashable, create: Callable[[], T]) -> T:
        """Made on first use. Its `close` is called with the pipeline's, and its `counts` join the others."""
        with self._lock:
            if key not in self._resources:
                self._resources[key] = create()
            return self._resources[key]

    def count(self, name: str, amount: int = 1) -> None:
        with self._lock:
            self._counts[name] += amount

    def counts(self) -> dict[str, int]:
        with self._lock:
            total = self._counts.copy()
            for resource in self._resources.values():
                total.update(getattr(resource, "counts", dict)())
            return dict(total)

    def close(self) -> None:
        with self._lock:
            self._counts, resources, self._resources = Counter(self.counts()), self._resources, {}
        for resource in resources.values():
            if hasattr(resource, "close"):
                resource.close()
