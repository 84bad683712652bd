"""Runs a user's Python function on a batch: on the pipeline's threads, one call at a time, or in processes."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from feedline._core.batch import Ragged, Stored
from feedline._core.errors import DataError, SampleErrors
from feedline._core.shared import Shared
from feedline._schema.context import Context
from feedline._sources.steps import Errand, UserFunction
from feedline._sources.workers.processes import start_team
from feedline._sources.workers.team import Team, split
from feedline._tape.workers import Stopped

StartMethod = Literal["fork", "forkserver", "spawn"]


class Layouts:
    """One layout for all outputs, or a list for the first ones."""

    wanted = "a layout, or a list of layouts"

    @classmethod
    def from_argument(cls, value: Any) -> str | tuple[str, ...]:
        if isinstance(value, list | tuple) and all(isinstance(each, str) for each in value):
            return tuple(value)
        if not isinstance(value, str):
            raise TypeError(f"output_layouts must be {cls.wanted}, not {value!r:.80}")
        return value


def count_outputs(arguments: Mapping[str, Any]) -> int:
    count, layouts = arguments["num_outputs"], arguments["output_layouts"]
    for name in ("num_outputs", "num_workers"):
        if arguments.get(name, 0) < 0:
            raise ValueError(f"{name} must be at least 0, not {arguments[name]}")
    if isinstance(layouts, tuple) and len(layouts) > count:
        raise ValueError(f"output_layouts has {len(layouts)} layouts, but num_outputs is {count}")
    if arguments.get("serial") and arguments.get("num_workers", 0) > 1:
        raise ValueError(
            f"with serial=True there can be one worker, not num_workers={arguments['num_workers']}"
        )
    return count


def with_layouts(outputs: Sequence[Stored], layouts: Any, inherit: Sequence[Stored] = ()) -> list[Stored]:
    """Without `layouts`, each output takes that of its counterpart in `inherit`, if their ranks are equal."""
    for number, output in enumerate(outputs):
        if layouts is None:
            is_alike = number < len(inherit) and inherit[number].ndim == output.ndim
            layout = inherit[number].layout if is_alike else ""
        else:
            layout = layouts if isinstance(layouts, str) else "".join(layouts[number : number + 1])
        if layout and len(layout) != output.ndim:
            raise ValueError(
                f"output_layouts has {layout!r} for output {number}, which has {output.ndim} axes"
            )
        output.layout = layout
    return list(outputs)


def sample_seeds(context: Context) -> np.ndarray:
    return (context.uniform(1)[:, 0] * 2**53).astype(np.int64)


def _team(shared: Shared, function: UserFunction, size: int, method: str) -> Team:
    """The worker processes of one node."""
    return shared.resource((function, size, method), lambda: start_team(Errand(function), size, method))


def hire(shared: Shared, arguments: Mapping[str, Any]) -> None:
    if size := arguments.get("num_workers"):
        _team(shared, arguments["function"], size, arguments.get("start_method", "fork"))


@dataclass
class Call:
    """One batch's calls of a function."""

    context: Context
    function: UserFunction
    inputs: Sequence[Stored]
    count: int
    layouts: Any
    num_workers: int = 0
    start_method: str = "fork"
    inherits_layouts: bool = False

    def per_sample(
        self, serial: bool, arguments: Callable[[int], dict[str, Any]] = lambda _: {}
    ) -> list[Stored]:
        context = self.context
        rows: list[Any] = [None] * context.size
        seeds = (
            sample_seeds(context).tolist() if self.num_workers or self.function.takes_rng else [0] * len(rows)
        )

        def task(index: int) -> tuple[list[np.ndarray], dict[str, Any], int]:
            return [batch.sample(index) for batch in self.inputs], arguments(index), seeds[index]

        def call(index: int) -> None:
            try:
                rows[index] = self.function.on_sample(None, self.count, *task(index))
            except Exception as error:
                rows[index] = error

        if self.num_workers:
            shares = split(context.size, self.num_workers)
            answers = self._in_processes([list(map(task, share)) for share in shares], False)
            rows = [row for answer in answers for row in answer]
        elif serial:
            with self._working():
                for index in range(context.size):
                    self._check_running()
                    call(index)
        else:
            context.map(call)
        return self._gather(rows)

    def per_batch(self) -> list[Stored]:
        size, batches = self.context.size, [batch.samples() for batch in self.inputs]
        try:
            if self.num_workers:
                seeds = sample_seeds(self.context).tolist()
                samples: list[Any] = [([each[at] for each in batches], {}, seeds[at]) for at in range(size)]
                (columns,) = self._in_processes([samples], True)
            else:
                with self._working():
                    columns = self.function.on_batch(None, self.count, batches, size)
        except DataError as error:
            raise lost_batch(error, size) from None
        return self._gather(list(zip(*columns, strict=True)))

    def _working(self) -> AbstractContextManager[None]:
        return self.context.engine.meter.working(self.context.operator)

    def _check_running(self) -> None:
        if self.context.engine.workers.stopped:
            raise Stopped

    def _in_processes(self, shares: list[Any], is_batch: bool) -> list[Any]:
        team = _team(self.context.shared, self.function, self.num_workers, self.start_method)
        with self._working():
            return team.map([(self.count, share, is_batch) for share in shares], self._check_running)

    def _gather(self, rows: list[Any]) -> list[Stored]:
        """Each row holds a sample's outputs, or is its error."""
        errors = {index: row for index, row in enumerate(rows) if isinstance(row, BaseException)}
        if errors:
            good = next((row for row in rows if not isinstance(row, BaseException)), None)
            if good is None:
                raise SampleErrors(errors)
            rows = [good if index in errors else row for index, row in enumerate(rows)]
        outputs: list[Stored] = []
        for number, arrays in enumerate(zip(*rows, strict=True)):
            if len(kinds := {(array.ndim, array.dtype) for array in arrays}) > 1:
                names = ", ".join(sorted(f"{ndim}-D {dtype}" for ndim, dtype in kinds))
                raise TypeError(f"the samples of output {number} differ in type or rank: {names}")
            outputs.append(Ragged(arrays))
        outputs = with_layouts(outputs, self.layouts, self.inputs if self.inherits_layouts else ())
        if errors:
            raise SampleErrors(errors, outputs)
        return outputs


def lost_batch(error: DataError, size: int) -> SampleErrors:
    """A function of a whole batch cannot say which sample is bad."""
    return SampleErrors({index: DataError(error.cause, error.source) for index in range(size)})
