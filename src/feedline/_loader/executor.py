"""Has a pipeline's batches computed elsewhere. Order, stand-ins, budgets and states stay with the scheduler."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from feedline._core.nested import Nested, leaves
from feedline._core.tickets import Tickets
from feedline._loader.outpost import Reply, Request
from feedline._loader.shipment import ship
from feedline._loader.wire import join, pack, unpack
from feedline._runtime.crew import Crew
from feedline._runtime.evaluation import Evaluation, Fed, Program
from feedline._runtime.job import Job, Result
from feedline._runtime.scheduler import Delegation, Scheduler
from feedline._runtime.supply import Ingredients
from feedline._tape.workers import Stopped


class Connection(ABC):
    """One pipeline's line to an executor's workers."""

    @abstractmethod
    def compute(self, request: Request, waiting: Callable[[str], None]) -> Reply:
        """Blocks until some worker has answered, and meanwhile keeps telling `waiting` what holds it up."""

    @abstractmethod
    def counts(self) -> dict[str, int]: ...

    @abstractmethod
    def close(self) -> None: ...


class Executor(ABC):
    _in_flight: int  # batches of one pipeline

    @abstractmethod
    def _connect(self, shipped: bytes) -> Connection:
        """Has each worker open an `Outpost`, and does not wait for that."""


def delegation(scheduler: Scheduler, executor: Executor) -> Delegation:
    if scheduler.delegation and scheduler.delegation.to is executor:
        return scheduler.delegation  # its workers are warm
    connect = partial(executor._connect, ship(scheduler))
    return Delegation(executor, partial(_RemoteJob, connect), executor._in_flight)


class _RemoteJob(Job):
    def __init__(
        self, connect: Callable[[], Connection], program: Program, ingredients: Ingredients, on_error: str
    ) -> None:
        super().__init__(program, ingredients, on_error)
        self._connect = connect

    def _evaluate(self, crew: Crew, tickets: Tickets, waits: bool = True) -> Result:
        def waiting(reason: str) -> None:
            self.held_up = reason
            if crew.engine.workers.stopped:
                raise Stopped

        waiting("")
        reply = crew.shared.resource(Connection, self._connect).compute(self._request(tickets), waiting)
        self.held_up, outputs = "", None
        crew.engine.meter.planned("the executor")
        if reply.parts is not None:
            sizes = (each.data.nbytes for each in leaves([_tree(part) for part in reply.parts]))
            crew.shared.count("executor_bytes", sum(sizes))
            outputs = self._finish(crew, tickets.take(reply.slots), reply)
        return Result(outputs, tickets, reply.slots, np.zeros(len(reply.slots), bool), reply.errors)

    def _request(self, tickets: Tickets) -> Request:
        plan = self._program.plan
        fed = {
            (plan.feeds.index(edge.node), edge.slot): pack(batch, with_names=True)  # type: ignore[arg-type]
            for edge, batch in self.ingredients.fed.batches.items()
        }
        seeds, tolerant = list(plan.seeds.values()), self._on_error != "raise"
        return Request(replace(tickets, substitutes=None), seeds, fed, self.ingredients.fed.bad, tolerant)

    def _finish(self, crew: Crew, tickets: Tickets, reply: Reply) -> list | None:
        """Runs the endings, into this machine's own memory or onto its GPU."""
        plan, sent = self._program.plan, map(unpack, reply.parts or ())
        outputs = [join(ending, sent, reply.kept) for ending in reply.endings]
        fed = Fed(dict(zip(dict.fromkeys(plan.outputs), outputs, strict=True)), {})
        program = replace(self._program, plan=replace(plan, stages=()))
        self._evaluation = Evaluation(program, crew, tickets, fed, tolerant=False)
        return self._evaluation.run()


def _tree(part: object) -> object:
    return part.tree if isinstance(part, Nested) else part
