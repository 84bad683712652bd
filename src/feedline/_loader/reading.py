"""Has a pipeline's readers follow a Loader's epochs."""

from collections.abc import Iterator

from feedline._core.tickets import Tickets
from feedline._loader.epochs import Epochs, Place
from feedline._pipeline.pipeline import Pipeline
from feedline._runtime.job import Result
from feedline._runtime.scheduler import Scheduler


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


class Reading:
    """Batches are prefetched on the guess that the next step follows the last. A wrong guess only costs time."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._tickets: Iterator[Tickets] | None = None
        self._coming: tuple[Epochs, Place] | None = None

    def take(self, epochs: Epochs, place: Place) -> Result:
        """The batch of the step at this place."""
        scheduler, setup = self._pipeline._built(), self._pipeline._own_iter_setup
        has_sources = bool(scheduler.feeds or setup)  # these may be changed between epochs, so they wait
        is_guessed = self._coming == (epochs, place) and scheduler.dictated is self._tickets
        if not is_guessed or not (place.position or scheduler.in_flight):
            self._tickets = epochs.tickets(place, goes_on=not has_sources)
            scheduler.dictate(self._tickets)
        self._coming, taken = (epochs, place), scheduler.taken
        try:
            return self._next(may_restart=not place.position)
        except KeyboardInterrupt:
            if not has_sources:  # it may have fallen between making a ticket and starting its batch
                self._tickets = None
            raise
        finally:
            if scheduler.taken != taken:
                self._coming = epochs, epochs.next_step(epochs.after(place))

    def _next(self, may_restart: bool) -> Result:
        scheduler, setup = self._pipeline._built(), self._pipeline._own_iter_setup
        scheduler.fill(setup)
        if may_restart and not scheduler.in_flight:  # a source tells only now that its last epoch has ended
            scheduler.reset()
        try:
            return scheduler.next(setup, skip_empty=False)
        except StopIteration:
            raise RuntimeError(
                "an external source has ended before the readers' epoch; give it cycle='quiet', or more data"
            ) from None
