"""Keeps batches in flight and delivers them in order. All of it runs on the caller's thread."""

import os
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from feedline._core.batch import Dense, Stored
from feedline._core.errors import OperatorTypeError
from feedline._core.nested import Nested, map_value
from feedline._core.tickets import Tickets
from feedline._graph.nodes import Edge, Graph, Node
from feedline._kernels.jit import is_compiling
from feedline._plan.plan import make_plan, node_seeds
from feedline._runtime.bad_samples import BadSamples
from feedline._runtime.crew import Crew
from feedline._runtime.evaluation import Fed, Program, Value
from feedline._runtime.feeds.opening import open_feed
from feedline._runtime.foresight import Foresight
from feedline._runtime.intake import Intake, Setup
from feedline._runtime.job import Job, Result
from feedline._runtime.options import Options
from feedline._runtime.order import open_reader
from feedline._runtime.pace import Pace
from feedline._runtime.waiting import POLL, OutOfPatience, Patience
from feedline._sources.states import Unsavable
from feedline._tape.meter import Meter


def _without_samples(batch: Stored) -> Stored:
    shape = batch.shapes[0].tolist() if len(batch) and batch.is_uniform else [0] * batch.ndim
    return Dense(np.empty((0, *shape), batch.dtype), batch.layout)


def _first_samples(batch: Any, count: int, node: Node) -> Value:
    if len(batch) < count:
        raise RuntimeError(
            f"{node.title} at {node.origin} gave {len(batch)} samples, but the readers' batch has {count}"
        )
    return batch if len(batch) == count else batch.take(np.arange(count))


class Delegation(NamedTuple):
    """How batches are computed on other machines."""

    to: object
    new_job: Callable[[Program, Tickets, Fed, str], Job]
    depth: int


