"""What DALI's iterators have in common: running pipelines in step, epochs and checkpoints."""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from feedline._core.enums import PipelineAPIType
from feedline._pipeline.pipeline import Pipeline, internals
from feedline._tensors.frameworks import lend_again
from feedline._trace.scope import warn
from feedline.plugin._counting import Counting, IteratorError, LastBatchPolicy

if TYPE_CHECKING:
    from feedline._runtime.job import Result

__all__ = ["LastBatchPolicy"]

_log = logging.getLogger("feedline")


def _as_pipelines(pipelines: Any) -> list[Pipeline]:
    pipes = list(pipelines) if isinstance(pipelines, list | tuple) else [pipelines]
    if not pipes or not all(isinstance(pipe, Pipeline) for pipe in pipes):
        raise IteratorError(f"pipelines must be a Pipeline or a list of them, not {pipelines!r}")
    if len(sizes := {pipe.max_batch_size for pipe in pipes}) > 1:
        raise IteratorError(f"all pipelines must have the same batch size, but they have {sizes}")
    return pipes


def _as_policy(policy: Any, fill_last_batch: bool | None) -> LastBatchPolicy:
    if fill_last_batch is not None:
        warn("fill_last_batch is deprecated; use last_batch_policy", DeprecationWarning)
        return LastBatchPolicy.FILL if fill_last_batch else LastBatchPolicy.PARTIAL
    if not isinstance(policy, LastBatchPolicy):
        raise IteratorError(
            f"last_batch_policy must be LastBatchPolicy.FILL, DROP or PARTIAL, not {policy!r}"
        )
    return policy


def _check_size(size: int, reader_name: str | None, padded: bool, pipelines: int) -> None:
    if size == 0:
        raise IteratorError("size cannot be 0; leave it out to read until the source ends")
    if reader_name and (size > 0 or padded):
        given = "size" if size > 0 else "last_batch_padded"
        raise IteratorError(f"with reader_name, {given} comes from the reader; leave it out")
    if size < 0 and not reader_name and pipelines > 1:
        raise IteratorError("several pipelines need a size or a reader_name, to end their epochs together")


