"""Calls a user's source, and gives the trees of a batch for each output. Runs in the caller or a worker."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from feedline._core.cuda import wait_for
from feedline._core.errors import DataError, explained
from feedline._core.source_info import BatchInfo, SampleInfo
from feedline._sources.drawing import draw
from feedline._sources.kinds import SourceKind
from feedline._sources.values import Importer
from feedline._sources.workers.desk import Keep

T = TypeVar("T")
_SEQUENCES = (list, tuple)


@dataclass(frozen=True)
class BadSample:
    """Stands for the trees of a sample whose source raised `DataError`."""

    cause: str
    source: str


@dataclass(frozen=True)
class Unpacker:
    """Splits what a source gives into its outputs, and imports those that are wanted."""

    num_outputs: int | None
    wanted: tuple[int, ...]  # the outputs that the graph uses; the others may be anything
    batch_size: int
    max_nesting: int
    title: str
    whereabouts: str
    is_tolerant: bool  # of bad samples
    cuda_stream: Any  # that writes the data, if it is not None

    def explain(self, error: Exception, output: int | None = None) -> BaseException:
        where = self.title if output is None or self.num_outputs is None else f"{self.title}, output {output}"
        return explained(error, where, self.whereabouts)

    def __call__(self, value: Any, importer: Importer, sample: int | None = None) -> list[Any]:
        """Of a whole batch, or of the sample with that index."""
        output, trees = None, []
        if self.cuda_stream is not None:
            wait_for(self.cuda_stream)
        try:
            parts = (value,) if self.num_outputs is None else _split(value, self.num_outputs)
            for output in self.wanted:
                part = parts[output]
                trees.append(
                    importer.batch(part, self.batch_size) if sample is None else importer.sample(part, sample)
                )
        except (TypeError, ValueError) as error:
            raise self.explain(error, output) from None
        return trees

    def sample(self, ask: Callable[..., Any], importer: Importer, slot: int, *arguments: Any) -> list[Any]:
        """Of what `ask(*arguments)` gives."""
        try:
            return self(ask(*arguments), importer, slot)
        except DataError as error:
            if not self.is_tolerant:
                raise
            return [BadSample(error.cause, error.source)] * len(self.wanted)


def _split(value: Any, count: int) -> Any:
    is_sequence = isinstance(value, _SEQUENCES) or getattr(value, "ndim", 0) > 0
    if not is_sequence or len(value) < count:
        found = f"{len(value)}" if is_sequence else f"a {type(value).__name__}"
        raise ValueError(f"num_outputs={count} asks for a list or tuple of {count} items, but got {found}")
    return value


def by_output(samples: Iterable[list[Any]]) -> list[Any]:
    return [list(column) for column in zip(*samples, strict=True)]


@dataclass(frozen=True)
class Indexed:
    """A callable that is told which data to give, so that it can be asked for any, anywhere."""

    source: Any
    unpack: Unpacker
    is_batched: bool
    wants_info: bool

    def __call__(self, keep: Keep | None, epoch: int, iteration: int, slots: range) -> list[Any]:
        """`slots` chooses among the batch's samples, for a source that gives one at a time."""
        source, unpack, importer = self.source, self.unpack, Importer(self.unpack.max_nesting, keep)
        if self.is_batched:
            return unpack(source(BatchInfo(iteration, epoch) if self.wants_info else iteration), importer)
        first = iteration * unpack.batch_size
        return by_output(
            [
                unpack.sample(source, importer, slot, SampleInfo(first + slot, slot, iteration, epoch))
                for slot in slots
            ]
        )


def _has_state(thing: Any) -> bool:
    return hasattr(thing, "state_dict") and hasattr(thing, "load_state_dict")


class Stream:
    """Any other source: it gives whatever comes next."""

    def __init__(self, source: Any, kind: SourceKind, cycle: str, unpack: Unpacker, is_batched: bool) -> None:
        self._source, self._kind, self._cycle = source, kind, cycle
        self._unpack, self.is_batched = unpack, is_batched
        self._iterator: Any = None
        self._drawn: list[Any] = []  # the source's latest value, until it is used
        self._samples: dict[int, Any] = {}  # by slot; both outlast a KeyboardInterrupt
        self._owes_end = False  # it came in one batch with an error, which was raised instead

    def running(self) -> Any:
        """The iterator, which is made if need be. None for a callable."""
        if self._iterator is None and self._kind is not SourceKind.CALLABLE:
            self._iterator = iter(self._source) if self._kind is SourceKind.ITERABLE else self._source()
        return self._iterator

    def _next(self) -> Any:
        if self._iterator is None and self.running() is None:
            return draw(self._drawn, self._source)
        try:
            return draw(self._drawn, next, self._iterator)
        except StopIteration:
            if self._cycle == "no":
                raise
        self._iterator = None
        if self._cycle == "raise":
            raise StopIteration
        return draw(self._drawn, next, self.running())

    def take(self, keep: Keep | None, finish: Callable[[list[Any]], T]) -> T:
        """What `finish` makes of the next batch's trees. An error costs the batch, and an interrupt does not."""
        importer = Importer(self._unpack.max_nesting, keep)
        try:
            result = finish(
                self._unpack(self._next(), importer) if self.is_batched else self._batch(importer)
            )
        except Exception:
            self._drawn, self._samples = [], {}
            raise
        self._drawn, self._samples = [], {}
        return result

    def _batch(self, importer: Importer) -> list[Any]:
        if self._owes_end:
            self._owes_end = False
            raise StopIteration
        failure: Exception | None = None
        for slot in range(len(self._samples), self._unpack.batch_size):
            try:
                self._samples[slot] = self._unpack.sample(self._next, importer, slot)
            except StopIteration as end:
                self._owes_end, failure = failure is not None, failure or end
                break
            except Exception as error:  # the rest of the batch is used up too, to keep step with others
                failure = failure or error
            self._drawn = []
        if failure:
            try:
                raise failure
            finally:
                del failure  # or this frame and the traceback keep each other alive
        return by_output(self._samples.values())

    @property
    def can_rewind(self) -> bool:
        return self._cycle == "raise"

    def rewind(self) -> None:
        self._iterator, self._drawn, self._samples, self._owes_end = None, [], {}, False

    def _keeper(self) -> Any:
        """The object that knows the position, if any does."""
        return next((each for each in (self.running(), self._source) if _has_state(each)), None)

    def state_dict(self) -> dict[str, Any]:
        if (keeper := self._keeper()) is None:
            raise TypeError(
                "nothing tells where its source stands. Use a callable that takes a SampleInfo, a BatchInfo "
                "or the iteration, or give the source the methods state_dict and load_state_dict"
            )
        return {"of_iterator": keeper is self._iterator, "state": keeper.state_dict()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        # An iterator gets its state once it is made, since `__iter__` often rewinds; an iterable, before.
        self.rewind()
        keeper = self.running() if saved["of_iterator"] else self._source
        if not _has_state(keeper):
            raise TypeError("the checkpoint holds a state for its source, which has no load_state_dict")
        keeper.load_state_dict(saved["state"])
