"""Keeps batches in flight, and delivers them in order."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from feedline._core.batch import Dense, Stored
from feedline._core.errors import OperatorTypeError
from feedline._core.nested import Nested, map_value
from feedline._core.tickets import Tickets
from feedline._graph.nodes import Graph
from feedline._plan.plan import make_plan, node_seeds
from feedline._runtime.evaluation import Fed, Program
from feedline._runtime.feeds.opening import open_feed
from feedline._runtime.foresight import Foresight
from feedline._runtime.intake import Setup
from feedline._runtime.job import Job, Result
from feedline._runtime.options import Options
from feedline._runtime.order import open_reader
from feedline._runtime.pace import Pace
from feedline._runtime.runner import Runner
from feedline._runtime.supply import Ingredients, State, Supply
from feedline._runtime.waiting import OutOfPatience
from feedline._sources.states import Unsavable

T = TypeVar("T")


class Delegation(NamedTuple):
    """How batches are computed on other machines."""

    to: object
    new_job: Callable[[Program, Ingredients, str], Job]
    depth: int


class Scheduler(Runner):
    """A queue of jobs: the `Supply` fills it, the `Crew` works on it, and the consumer takes from its front."""

    def __init__(self, graph: Graph, options: Options) -> None:
        super().__init__(options)
        self.plan = plan = make_plan(graph, options.seed)
        plan.seeds.update(zip(list(plan.seeds), options.saved_seeds, strict=False))
        self.readers = {
            node: open_reader(node, options.batch_size, plan.seeds[node]) for node in plan.readers
        }
        self.feeds = {node: open_feed(node, plan, options) for node in plan.feeds}
        self.supply, self.pace = Supply(self.readers, self.feeds, options), Pace(plan)
        self.delegation: Delegation | None = None
        self._program = Program(plan, self.readers, options.settings, options.card)
        self._depth = options.depth
        self._jobs: deque[Job] = deque()
        self._unasked = 0  # jobs that were started since the last `fill`, ahead of the next
        self._delivered = self.supply.state()
        self._empty_outputs: list[Stored | Nested] | None = None
        self._renew_crew()

    @property
    def in_flight(self) -> int:
        return max(len(self._jobs) - self._unasked, 0)

    @property
    def is_dictated(self) -> bool:
        return self.supply.dictated is not None

    # Starting batches

    def fill(self, setup: Setup) -> None:
        self._unasked = 0
        self._fill(self._depth, setup, needed=False)

    def _fill(self, depth: int, setup: Setup, needed: bool) -> None:
        """Until `depth` are in flight, or a feed has no more. Unless a batch is `needed`, unfed is fine."""
        self._recover()
        jobs = self._jobs
        while len(jobs) < depth and not self.supply.is_exhausted:
            if jobs and isinstance(jobs[-1].outcome, BaseException) and (self.feeds or setup):
                return  # the caller hears of an error before a source is asked again
            try:
                if (ingredients := self._peek(setup, needed and not jobs)) is None:
                    return
                job = self._new_job(ingredients)
            except StopIteration:
                self.supply.end_epoch()
            except OutOfPatience:
                if not jobs:
                    raise
                return
            except Exception as error:
                self._queue_error(error)
                return
            else:
                self.supply.advance()
                jobs.append(job)
                self._start(job)

    def _peek(self, setup: Setup, needed: bool) -> Ingredients | None:
        start = time.perf_counter_ns()
        ingredients = self.supply.peek(setup, needed)
        if self.feeds or setup:
            self.tally.in_sources += self.crew.engine.meter.note("external sources", start)
        return ingredients

    def _new_job(self, ingredients: Ingredients) -> Job:
        make = self.delegation.new_job if self.delegation else Job
        return make(self._program, ingredients, self.options.on_error)

    def _queue_error(self, error: Exception) -> None:
        """It takes the place of the batch, so that the earlier ones are delivered first."""
        job = self._new_job(Ingredients(Tickets(np.arange(0)), Fed({}, {}), self.supply.state()))
        job.outcome = error
        self.supply.advance(has_failed=True)
        self._jobs.append(job)

    def _start(self, job: Job) -> None:
        if self.pace.is_better_alone and not self.delegation:
            start = time.perf_counter_ns()
            job.run_here(self.crew, is_due=len(self._jobs) == 1)
            self.tally.waited += time.perf_counter_ns() - start
        else:
            job.start(self.crew, len(self._jobs))

    def _recover(self) -> None:
        """From a fork, which leaves the threads behind, and from an interrupt before the last job got a driver."""
        if self.crew.is_inherited:
            self._renew_crew()
        elif self._jobs and self._jobs[-1].outcome is None and not self._jobs[-1].is_started:
            self._jobs[-1].start(self.crew, len(self._jobs))

    def _renew_crew(self, unfinished: list[int] | None = None) -> None:
        """The jobs at these places, by default all that are not done, start again."""
        self._hire(1 if self.plan.is_serial else self._depth)
        if not self.delegation:
            self.plan.prepare(self.crew.shared)
        read_here = () if self.delegation else self.readers.values()
        self.supply.foresight = Foresight(read_here, self.options.settings, self.crew.shared)
        for place in self._unfinished() if unfinished is None else unfinished:
            self._jobs[place] = job = self._new_job(self._jobs[place].ingredients)
            job.start(self.crew, len(self._jobs))

    def _unfinished(self) -> list[int]:
        return [place for place, job in enumerate(self._jobs) if not job.is_done]

    def delegate(self, delegation: Delegation | None) -> None:
        """Moves the work, with the unfinished batches, to other machines. None brings it back."""
        if delegation is not self.delegation and self._dismiss.alive:
            self.delegation, self._depth = delegation, (delegation or self.options).depth
            unfinished = self._unfinished()  # now, since dismissing the crew makes them fail
            self._dismiss()
            self._renew_crew(unfinished)

    # Delivering them

    def take(self, finish: Callable[[Result], T], setup: Setup, skip_empty: bool) -> T:
        while True:
            job = self._oldest(setup)
            if not isinstance(job.outcome, Result):
                raise self._retire(job)
            result = job.outcome
            try:
                self._account(job, result)
                if result.outputs is None and result.errors and skip_empty and self._has_more(setup):
                    self._retire(job)
                    continue
                finished = finish(self._with_outputs(job, result))
            except Exception:
                self._retire(job)
                raise
            self._retire(job)
            return finished

    def _oldest(self, setup: Setup) -> Job:
        """The job at the front, once it is done."""
        self._recover()
        if not self._jobs:
            self._fill(self._depth, setup, needed=True)
        if not self._jobs:
            raise StopIteration
        if not (job := self._jobs[0]).is_done or self.options.card:
            start = time.perf_counter_ns()
            job.wait(self.crew, self.options.patience())
            self.tally.waited += self.crew.engine.meter.note("waiting for a batch", start)
        if self._depth > 1 and not self.feeds and not setup and not self.pace.is_better_alone:
            before = len(self._jobs)
            self._fill(self._depth + 1, None, needed=False)  # nobody can tell, so it stays full meanwhile
            self._unasked += len(self._jobs) - before
        return job

    def _account(self, job: Job, result: Result) -> None:
        samples = len(result.slots)
        self.tally.delivered(samples, self.crew.engine.meter)
        self.pace.observe(job.planning, job.work, self.tally.away)
        self.bad_samples.add(result.errors, samples)

    def _has_more(self, setup: Setup) -> bool:
        return len(self._jobs) > 1 or bool(setup) or all(feed.is_ready(False) for feed in self.feeds.values())

    def _with_outputs(self, job: Job, result: Result) -> Result:
        """No operator runs on an empty batch, so its types and ranks are those of an earlier one."""
        if result.outputs is None:
            fed, unknown = job.ingredients.fed.batches, Dense(np.empty(0, np.uint8))
            like = self._empty_outputs or [cast(Stored, fed.get(edge, unknown)) for edge in self.plan.outputs]
            return result._replace(outputs=[map_value(_without_samples, output) for output in like])
        if self._empty_outputs is None:
            self._empty_outputs = [map_value(_without_samples, output) for output in result.outputs]
        return result

    def _retire(self, job: Job) -> Any:
        """Takes the front job off the queue, and its outcome from it. With no call in it, this is atomic."""
        if self._jobs:  # another thread may have closed the pipeline
            del self._jobs[0]
        self.taken += 1
        self._delivered, outcome, job.outcome = job.ingredients.state, job.outcome, None
        return outcome

    # Moving in the stream

    def reset(self) -> None:
        if self.supply.is_exhausted:
            self.supply.next_epoch()
            if self._jobs:
                self._jobs[-1].ingredients.state.update(self.supply.state())
            else:
                self._delivered = self.supply.state()

    def rewind(self, epoch: int) -> None:
        """Forgets what is in flight, and starts that epoch of the feeds, with random numbers of its own."""
        self._jobs.clear()
        self.supply.rewind(epoch)
        self._delivered = self.supply.state()

    def dictate(self, tickets: Iterator[Tickets] | None) -> None:
        """Forgets what is in flight and takes tickets from here, until they end. None gives back the usual ones."""
        self._jobs.clear()
        self.supply.dictate(tickets, self._delivered)

    def reseed(self, seed: int) -> None:
        """Later batches draw as if this were the pipeline's seed. The readers' own orders stay."""
        self.plan.seeds.update(node_seeds(self.plan.graph.nodes(), seed))

    def snapshot(self) -> Callable[[], State]:
        """Notes cheaply where the delivered batches end. Calling the result gives that as JSON."""
        delivered, mark, bad_samples = self._delivered, self.bad_samples.mark(), self.bad_samples
        titles = [node.title for node in self.feeds]

        def state() -> State:
            for title, saved in zip(titles, delivered["feeds"], strict=False):
                if isinstance(saved, Unsavable):
                    raise OperatorTypeError(f"{title} cannot be checkpointed: {saved.reason}")
            return {**delivered, "bad_samples": bad_samples.state(mark)}

        return state

    def restore(self, state: State) -> None:
        self._jobs.clear()
        self.supply.restore(state)
        self.bad_samples.restore(state["bad_samples"])
        self._delivered = self.supply.state()

    def close(self) -> None:
        self._jobs.clear()
        super().close()


def _without_samples(batch: Stored) -> Stored:
    shape = batch.shapes[0].tolist() if len(batch) and batch.is_uniform else [0] * batch.ndim
    return Dense(np.empty((0, *shape), batch.dtype), batch.layout)
