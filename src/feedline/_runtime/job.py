"""One batch in flight, and what becomes of its bad samples."""

import threading
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from feedline._core.batch import Ragged, Stored
from feedline._core.errors import DataError
from feedline._core.nested import Nested, leaves, map_value
from feedline._core.tickets import Tickets
from feedline._gpu.outputs import wait_until_landed
from feedline._gpu.resident import Resident
from feedline._kernels.jit import is_compiling
from feedline._kernels.philox import uniform
from feedline._runtime.crew import Crew
from feedline._runtime.evaluation import Evaluation, Program
from feedline._runtime.supply import Ingredients
from feedline._runtime.values import packed
from feedline._runtime.waiting import POLL, Patience

_MOST_ATTEMPTS = 64
_STAND_IN_KEY = 0x57A2D
_FAR = 1 << 48  # stand-ins take ordinals that no run reaches


class Result(NamedTuple):
    outputs: list[Stored | Nested] | None  # None if the batch has no samples
    tickets: Tickets
    slots: np.ndarray  # for each sample, the index of its ticket
    stand_ins: np.ndarray  # for each sample, whether it replaces a bad one
    errors: Sequence[DataError] = ()


class Job:
    held_up = ""  # by what, if it waits for another machine
    is_started = False  # a driver has it
    outcome: Result | BaseException | None = None
    work = planning = 0  # nanoseconds
    _evaluation: Evaluation | None = None

    def __init__(self, program: Program, ingredients: Ingredients, on_error: str) -> None:
        self._program, self.ingredients, self._on_error = program, ingredients, on_error

    def start(self, crew: Crew, in_flight: int) -> None:
        """Gives it to a driver. An interrupt leaves that either done or undone."""
        self._done = threading.Lock()  # held until the outcome is there
        self._done.acquire()
        crew.staff(in_flight)
        run = partial(self._run, crew)
        self.is_started = True
        crew.submit(run)

    def wait(self, crew: Crew, patience: Patience) -> None:
        """Until there is an outcome, with whatever of it is on a GPU."""
        workers = crew.engine.workers
        while self.outcome is None and not self._done.acquire(timeout=POLL) and not workers.stopped:
            patience.check(partial(self._hindrance, crew))
        if workers.stopped:
            raise RuntimeError("the pipeline was closed")
        if self._program.card and isinstance(self.outcome, Result) and self.outcome.outputs:
            check = partial(patience.check, lambda: "the GPU has not finished the batch")
            wait_until_landed(self.outcome.outputs, check)

    def _hindrance(self, crew: Crew) -> str:
        if is_compiling():
            return "kernels are being compiled, which happens once per machine"
        planning = f"the batch is being planned in {self._evaluation.doing if self._evaluation else ''}"
        return self.held_up or "; ".join(crew.engine.workers.activities()) or planning

    def run_here(self, crew: Crew) -> None:
        """Does all of it on this thread. An interrupt leaves the job as if it had never begun."""
        try:
            crew.engine.workers.own.is_alone = True
            self.outcome = self._make(crew)
        except Exception as error:
            self.outcome = error
        finally:
            crew.engine.workers.own.is_alone = False

    def _run(self, crew: Crew) -> None:
        try:
            self.outcome = self._make(crew)
        except BaseException as error:  # it travels to the caller like a result
            self.outcome = error
        self._done.release()

    def _make(self, crew: Crew) -> Result:
        meter, start = crew.engine.meter, time.perf_counter_ns()
        meter.start_batch()
        result = self._evaluate(crew, self.ingredients.tickets)
        if result.errors and self._on_error == "skip" and not self.ingredients.fed.batches:
            result = self._replace_lost(crew, result)
        crew.engine.pool.tick()
        meter.planned("outputs")
        meter.note("batch", start)
        self.work, self.planning = meter.own.work, meter.own.planning
        return result

    def _evaluate(self, crew: Crew, tickets: Tickets) -> Result:
        self._evaluation = evaluation = Evaluation(
            self._program, crew, tickets, self.ingredients.fed, self._on_error != "raise"
        )
        outputs, slots = evaluation.run(), evaluation.slots
        return Result(outputs, tickets, slots, np.zeros(len(slots), bool), evaluation.errors)

    def _replace_lost(self, crew: Crew, first: Result) -> Result:
        everyone, errors, parts = np.arange(len(first.tickets)), list(first.errors), [first]
        attempts, missing = np.zeros(len(everyone), np.int64), np.delete(everyone, first.slots)
        for attempt in range(1, _MOST_ATTEMPTS + 1):
            attempts[missing] = attempt
            if self._program.plan.mixes_samples:  # the good samples' results depend on the stand-ins
                missing, parts = everyone, []
            part = self._evaluate(crew, self._stand_ins(missing, attempts[missing]))
            parts.append(part._replace(slots=missing[part.slots]))
            missing = np.delete(missing, part.slots)
            errors += part.errors
            if not len(missing):
                return Result(_merge(parts, crew), first.tickets, everyone, attempts > 0, errors)
        raise RuntimeError(
            f"no good sample was found to stand in for a bad one in {_MOST_ATTEMPTS} attempts, so most of the "
            f"data seems to be unreadable. The first error: {errors[0]}"
        )

    def _stand_ins(self, slots: np.ndarray, attempts: np.ndarray) -> Tickets:
        """They depend on no seed, so readers that are in step stay so."""
        tickets = self.ingredients.tickets.take(slots)
        draws = uniform(_STAND_IN_KEY, tickets.ordinals, attempts.max() + 1)[np.arange(len(slots)), attempts]
        ordinals = np.where(attempts, _FAR + (draws * _FAR).astype(np.int64), tickets.ordinals)
        if tickets.positions is None:
            return Tickets(ordinals)
        size = min(len(reader.table) for reader in self._program.readers.values())
        substitutes = tickets.substitutes(ordinals) if tickets.substitutes else ordinals % size
        return Tickets(ordinals, np.where(attempts, substitutes, tickets.positions))


def _merge(parts: Sequence[Result], crew: Crew) -> list[Stored | Nested]:
    """The outputs of results that each hold some slots of one batch."""
    parts = [part for part in parts if part.outputs is not None]
    places = sorted(
        (slot, number, index) for number, part in enumerate(parts) for index, slot in enumerate(part.slots)
    )

    def interleave(batches: Sequence[Stored]) -> Stored:
        if isinstance(batches[0], Resident):
            return Resident.interleave([(batches[number], index) for _, number, index in places])
        merged = Ragged([batches[number].sample(index) for _, number, index in places], batches[0].layout)
        names = [batches[number].source(index) for _, number, index in places]
        merged.sources = names.__getitem__
        return packed(crew.engine, merged)

    def merge_output(values: Sequence[Stored | Nested]) -> Stored | Nested:
        columns = zip(
            *(leaves(value.tree if isinstance(value, Nested) else value) for value in values), strict=True
        )
        merged = map_value(lambda _: interleave(next(columns)), values[0])
        return Nested(merged.tree, len(places)) if isinstance(merged, Nested) else merged

    return [merge_output(values) for values in zip(*(part.outputs or [] for part in parts), strict=True)]
