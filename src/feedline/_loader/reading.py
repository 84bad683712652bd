"""Has a pipeline's readers follow a Loader's epochs."""

from collections.abc import Callable
from typing import Self, TypeVar

from feedline._core.tickets import Tickets
from feedline._loader.epochs import Epochs, Place
from feedline._pipeline.internals import Internals
from feedline._runtime.job import Result
from feedline._runtime.scheduler import Scheduler

T = TypeVar("T")


def common_length(scheduler: Scheduler) -> int:
    """The number of samples that every reader has."""
    for node, reader in scheduler.readers.items():
        if (shards := reader.order.options.num_shards) > 1:
            raise ValueError(
                f"{node.title} at {node.origin} has num_shards={shards}, but a Loader splits the data among "
                "the ranks itself; leave out num_shards and shard_id"
            )
    lengths = {len(reader.table): node for node, reader in scheduler.readers.items()}
    if len(lengths) > 1:
        told = " and ".join(
            f"{length:,} in {node.title} at {node.origin}" for length, node in lengths.items()
        )
        raise ValueError(
            f"a Loader keeps all readers in step, so they need equally many samples, but there are {told}"
        )
    return next(iter(lengths))


class _Course:
    """A rank's tickets from a step on: to the end of its epoch or, with `goes_on`, without end.

    An interrupt would end a generator for good.
    """

    def __init__(self, epochs: Epochs, place: Place, goes_on: bool) -> None:
        self._epochs, self._place, self._goes_on = epochs, place, goes_on

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Tickets:
        epochs, place = self._epochs, self._place
        if not epochs.stretch(place.position):
            raise StopIteration
        tickets, after = epochs.tickets(place), epochs.after(place)
        self._place = epochs.next_step(after) if self._goes_on else after
        return tickets


class Reading:
    """Batches are prefetched on the guess that the next step follows the last. A wrong guess only costs time."""

    def __init__(self, internals: Internals) -> None:
        self._internals = internals
        self._course: _Course | None = None
        self._coming: tuple[Epochs, Place] | None = None

    def take(self, epochs: Epochs, place: Place, finish: Callable[[Result], T]) -> T:
        """As `Runner.take`, for the step at this place."""
        internals, scheduler = self._internals, self._internals.scheduler()
        is_guessed = self._coming == (epochs, place) and scheduler.supply.dictated is self._course
        if not is_guessed or not (place.position or scheduler.in_flight):
            has_sources = scheduler.feeds or internals.iter_setup  # these may be changed between epochs
            self._course = _Course(epochs, place, goes_on=not has_sources)
            scheduler.dictate(self._course)
            self._coming = epochs, place
        following, taken = epochs.next_step(epochs.after(place)), scheduler.taken
        internals.fill()
        if not place.position and not scheduler.in_flight:
            scheduler.reset()  # a source tells only now that its last epoch has ended
        try:
            return internals.take(finish, skip_empty=False)
        except StopIteration:
            raise RuntimeError(
                "an external source has ended before the readers' epoch; give it cycle='quiet', or more data"
            ) from None
        finally:
            if scheduler.taken != taken:
                self._coming = epochs, following
