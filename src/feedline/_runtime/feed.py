"""What the scheduler needs of a source of data that is outside the graph."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from feedline._core.batch import Stored
from feedline._core.errors import DataError
from feedline._core.nested import Nested
from feedline._runtime.waiting import Patience


class Pulled(NamedTuple):
    batches: Sequence[Stored | Nested]  # one per output
    bad: Mapping[int, DataError] = {}  # by index; the batches hold placeholders there


class Feed(ABC):
    """Every method is called on the caller's thread."""

    can_rewind = False

    def is_ready(self, needed: bool) -> bool:
        """Whether to pull now. `needed` is false for a batch that would only be prefetched.

        A batch that is needed and cannot come is a `RuntimeError`.
        """
        return True

    @abstractmethod
    def pull(self, patience: Patience) -> Pulled:
        """The next batch. `StopIteration` ends the epoch."""

    def accept(self, data: Any, layout: str | None) -> Callable[[], None]:
        """Checks a batch from `Pipeline.feed_input`. Calling the result queues it."""
        raise RuntimeError("it has a source of its own, so it cannot be fed")

    @abstractmethod
    def reset(self) -> None:
        """Starts the next epoch, after some feed of the pipeline has ended this one."""

    def rewind(self, epoch: int) -> None:
        """Drops what it holds, and starts that epoch from its first batch. Called only if `can_rewind`."""
        raise NotImplementedError

    @abstractmethod
    def state(self) -> Any:
        """JSON from which `restore` goes on with the next pull. Taken after every pull, if checkpointing is on."""

    @abstractmethod
    def restore(self, state: Any) -> None: ...

    def shared_memory(self) -> list[tuple[int, int]]:
        """For each slot of its workers' shared memory, the bytes in it and the most samples that it carries."""
        return []

    def start_workers(self) -> None:  # noqa: B027
        """Starts worker processes, if it has any and they are not running."""

    def close(self) -> None:  # noqa: B027
        """Not called when a pipeline is collected, so what must be released needs a finalizer as well."""
