"""One batch in flight."""

import threading
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from feedline._core.batch import Stored
from feedline._core.errors import DataError
from feedline._core.nested import Nested
from feedline._core.tickets import Tickets
from feedline._gpu.outputs import wait_until_landed
from feedline._kernels.jit import is_compiling
from feedline._runtime.crew import Crew
from feedline._runtime.evaluation import Evaluation, Program
from feedline._runtime.stand_ins import replace_lost
from feedline._runtime.supply import Ingredients
from feedline._runtime.waiting import POLL, Patience
from feedline._tape.workers import Running


class Result(NamedTuple):
    outputs: list[Stored | Nested] | None  # None if the batch has no samples
    tickets: Tickets
    slots: np.ndarray  # for each sample, the index of its ticket
    stand_ins: np.ndarray  # for each sample, whether it replaces a bad one
    errors: Sequence[DataError] = ()


class Job:
    """It is made by a driver, after `start`, or by the consumer, in `run_here`."""

    held_up = ""  # by what, if it waits for another machine
    is_started = False  # a driver has it
    outcome: Result | BaseException | None = None
    work = planning = 0  # nanoseconds
    _evaluation: Evaluation | None = None
    _unfinished: Running | None = None  # the tape that fills the outputs

    def __init__(self, program: Program, ingredients: Ingredients, on_error: str) -> None:
        self._program, self.ingredients, self._on_error = program, ingredients, on_error

    @property
    def is_done(self) -> bool:
        return self.outcome is not None and self._unfinished is None

    def start(self, crew: Crew, in_flight: int) -> None:
        """Gives it to a driver. An interrupt leaves that either done or undone."""
        self._done = threading.Lock()  # held until the outcome is there
        self._done.acquire()
        crew.staff(in_flight)
        run = partial(self._run, crew)
        self.is_started = True
        crew.submit(run)

    def wait(self, crew: Crew, patience: Patience) -> None:
        """Until it is done, with whatever of it is on a GPU."""
        workers = crew.engine.workers
        if tape := self._unfinished:
            workers.settle(tape)
            for failure in tape.failures.values():
                self.outcome = failure.error
            self._unfinished = None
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

    def run_here(self, crew: Crew, is_due: bool) -> None:
        """Does it on this thread, but unless it `is_due`, the last tape may go on meanwhile on a worker.

        An interrupt leaves the job as if it had never begun.
        """
        try:
            crew.engine.workers.own.is_alone = True
            self.outcome = self._make(crew, waits=is_due)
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

    def _make(self, crew: Crew, waits: bool = True) -> Result:
        meter, start = crew.engine.meter, time.perf_counter_ns()
        meter.start_batch()
        result = self._evaluate(crew, self.ingredients.tickets, waits)
        if result.errors and self._on_error == "skip" and not self.ingredients.fed.batches:
            result = replace_lost(result, partial(self._evaluate, crew), self._program, crew.engine)
        crew.engine.pool.tick()
        meter.planned("outputs")
        meter.note("batch", start)
        self.work, self.planning = meter.own.work, meter.own.planning
        return result

    def _evaluate(self, crew: Crew, tickets: Tickets, waits: bool = True) -> Result:
        self._evaluation = evaluation = Evaluation(
            self._program, crew, tickets, self.ingredients.fed, self._on_error != "raise", waits
        )
        outputs, slots = evaluation.run(), evaluation.slots
        self._unfinished = evaluation.values.unfinished
        return Result(outputs, tickets, slots, np.zeros(len(slots), bool), evaluation.errors)
