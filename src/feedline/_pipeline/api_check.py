"""Refuses to mix the ways of running a pipeline, as DALI does."""

import contextlib
from collections.abc import Iterator

from feedline._core.enums import PipelineAPIType

_WORDS = {
    PipelineAPIType.BASIC: "run()",
    PipelineAPIType.SCHEDULED: "schedule_run()",
    PipelineAPIType.ITERATOR: "an iterator",
}


class ApiCheck:
    is_enabled = True
    in_use: PipelineAPIType | None = None

    def check(self, way: PipelineAPIType) -> None:
        if not self.is_enabled or self.in_use is way:
            return
        if self.in_use is not None:
            raise RuntimeError(
                f"this pipeline is already driven by {_WORDS[self.in_use]}; do not mix that with {_WORDS[way]}"
            )
        self.in_use = way

    @contextlib.contextmanager
    def scope(self, way: PipelineAPIType) -> Iterator[None]:
        """Whatever is called in the block counts as this way."""
        self.check(way)
        outer, self.is_enabled = self.is_enabled, False
        try:
            yield
        finally:
            self.is_enabled = outer