class _DaliBaseIterator(Counting):
    """Steps through epochs of one or more pipelines. A subclass turns their outputs into a step.

    Programs subclass this too, so what DALI's class lacks has a name that they are unlikely to use.
    """

    def __init__(
        self,
        pipelines: Pipeline | Sequence[Pipeline],
        size: int = -1,
        reader_name: str | None = None,
        auto_reset: bool | str | None = False,
        fill_last_batch: bool | None = None,
        last_batch_padded: bool = False,
        last_batch_policy: LastBatchPolicy = LastBatchPolicy.FILL,
        prepare_first_batch: bool = True,
    ) -> None:
        self._pipes = _as_pipelines(pipelines)
        self._num_gpus, self.batch_size = len(self._pipes), self._pipes[0].max_batch_size
        self._size, self._counter, self._reader_name = max(int(size), -1), 0, reader_name
        _check_size(self._size, reader_name, last_batch_padded, self._num_gpus)
        if auto_reset not in (True, "yes", False, "no", None):
            raise IteratorError(f"auto_reset must be True, False, 'yes' or 'no', not {auto_reset!r}")
        self._auto_reset = "yes" if auto_reset in (True, "yes") else "no"
        self._last_batch_policy = _as_policy(last_batch_policy, fill_last_batch)
        self._last_batch_padded, self._prepare_first_batch = last_batch_padded, prepare_first_batch
        self._first_batch: Any = None
        self._ever_consumed = False  # in this epoch
        self._arrived: list[Result | Exception] = []  # of the step that is being waited for
        self._latest_results: list[Result] = []
        self._in_hand: list[Any] | None = None  # their outputs, until they have become a step
        self._before_step: list[Callable[[], bytes]] = []  # checkpoints from before the latest one
        for pipe in self._pipes:
            with internals(pipe).api_check.scope(PipelineAPIType.ITERATOR):
                pipe.build()
            if internals(pipe).build().is_dictated:
                raise IteratorError("a Loader drives this pipeline; make another one for the iterator")
        if reader_name:
            self._count_by_reader(reader_name)
        elif self._size < 0:
            self._last_batch_policy, self._last_batch_padded = LastBatchPolicy.FILL, False
        if inexactness := self._inexactness():
            warn(f"{inexactness}. feedline.Loader gives every sample once per epoch.")
        self._counting_settings = [reader_name, self._size, self._last_batch_policy.name, self._num_gpus]
        self._is_checkpointed = all(
            internals(pipe).configuration.enable_checkpointing for pipe in self._pipes
        )
        self._is_restored = self._restore_counting()

    # Steps

    def _make_step(self, outputs: list[Any], counts: list[int]) -> Any:
        """What the user gets for each pipeline's outputs, of which the first `counts` samples are wanted."""
        raise NotImplementedError

    def _prepare_first_step(self) -> None:
        """Ends a subclass's constructor. It avoids `__next__`, whose override may not be ready to run."""
        if self._is_restored:  # it may stand at the end of an epoch, with no batch to prepare
            self._schedule_runs()
        if self._is_restored or not self._prepare_first_batch:
            return
        auto_reset, self._auto_reset = self._auto_reset, "no"
        try:
            self._first_batch = self._fetch_step()
        except StopIteration:
            raise RuntimeError(
                "there is no data in the pipeline: its source ended at once, or last_batch_policy is DROP "
                f"and a shard is smaller than the batch size of {self.batch_size}"
            ) from None
        self._auto_reset = auto_reset

    def __next__(self) -> Any:
        self._ever_consumed = True
        if self._first_batch is None:
            return self._fetch_step()
        lend_again(self._first_batch)
        step, self._first_batch = self._first_batch, None
        return step

    def next(self) -> Any:
        return self.__next__()

    @property
    def _holds_a_step(self) -> bool:
        return self._first_batch is not None or self._in_hand is not None

    def _fetch_step(self) -> Any:
        """An error costs the step. After a timeout or an interrupt, this goes on where it was."""
        if self._in_hand is None:
            self._in_hand = self._get_outputs()
        self._schedule_runs()
        outputs, counter, self._in_hand = self._in_hand, self._counter, None
        try:
            self._advance_and_check_drop_last()
            counts = list(self._samples_due())
            for number, result in enumerate(self._latest_results[: len(counts)]):
                counts[number] = int(result.slots.searchsorted(counts[number]))  # bad samples may be missing
            step = self._make_step(outputs[: len(counts)], counts)
        except KeyboardInterrupt:
            self._in_hand, self._counter = outputs, counter
            raise
        self._latest_results = []
        return step

    def _schedule_runs(self, release_outputs: bool = True) -> None:
        for pipe in self._pipes:
            internals(pipe).fill()

    def _get_outputs(self) -> list[Any]:
        """One batch of each pipeline, as `run` gives it."""
        if self._is_checkpointed and not self._arrived:
            self._before_step = self._snapshots()
        if self._is_counted_out():
            self._end_iteration()
        for pipe in self._pipes:
            if pipe.empty():
                internals(pipe).fill()
        for pipe in self._pipes[len(self._arrived) :]:
            self._arrived.append(self._next_outcome(pipe))
        try:
            self._latest_results = self._arrived_results()
            self._check_batch_sizes()
            outputs = [
                internals(pipe).deliver(each)
                for pipe, each in zip(self._pipes, self._latest_results, strict=True)
            ]
        except Exception:
            self._arrived = []
            raise
        self._arrived = []
        return outputs

    def _next_outcome(self, pipe: Pipeline) -> "Result | Exception":
        """An error that has cost a batch is returned, so that the other pipelines give up theirs too."""
        runner = internals(pipe).build()
        taken = runner.taken
        try:
            return internals(pipe).take(lambda result: result, skip_empty=self._size < 0)
        except Exception as error:
            if runner.taken == taken and not isinstance(error, StopIteration):
                raise
            return error

    def _arrived_results(self) -> "list[Result]":
        """What has arrived, unless a pipeline has failed or ended."""
        errors = [each for each in self._arrived if isinstance(each, Exception)]
        if not errors:
            return cast("list[Result]", self._arrived)
        self._arrived = []
        if any(isinstance(error, StopIteration) for error in errors):
            self._counter = self._counter if self._size < 0 else self._size  # so that it can be reset
            self._end_iteration()
        self._counter += self._samples_per_step  # the readers have moved on, so the lost step counts
        try:
            raise errors[0]
        finally:
            del errors  # or this frame and the traceback keep each other alive

    def _check_batch_sizes(self) -> None:
        for result in self._latest_results:
            if self._size > 0 and len(result.tickets) != self.batch_size:
                raise IteratorError(
                    f"a batch has {len(result.tickets)} samples, not {self.batch_size}. A variable batch size "
                    "works only without size and reader_name, where the source's StopIteration ends the epoch"
                )

    def _advance_and_check_drop_last(self, dry_run: bool = False, end_iteration: bool = True) -> bool:
        """Counts a step, and tells whether it is one to drop."""
        drops = self._drops_next_batch()
        if not dry_run:
            self._counter += self._samples_per_step
            if drops and end_iteration:
                self._end_iteration()
        return drops

    def _remove_padded(self) -> tuple[np.ndarray, np.ndarray]:
        """For subclasses with a `__next__` of their own: which batches of the step to cut, and to what size."""
        counts = np.array(self._samples_due())
        return counts < self.batch_size, counts

    # Epochs

    def _end_iteration(self) -> None:
        if self._auto_reset == "yes":
            self.reset()
        raise StopIteration

    def _is_epoch_over(self) -> bool:
        if self._size < 0:
            return all(pipe.empty() for pipe in self._pipes)
        return self._is_counted_out() or self._drops_next_batch()

    def reset(self) -> None:
        """Starts the next epoch. In the middle of one it does nothing."""
        if self._holds_a_step or not self._is_epoch_over():
            if self._size > 0 and self._ever_consumed:
                _log.warning("an iterator cannot be reset before its epoch has ended, so that epoch goes on")
            return
        if self._drops_next_batch() and not self._is_counted_out():
            self._get_outputs()  # a loop over `len` steps has left the incomplete batch behind
            self._schedule_runs()
        self._count_next_epoch()
        self._ever_consumed = False
        for pipe in self._pipes:
            pipe.reset()
            if pipe.empty():
                internals(pipe).fill()

    def __iter__(self) -> Self:
        if self._ever_consumed and self._counter and self._is_epoch_over():
            self.reset()
        return self

    @property
    def size(self) -> int:
        return self._size

    def __len__(self) -> int:
        if self._size < 0:
            raise TypeError("an iterator without size or reader_name has no length")
        return self._epoch_steps()

    def __bool__(self) -> bool:
        return True

    # Checkpoints

    def checkpoints(self) -> list[bytes]:
        """A checkpoint for each pipeline, of the steps delivered so far. Pass it as that pipeline's `checkpoint=`."""
        is_ahead = self._is_checkpointed and (self._holds_a_step or self._arrived)
        return [make() for make in (self._before_step if is_ahead else self._snapshots())]

    def _snapshots(self) -> list[Callable[[], bytes]]:
        own = {"settings": self._counting_settings, "consumed": self._ever_consumed, **self._saved_counts()}
        return [functools.partial(internals(pipe).snapshot(), {"iterator": own}) for pipe in self._pipes]

    def _restore_counting(self) -> bool:
        saved, *others = [
            (internals(pipe).configuration.checkpoint or {}).get("iterator") for pipe in self._pipes
        ]
        if any(other != saved for other in others):
            raise IteratorError("all pipelines must be restored from one call of checkpoints(), or none")
        if saved is None:
            if any(pipe.is_restored_from_checkpoint for pipe in self._pipes):
                warn("this is a pipeline's checkpoint, not an iterator's, so the epoch is counted from here")
            return False
        if saved["settings"] != self._counting_settings:
            raise IteratorError(
                "the checkpoint is of another iterator: its reader_name, size, last_batch_policy and number "
                f"of pipelines were {saved['settings']}, not {self._counting_settings}"
            )
        self._restore_counts(saved)
        self._ever_consumed = saved["consumed"]
        return True