class Scheduler:
    def __init__(self, graph: Graph, options: Options) -> None:
        self.options, self.plan = options, make_plan(graph, options.seed)
        self.plan.seeds.update(zip(list(self.plan.seeds), options.saved_seeds, strict=False))
        self.readers = {
            node: open_reader(node, options.batch_size, self.plan.seeds[node]) for node in self.plan.readers
        }
        self.feeds = {node: open_feed(node, self.plan, options) for node in self.plan.feeds}
        self.intake = Intake(self.feeds)
        self.bad_samples = BadSamples(options.max_errors)
        self._program = Program(self.plan, self.readers, options.settings, options.card)
        self.pace = Pace(self.plan, all(node.device == "cpu" for node in self.plan.graph.nodes()))
        self._jobs: deque[Job] = deque()
        self._iteration = 0  # of the next batch to start
        self._is_exhausted = False
        self.dictated: Iterator[Tickets] | None = None
        self._due: Tickets | None = None  # dictated, and still waiting for the feeds
        self.taken = 0  # batches that have left the queue, the failed ones too
        self._empty_outputs: list[Stored | Nested] | None = None
        self._delivered = self._state()
        self.delegation: Delegation | None = None
        self._new_job: Callable[[Program, Tickets, Fed, str], Job] = Job
        self._own_depth = options.depth
        self._hire()

    def _hire(self) -> None:
        self._crew = Crew(self.options.threads, 1 if self.plan.is_serial else self.options.depth + 1)
        self._close_crew = weakref.finalize(self, self._crew.close)
        if not self.delegation:
            self.plan.prepare(self._crew.shared)
        read_here = () if self.delegation else self.readers.values()
        self._foresight = Foresight(read_here, self.options.settings, self._crew.shared)

    def delegate(self, delegation: Delegation | None) -> None:
        """Moves the work, with the unfinished batches, to other machines. None brings it back."""
        if delegation is self.delegation or not self._close_crew.alive:
            return
        unfinished = [place for place, job in enumerate(self._jobs) if job.outcome is None]
        self.delegation, earlier = delegation, self._foresight
        _, self._new_job, depth = delegation or (None, Job, self._own_depth)
        self.options = replace(self.options, depth=depth)
        self._close_crew()
        self._hire()
        self._foresight.continue_from(earlier)
        for place in unfinished:
            old = self._jobs[place]
            job = self._jobs[place] = self._new_job(
                self._program, old.tickets, old.fed, self.options.on_error
            )
            job.state = old.state
            job.start(self._crew, len(self._jobs))

    def _survive_fork(self) -> None:
        if self._crew.pid != os.getpid():
            parents = self._foresight
            self._hire()
            self._foresight.continue_from(parents)
            for job in self._jobs:
                if job.outcome is None:
                    job.start(self._crew, len(self._jobs))

    @property
    def in_flight(self) -> int:
        return len(self._jobs)

    @property
    def meter(self) -> Meter:
        return self._crew.engine.meter

    def counts(self) -> dict[str, int]:
        return self._crew.shared.counts()

    def dictate(self, tickets: Iterator[Tickets] | None) -> None:
        """Forgets what is in flight and takes tickets from here, until they end. None gives back the usual ones."""
        self._jobs.clear()
        self.dictated, self._due = tickets, None
        self._is_exhausted, self._iteration = False, self._delivered["iteration"]

    def reseed(self, seed: int) -> None:
        """Later batches draw as if this were the pipeline's seed. The readers' own orders stay."""
        self.plan.seeds.update(node_seeds(self.plan.graph.nodes(), seed))

    def rewind(self, epoch: int) -> None:
        """Forgets what is in flight, and starts that epoch of the feeds, with random numbers of its own."""
        self._jobs.clear()
        self._is_exhausted, self._iteration = False, epoch % (1 << 16) << 28
        self.intake.rewind(epoch)
        self._delivered = self._state()

    def fill(self, setup: Setup = None, needed: bool = False) -> None:
        """Starts batches until the queue is full, or a feed has no more. Unless one is `needed`, unfed is fine."""
        self._survive_fork()
        while len(self._jobs) < self.options.depth and not self._is_exhausted:
            if self._jobs and isinstance(self._jobs[-1].outcome, BaseException) and (self.feeds or setup):
                return  # the caller hears of an error before a source is asked again
            try:
                if not self._start_next(setup, needed and not self._jobs):
                    return
            except StopIteration:
                self._is_exhausted = True
            except OutOfPatience:
                if not self._jobs:
                    raise
                return
            except Exception as error:
                failed = Job(self._program, Tickets(np.arange(0)), Fed({}, {}), "raise")
                failed.outcome, failed.state, self._due = error, self._state(), None
                self._jobs.append(failed)
                return

    def _start_next(self, setup: Setup, needed: bool) -> bool:
        if self.dictated is not None and self._due is None:
            self._due = self._foresight.take(self.dictated)
        start = time.perf_counter_ns()
        if (fed := self.intake.pull(setup, needed, self._patience())) is None:
            return False
        if self.feeds or setup:
            self.pace.in_sources += self.meter.note("external sources", start)
        if self._due is not None:
            tickets, self._due = self._due, None
            for edge, batch in fed.batches.items():
                fed.batches[edge] = _first_samples(batch, len(tickets), edge.node)
        else:
            first = self._iteration * self.options.batch_size
            tickets = Tickets(np.arange(first, first + self._batch_size(fed.batches)))
            self._foresight.follow(first, len(tickets))
        self._iteration += 1
        job = self._new_job(self._program, tickets, fed, self.options.on_error)
        job.state = self._state()
        if self.pace.is_better_alone and not self.delegation:
            self._jobs.append(job)
            start = time.perf_counter_ns()
            job.run_here(self._crew)
            self.pace.waited += time.perf_counter_ns() - start
        else:
            job.start(self._crew, len(self._jobs) + 1)
            self._jobs.append(job)
        return True

    def _batch_size(self, fed: dict[Edge, Value]) -> int:
        sizes = {len(batch): edge.node for edge, batch in fed.items()}
        if self.readers or not sizes:
            sizes[self.options.batch_size] = next(iter(self.readers), None)  # type: ignore[assignment]
        if len(sizes) > 1:
            told = " and ".join(f"{size} from {node.title} at {node.origin}" for size, node in sizes.items())
            raise RuntimeError(f"all inputs must have the same batch size, but there came {told}")
        return next(iter(sizes))

    def _patience(self) -> Patience:
        return Patience(self.options.stall_warning, self.options.timeout)

    def next(self, setup: Setup = None, skip_empty: bool = True) -> Result:
        """The next batch, with `outputs` always set. One that has lost all its samples is passed over."""
        self._survive_fork()
        while True:
            if not self._jobs:
                self.fill(setup, needed=True)
            if not self._jobs:
                raise StopIteration
            try:
                self._wait(self._jobs[0])
                job = self._jobs.popleft()
            except IndexError:  # another thread has emptied the queue
                raise RuntimeError("the pipeline was closed") from None
            self.taken += 1
            self._delivered, result, job.outcome = job.state, job.outcome, None
            # Making a batch here would give an interrupt the time to lose the one in hand.
            if self.options.depth > 1 and not self.feeds and not setup and not self.pace.is_better_alone:
                self.fill()  # nobody can tell, so the queue stays full while the caller is away
            if not isinstance(result, Result):
                assert result is not None
                try:
                    raise result
                finally:
                    del result  # or this frame and the traceback keep each other, and the pipeline, alive
            self.pace.delivered(job, len(result.slots), self.meter)
            self.bad_samples.add(result.errors, len(result.slots))
            if result.outputs is None:
                if result.errors and skip_empty and (self._jobs or self._can_go_on(setup)):
                    continue
                result.outputs = self._outputs_without_samples(job)
            elif self._empty_outputs is None:
                self._empty_outputs = [map_value(_without_samples, output) for output in result.outputs]
            return result

    def _can_go_on(self, setup: Setup) -> bool:
        return bool(setup) or all(feed.is_ready(False) for feed in self.feeds.values())

    def _outputs_without_samples(self, job: Job) -> list[Stored | Nested]:
        """No operator runs on an empty batch, so types and ranks are those of an earlier one."""
        unknown = Dense(np.empty(0, np.uint8))
        return self._empty_outputs or [
            map_value(_without_samples, job.fed.batches.get(edge, unknown)) for edge in self.plan.outputs
        ]

    def _wait(self, job: Job) -> None:
        def explain() -> str:
            if is_compiling():
                return "kernels are being compiled, which happens once per machine"
            return (
                job.held_up
                or "; ".join(self._crew.engine.workers.activities())
                or f"the batch is being planned in {job.doing}"
            )

        if job.outcome is None:
            if not job.is_started:  # `run_here` was interrupted
                job.start(self._crew, 1)
            patience, start = self._patience(), time.perf_counter_ns()
            while not job.done.acquire(timeout=POLL):
                if not self._close_crew.alive:
                    raise RuntimeError("the pipeline was closed")
                patience.check(explain)
            self.pace.waited += self.meter.note("waiting for a batch", start)

    def reset(self) -> None:
        """Starts the feeds' next epoch, if one of them has ended this one."""
        if self._is_exhausted:
            self._is_exhausted = False
            self.intake.reset()
            if self._jobs:
                self._jobs[-1].state = self._state()
            else:
                self._delivered = self._state()

    def _state(self) -> dict[str, Any]:
        feeds = [feed.state() for feed in self.feeds.values()] if self.options.checkpointing else []
        return {"iteration": self._iteration, "feeds": feeds}

    def snapshot(self) -> Callable[[], dict[str, Any]]:
        """Notes cheaply where the delivered batches end. Calling the result gives that as JSON."""
        delivered, mark, bad_samples = self._delivered, self.bad_samples.mark(), self.bad_samples
        titles = [node.title for node in self.feeds]

        def state() -> dict[str, Any]:
            for title, saved in zip(titles, delivered["feeds"], strict=False):
                if isinstance(saved, Unsavable):
                    raise OperatorTypeError(f"{title} cannot be checkpointed: {saved.reason}")
            return {**delivered, "bad_samples": bad_samples.state(mark)}

        return state

    def restore(self, state: dict[str, Any]) -> None:
        self._jobs.clear()
        self._iteration, self._is_exhausted = state["iteration"], False
        self.intake.restore(state["feeds"])
        self.bad_samples.restore(state["bad_samples"])
        self._delivered = self._state()

    def close(self) -> None:
        self._jobs.clear()
        for reader in self.readers.values():
            reader.table.close()
        self._close_crew()
        for feed in self.feeds.values():
            feed.close()
